"""The list of requests, newest first."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from django.db.models import Q, QuerySet
from ninja.errors import HttpError
from ninja.orm import create_schema
from pydantic import BaseModel, ConfigDict

from dashboard.filters import Selection
from dashboard.models import Request
from dashboard.reports.totals import Report
from dashboard.totals.reading import requests_since
from proxy.request_priority import request_priority

_EXPORT_PAGE, _EXPORT_FETCH = 500, 20

if TYPE_CHECKING:
    _Columns = BaseModel
else:
    # Not a ModelSchema, which reads each attribute ten times as slowly.
    _internal = ["id", "session_key", "components_run", "eventful"]
    _Columns = create_schema(Request, name="RequestColumns", exclude=_internal, base_class=BaseModel)


class RequestRow(Report, _Columns):
    """A null dollar figure is unknown."""

    model_config = ConfigDict(from_attributes=True)

    id: int
    tools_called: list[str]
    keepalive: bool
    manual_ping: bool
    saved: int
    spent_usd: float | None
    net_saved_usd: float | None
    total_saved_usd: float | None


class RequestPage(Report):
    requests: list[RequestRow]
    next_cursor: int | None
    """Pass it as `before` for the next page. Null on the last."""
    total: int
    """Rows of every kind."""
    total_requests: int
    """Without pings and model calls, as every total counts them."""
    requests_since: int | None
    """Set if requests from before this instant have been removed."""


def request_page(selection: Selection, *, limit: int, before: int | None) -> RequestPage:
    cursor = None
    if before:
        cursor = Request.objects.filter(selection.of_tenant, id=before).only("ts").first()
        if cursor is None:
            raise HttpError(400, f"unknown cursor: before={before} is not the id of a stored request")
    rows = list(_older(selection, cursor)[: limit + 1])
    total = selection.rows().count()
    return RequestPage(
        requests=[RequestRow.model_validate(row) for row in rows[:limit]],
        next_cursor=rows[limit - 1].id if len(rows) > limit else None,
        total=total,
        total_requests=total - selection.eventful().exclude(kind="request").count(),
        requests_since=requests_since(selection),
    )


def all_requests(selection: Selection) -> Iterator[list[Request]]:
    """In pages, with no query left open between two."""
    cursor = None
    while page := list(request_priority.giving(_older(selection, cursor)[:_EXPORT_PAGE].iterator(_EXPORT_FETCH))):
        yield page
        cursor = page[-1]


def _older(selection: Selection, than: Request | None) -> QuerySet[Request]:
    """By time and not by id, because imported history gets the newest ids."""
    rows = selection.rows().order_by("-ts", "-id")
    return rows if than is None else rows.filter(Q(ts__lt=than.ts) | Q(id__lt=than.id), ts__lte=than.ts)
