"""Routes that list requests and sessions."""

from typing import Annotated, Literal

from django.http import StreamingHttpResponse
from ninja import Query, Router, Status
from pydantic import AfterValidator, Field

from dashboard.access import Scope, ViewerRequest
from dashboard.api.export import Format, csv_response
from dashboard.database import snapshot
from dashboard.filters import Filters, Selection, Text
from dashboard.reports.context import ContextSizes, context_sizes
from dashboard.reports.detail import RequestView, request_view
from dashboard.reports.requests import RequestPage, RequestRow, all_requests, request_page
from dashboard.reports.sessions import Order, Session, SessionPage, all_sessions, session_page
from dashboard.reports.transcript import SessionTranscript, transcript
from dashboard.reports.zones import zone_of
from proxy.clock import Clock

MAX_LIMIT = 500
Limit = Annotated[int, Field(ge=1), AfterValidator(lambda limit: min(limit, MAX_LIMIT))]
Position = Annotated[int, Field(ge=0, lt=2**62)]

router = Router(tags=["traffic"])
router.add_decorator(snapshot())


class ListQuery(Filters):
    format: Format = "json"
    tz: Text = Field(
        "UTC", description="Whose clock the dates in a CSV follow: `Asia/Kolkata`, or minutes east of UTC."
    )


class RequestsQuery(ListQuery):
    limit: Limit = 50
    before: Position = Field(0, description="The previous page's `next_cursor`.")


@router.get("/requests", auth=Scope.TENANT, response=RequestPage)
def list_requests(request: ViewerRequest, query: Query[RequestsQuery]) -> RequestPage | StreamingHttpResponse:
    """Requests and pings, newest first. CSV has every page."""
    selection = query.select(request.auth)
    if query.format == "csv":
        return csv_response(request.auth, "requests", RequestRow, all_requests(selection), zone_of(query.tz))
    return request_page(selection, limit=query.limit, before=query.before)


@router.get("/requests/{id}", auth=Scope.TENANT, response=RequestView)
def get_request(request: ViewerRequest, id: Position) -> RequestView:
    """One request in full. A caller who may not read content gets it without the text."""
    return request_view(request.auth, Selection(tenant=request.auth.tenant_in_view()), id)


class SessionsQuery(ListQuery):
    limit: Limit = 50
    offset: Position = 0
    sort: Order = "newest"
    dir: Literal["desc", "asc"] = "desc"


@router.get("/sessions", auth=Scope.TENANT, response=SessionPage)
def list_sessions(request: ViewerRequest, query: Query[SessionsQuery]) -> SessionPage | StreamingHttpResponse:
    """Totals by session. CSV has every page."""
    selection, now_ms, descending = query.select(request.auth), int(Clock().now() * 1000), query.dir == "desc"
    if query.format == "csv":
        pages = all_sessions(selection, order=query.sort, descending=descending, now_ms=now_ms)
        return csv_response(request.auth, "sessions", Session, pages, zone_of(query.tz))
    page = slice(query.offset, query.offset + query.limit)
    return session_page(selection, order=query.sort, descending=descending, page=page, now_ms=now_ms)


@router.get("/sessions/{path:session}/context", auth=Scope.TENANT, response=ContextSizes)
def get_context(request: ViewerRequest, session: Text, tenant: Text = "") -> ContextSizes:
    """The size of a session's context at each step, and what it would have been."""
    return context_sizes(Selection(tenant=request.auth.tenant_in_view(tenant)), session)


@router.get(
    "/sessions/{path:session}/transcript", auth=Scope.TENANT, response={200: SessionTranscript, 404: SessionTranscript}
)
def get_transcript(
    request: ViewerRequest,
    session: Text,
    tenant: Text = "",
    fetch: bool = False,
    limit: Limit = MAX_LIMIT,
    offset: Position = 0,
) -> Status[SessionTranscript]:
    """The texts that were rewritten in a session. Only `fetch` asks cold storage."""
    selection = Selection(tenant=request.auth.tenant_in_view(tenant))
    found = transcript(request.auth, selection, session, fetch=fetch, page=slice(offset, offset + limit))
    return Status(404 if found.state == "unknown_session" else 200, found)
