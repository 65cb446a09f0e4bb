"""The Archive tab."""

from datetime import UTC, datetime

from django import forms
from django.conf import settings
from django.core.paginator import Paginator
from django.db.models import F, Sum
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize
from django.urls import path
from django.views.decorators.http import require_safe

from dashboard.access import resolve_viewer
from dashboard.coldstore.api import entries
from dashboard.coldstore.store import ColdStore, is_down
from dashboard.pages import render_tab

_PAGE = 50
_UNITS = {"day": 86400, "hour": 3600, "minute": 60}


class ArchiveSearch(forms.Form):
    q = forms.CharField(required=False, max_length=200)
    tenant = forms.CharField(required=False, max_length=200)


def _in_words(seconds: float) -> str:
    """Empty for 0, which is never."""
    unit = next((unit for unit, length in _UNITS.items() if not seconds % length), "second")
    count = seconds / _UNITS.get(unit, 1)
    return f"{count:g} {unit}{pluralize(count)}" if seconds else ""


@require_safe
def archive_tab(request: HttpRequest) -> HttpResponse:
    viewer, search = resolve_viewer(request), ArchiveSearch(request.GET)
    if not viewer.tenant:
        return redirect("dashboard")
    valid = search.is_valid()
    tenant = viewer.tenant_in_view(search.cleaned_data.get("tenant", ""))
    found = entries(tenant).filter(session_id__icontains=search.cleaned_data.get("q", ""))
    page = Paginator(found, _PAGE).get_page(request.GET.get("page"))
    names = viewer.account_names({each.tenant_id for each in page}) if tenant is None else {}
    context = {
        "remote": ColdStore().remote_for(viewer),
        "is_operator": viewer.manager,
        "down": is_down(),
        "content_after": _in_words(settings.COLD_STORAGE.archive_content_after),
        "session_after": _in_words(settings.COLD_STORAGE.archive_session_after),
        "search": search,
        "totals": found.aggregate(requests=Sum("requests"), size=Sum(F("content_bytes") + F("full_bytes"))),
        "page": page,
        "all_accounts": tenant is None,
        "is_manager": viewer.reads_all_tenants,
        "rows": [
            (each, names.get(each.tenant_id, each.tenant_id), datetime.fromtimestamp(each.last_ts / 1000, UTC))
            for each in page
        ],
    }
    return render_tab(request, "archive", "dashboard/archive.html", context, status=200 if valid else 400)


urlpatterns = [path("dashboard/archive/", archive_tab, name="archive")]
