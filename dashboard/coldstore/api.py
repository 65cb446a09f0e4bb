"""Routes about cold storage."""

from typing import Any

from django.db.models import QuerySet
from ninja import Router
from ninja.errors import HttpError
from pydantic import ConfigDict

from dashboard.access import Scope, ViewerRequest
from dashboard.api.traffic import Limit, Position
from dashboard.archive import ArchiveUnreachable
from dashboard.coldstore.models import ArchivedSession
from dashboard.coldstore.store import ColdStore, is_down
from dashboard.filters import Text
from dashboard.reports.totals import Report

router = Router(tags=["archive"])


class ArchiveEntry(Report):
    """One path is set: `content_path` while only the text has left the local database, else `full_path`."""

    model_config = ConfigDict(from_attributes=True)

    session_id: str
    tenant_id: str
    first_ts: int
    last_ts: int
    requests: int
    content_path: str
    content_bytes: int
    full_path: str
    full_bytes: int
    archived_at: int


class ArchiveIndex(Report):
    remote: str
    """Empty if there is no cold storage."""
    reachable: bool
    """As of the latest attempt to use it."""
    archived: list[ArchiveEntry]
    total: int


class FetchedSession(Report):
    session: str
    requests: list[dict[str, Any]]
    """Oldest first, each as /api/requests/{id} gave it when it was archived."""


def entries(tenant: str | None) -> QuerySet[ArchivedSession]:
    every = ArchivedSession.objects.order_by("-last_ts", "-id")
    return every if tenant is None else every.filter(tenant_id=tenant)


@router.get("/archive", auth=Scope.TENANT, response=ArchiveIndex)
def list_archive(request: ViewerRequest, tenant: Text = "", limit: Limit = 100, offset: Position = 0) -> ArchiveIndex:
    """What is in cold storage, newest first. It reads the local index, and never the remote."""
    remote, found = ColdStore().remote_for(request.auth), entries(request.auth.tenant_in_view(tenant))
    return ArchiveIndex(
        remote=remote,
        reachable=bool(remote) and not is_down(),
        archived=[ArchiveEntry.model_validate(each) for each in found[offset : offset + limit]],
        total=found.count(),
    )


@router.get("/archive/{path:session}", auth=Scope.CONTENT, response=FetchedSession)
def fetch_archived(request: ViewerRequest, session: Text, tenant: Text = "") -> FetchedSession:
    """Reads one session from cold storage, and stores nothing. 404 if it is not there; 503 if that is down."""
    store = ColdStore()
    if not (entry := store.entry(request.auth.tenant_in_view(tenant), session)):
        raise HttpError(404, "this session was never archived")
    try:
        requests = store.fetch(entry["tenant_id"], session)
    except ArchiveUnreachable as error:
        raise HttpError(503, str(error)) from None
    if requests is None:
        raise HttpError(404, "this session's object has been removed from cold storage")
    return FetchedSession(session=session, requests=requests)
