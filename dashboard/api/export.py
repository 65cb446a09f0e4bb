"""Any table as CSV, streamed."""

import csv
import io
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from datetime import UTC, datetime, tzinfo
from decimal import Decimal
from typing import Any, Literal

from asgiref.sync import sync_to_async
from django.http import StreamingHttpResponse
from pydantic import BaseModel

from dashboard.access import Viewer
from dashboard.projects import hidden_fields
from dashboard.spreadsheets import as_text
from proxy.request_priority import request_priority

Format = Literal["json", "csv"]

_MONEY = ("spent_usd", "total_saved_usd")
_FIRST_COLUMNS = {
    "requests": (
        *("time", "session_id", "model", "kind", *_MONEY),
        *("cache_miss_reason", "tokens_before", "saved", "saved_unique", "cg_latency_ms"),
    ),
    "sessions": ("session_id", "projects", "agents", *_MONEY, "turns", "started", "ended", "models"),
    "series": ("time", *_MONEY, "requests"),
    "by": ("key", *_MONEY, "spent_pct", "requests", "sessions"),
    "components": ("component", "verdict_label", "saved_usd", "llm_cost_usd", "net_usd", "saved_unique", "act_rate"),
}
"""Those of the table on the screen, by the first word of an export's name. The others follow, sorted."""
_DATES = {"time": "ts", "started": "start", "ended": "end"}
"""Each spells out a field of epoch milliseconds."""


def csv_response(
    viewer: Viewer, name: str, schema: type[BaseModel], pages: Iterable[Sequence[object]], zone: tzinfo = UTC
) -> StreamingHttpResponse:
    """One column for each field of the schema, read from each row by attribute. `pages` may query as it goes."""
    return csv_table(viewer, name, _columns(name, schema), pages, zone)


def csv_table(
    viewer: Viewer, name: str, columns: Sequence[str], pages: Iterable[Sequence[object]], zone: tzinfo = UTC
) -> StreamingHttpResponse:
    chunks = _chunks(columns, pages, zone, blank=hidden_fields(viewer))

    async def stream() -> AsyncIterator[bytes]:
        # Django would gather a synchronous iterator whole before it sent a byte.
        while chunk := await sync_to_async(lambda: next(chunks, b""))():
            yield chunk

    disposition = f'attachment; filename="context-guru-{name}.csv"'
    return StreamingHttpResponse(
        stream(), content_type="text/csv; charset=utf-8", headers={"Content-Disposition": disposition}
    )


def _columns(name: str, schema: type[BaseModel]) -> list[str]:
    first = _FIRST_COLUMNS[name.partition("-")[0]]
    fields = {key for key, field in schema.model_fields.items() if not field.exclude} | {*schema.model_computed_fields}
    if "net_saved_usd" in fields:
        # It only repeats that column, and would be taken for the screen's Saved.
        fields.discard("saved_usd")
    return [*first, *sorted(fields - {*first})]


def _chunks(
    columns: Sequence[str], pages: Iterable[Sequence[object]], zone: tzinfo, *, blank: Sequence[str]
) -> Iterator[bytes]:
    def cell(row: object, name: str) -> object:
        if name in _DATES:
            return f"{datetime.fromtimestamp(getattr(row, _DATES[name]) // 1000, zone):%Y-%m-%d %H:%M:%S}"
        return "" if name in blank else _cell(getattr(row, name))

    yield _encode([columns])
    for page in pages:
        if page:
            yield _encode([cell(row, name) for name in columns] for row in request_priority.giving(page))


def _encode(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()


def _cell(value: Any) -> object:
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, BaseModel | dict):
        value = [f"{key}={each}" for key, each in dict(value).items()]
    return as_text("; ".join(value) if isinstance(value, list) else value)
