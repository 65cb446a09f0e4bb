"""The texts that were rewritten in one session, or the reason why there are none to show."""

from typing import Any, Literal

from django.db.models import Q, QuerySet

from dashboard.access import Viewer
from dashboard.archive import ArchiveDamaged, ArchiveUnreachable, archive
from dashboard.capture.recent import recent_edits
from dashboard.capture.rows import stable_key
from dashboard.filters import Selection
from dashboard.models import Request
from dashboard.reports.detail import ContentGate, RequestDetail, shown_to

State = Literal[
    "hot",
    "cold",
    "fetched",
    "nothing_changed",
    "not_captured",
    "not_permitted",
    "never_archived",
    "missing",
    "damaged",
    "unreachable",
    "unknown_session",
]


class SessionTranscript(ContentGate):
    session: str
    state: State
    requests: list[RequestDetail] = []
    """Oldest first."""
    total: int = 0
    """How many requests the session has, on all pages."""
    listed: int = 0
    """How many of them are still in the local database, and so in /api/requests."""
    archive: dict[str, Any] | None = None
    remote: str = ""
    reachable: bool | None = None
    """Null unless cold storage was asked."""
    error: str = ""


def transcript(viewer: Viewer, selection: Selection, session: str, *, fetch: bool, page: slice) -> SessionTranscript:
    cold = archive()
    rows = Request.objects.filter(selection.of_tenant, session_id=session).order_by("ts", "id")
    # A session id is unique only within a tenant: a manager's wide view takes that of the first turn.
    tenant = rows.values_list("tenant_id", flat=True).first()
    entry = cold.entry(tenant or selection.tenant, session)
    if tenant is None and entry is None:
        return SessionTranscript.of(
            viewer, selection.tenant, session=session, state="unknown_session", error="no such session"
        )
    owner: str = tenant or (entry or {})["tenant_id"]
    rows = rows.filter(tenant_id=owner)

    def answer(state: State, **fields: object) -> SessionTranscript:
        fields["listed"] = listed = rows.count()
        if "requests" not in fields:
            fields |= {"requests": shown_to(viewer, rows[page]), "total": listed}
        return SessionTranscript.of(
            viewer, owner, session=session, state=state, archive=entry, remote=cold.remote_for(viewer), **fields
        )

    if not viewer.reads_content:
        return answer("not_permitted")
    stored = rows.filter(Q(contents__isnull=False) | Q(model_calls__has_text=True))
    has_text = recent_edits.has_any(owner, stable_key(owner, session)) or stored.exists()
    if not fetch or (has_text and entry is None):
        return answer("hot" if has_text else "cold" if entry else _why_no_text(rows))
    try:
        fetched = cold.fetch(owner, session)
    except ArchiveDamaged as error:
        return answer("damaged", reachable=True, error=str(error))
    except ArchiveUnreachable as error:
        return answer("unreachable", reachable=False, error=str(error))
    if fetched is None:
        return answer("missing" if entry else "never_archived", reachable=True if cold.remote else None)
    return answer("fetched", requests=fetched[page], total=len(fetched), reachable=True)


def _why_no_text(rows: QuerySet[Request]) -> State:
    """Judged by what held when the requests were made. Text that retention removed counts as not captured."""
    missed = rows.filter(Q(content_captured=False) | Q(mutated=True, saved_unique__gt=0), kind="request")
    return "not_captured" if missed.exists() else "nothing_changed"
