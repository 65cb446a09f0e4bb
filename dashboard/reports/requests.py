"""The list of requests, newest first."""

from collections.abc import Iterator

from django.db.models import Q, QuerySet
from ninja import ModelSchema
from ninja.errors import HttpError

from dashboard.filters import Selection
from dashboard.models import Request
from dashboard.reports.totals import Report

_INTERNAL = ["session_key", "components_run"]
_EXPORT_PAGE = 500


class RequestRow(ModelSchema):
    """A null dollar figure is unknown."""

    id: int
    tools_called: list[str]
    keepalive: bool
    manual_ping: bool
    saved: int
    spent_usd: float | None
    net_saved_usd: float | None
    total_saved_usd: float | None

    class Meta:
        model = Request
        exclude = [*_INTERNAL, "id", "tools_called"]


class RequestPage(Report):
    requests: list[RequestRow]
    next_cursor: int | None
    """Pass it as `before` for the next page. Null on the last."""
    total: int


def request_page(selection: Selection, *, limit: int, before: int | None) -> RequestPage:
    cursor = None
    if before:
        cursor = Request.objects.filter(selection.of_tenant, id=before).only("ts").first()
        if cursor is None:
            raise HttpError(400, f"unknown cursor: before={before} is not the id of a stored request")
    rows = list(_older(selection, cursor)[: limit + 1])
    return RequestPage(
        requests=[RequestRow.from_orm(row) for row in rows[:limit]],
        next_cursor=rows[limit - 1].id if len(rows) > limit else None,
        total=selection.rows().count(),
    )


def all_requests(selection: Selection) -> Iterator[list[Request]]:
    """In pages, with no query left open between two."""
    cursor = None
    while page := list(_older(selection, cursor)[:_EXPORT_PAGE]):
        yield page
        cursor = page[-1]


def _older(selection: Selection, than: Request | None) -> QuerySet[Request]:
    """By time and not by id, because imported history gets the newest ids."""
    rows = selection.rows().order_by("-ts", "-id")
    return rows if than is None else rows.filter(Q(ts__lt=than.ts) | Q(id__lt=than.id), ts__lte=than.ts)
