"""Requests in the admin, with what each component did and the text that it changed."""

import time
from datetime import UTC, datetime
from typing import Any, ClassVar

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html

from dashboard.models import Request, RequestComponent, RequestContent
from tenants.admin.base import ReadOnly, Records
from tenants.templatetags.figures import usd


class _Choice(admin.SimpleListFilter):
    """Fixed choices: Django's own filter would read a million rows for theirs."""

    def conditions(self) -> dict[str, Q]:
        raise NotImplementedError

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(name, name.capitalize()) for name in self.conditions()]

    def queryset(self, request: HttpRequest, rows: QuerySet[Any]) -> QuerySet[Any]:
        return rows.filter(self.conditions().get(self.value() or "", Q()))


class PeriodFilter(_Choice):
    title = parameter_name = "period"

    def conditions(self) -> dict[str, Q]:
        hours = {"last hour": 1, "last day": 24, "last 7 days": 168, "last 30 days": 720}
        return {name: Q(ts__gte=int((time.time() - 3600 * count) * 1000)) for name, count in hours.items()}


class ResultFilter(_Choice):
    title = parameter_name = "result"

    def conditions(self) -> dict[str, Q]:
        return {"answered": Q(status__lt=400), "failed": Q(status__gte=400), "unpriced": Q(cost_usd=None)}


class Kind(_Choice):
    title, parameter_name = "kind", "of"

    def conditions(self) -> dict[str, Q]:
        return {"traffic": Q(kind="request"), "pings": Q(kind__endswith="ping"), "model calls": Q(kind="model_call")}


class _Newest(Records):
    ordering = ("-id",)
    sortable_by: ClassVar[Any] = ("id",)
    show_full_result_count = False


class _RunColumns:
    fields: Any = ("request", "component", "result", "saved_gross", "saved_unique", "saved", "duration_ms", "err")

    def component(self, run: RequestComponent) -> str:
        return run.pattern.component

    def result(self, run: RequestComponent) -> str:
        flags = ("observed", "acted", "reverted", "skipped", "discarded", "failed")
        return ", ".join([*(flag for flag in flags if getattr(run.pattern, flag)), *run.pattern.gates])

    def saved(self, run: RequestComponent) -> str:
        return usd(run.saved_usd)


class _ContentColumns:
    fields: Any = ("request", "path", "changed_by", "before_tokens", "after_tokens", "truncated", "original", "sent")

    def changed_by(self, content: RequestContent) -> str:
        return ", ".join(content.components)

    def original(self, content: RequestContent) -> str:
        return format_html('<pre class="stored-text">{}</pre>', content.before)

    def sent(self, content: RequestContent) -> str:
        return format_html('<pre class="stored-text">{}</pre>', content.after)


class RunInline(_RunColumns, ReadOnly, admin.TabularInline):  # type: ignore[type-arg]
    model = RequestComponent
    readonly_fields = _RunColumns.fields


class ContentInline(_ContentColumns, ReadOnly, admin.StackedInline):  # type: ignore[type-arg]
    model = RequestContent
    readonly_fields = _ContentColumns.fields


class RunAdmin(_RunColumns, _Newest):
    list_display = ("id", *_RunColumns.fields)
    list_select_related = ("request", "pattern")
    search_fields = ("=pattern__component",)
    search_help_text = "By a component's name."


class ContentAdmin(_ContentColumns, _Newest):
    list_display = ("id", "request", "path", "changed_by", "before_tokens", "after_tokens")


class RequestAdmin(_Newest):
    list_display: tuple[str, ...] = (
        "id",
        "time",
        "kind",
        "model",
        "preset",
        "status",
        "tokens_before",
        "spent",
        "saved",
    )
    list_filter = (PeriodFilter, ResultFilter, Kind)
    search_fields: ClassVar[Any] = ("=session_id", "model")
    search_help_text = "By model, or a whole session id."
    sortable_by = ("id", "time")
    inlines = (RunInline, ContentInline)
    summary_fields: tuple[str, ...] = ("time", "session_id", "kind", "provider", "model", "agent", "status", "more")

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        return (
            (None, {"fields": self.summary_fields}),
            ("What was done", {"fields": ("preset", "mode", "tokens_before", "tokens_after", "cg_latency_ms")}),
            ("The bill", {"fields": ("fresh_input", "cache_read", "cache_write", "output_tokens", "spent", "saved")}),
        )

    def spent(self, row: Request) -> str:
        return usd(row.spent_usd)

    @admin.display(ordering="ts", description="time (UTC)")
    def time(self, row: Request) -> str:
        return f"{datetime.fromtimestamp(row.ts / 1000, UTC):%Y-%m-%d %H:%M:%S}"

    def saved(self, row: Request) -> str:
        return usd(row.total_saved_usd)

    def more(self, row: Request) -> str:
        return format_html('<a href="{}#/traffic/requests?req={}">In the dashboard</a>', reverse("dashboard"), row.pk)
