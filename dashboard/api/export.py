"""Any table as CSV, streamed."""

import csv
import io
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from typing import Any, Literal

from asgiref.sync import sync_to_async
from django.http import StreamingHttpResponse
from pydantic import BaseModel

from dashboard import projects
from dashboard.access import Viewer
from dashboard.spreadsheets import as_text
from proxy.request_priority import request_priority

Format = Literal["json", "csv"]


def csv_response(
    viewer: Viewer, name: str, schema: type[BaseModel], pages: Iterable[Sequence[object]]
) -> StreamingHttpResponse:
    """One column for each field of the schema, read from each row by attribute. `pages` may query as it goes."""
    chunks = _chunks(schema, pages, blank=() if viewer.reads_content else projects.FIELDS)

    async def stream() -> AsyncIterator[bytes]:
        # Django would gather a synchronous iterator whole before it sent a byte.
        while chunk := await sync_to_async(lambda: next(chunks, b""))():
            yield chunk

    disposition = f'attachment; filename="context-guru-{name}.csv"'
    return StreamingHttpResponse(
        stream(), content_type="text/csv; charset=utf-8", headers={"Content-Disposition": disposition}
    )


def _chunks(schema: type[BaseModel], pages: Iterable[Sequence[object]], *, blank: Sequence[str]) -> Iterator[bytes]:
    fields = [name for name, field in schema.model_fields.items() if not field.exclude]
    # A subclass's own fields name the row, so they go first.
    own = [name for name in fields if name in schema.__annotations__]
    columns = list(dict.fromkeys([*own, *fields, *schema.model_computed_fields]))
    yield _encode([columns])
    for page in pages:
        if page:
            yield _encode(
                ["" if name in blank else _cell(getattr(row, name)) for name in columns]
                for row in request_priority.giving(page)
            )


def _encode(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()


def _cell(value: Any) -> object:
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, BaseModel | dict):
        value = [f"{key}={each}" for key, each in dict(value).items()]
    return as_text("; ".join(value) if isinstance(value, list) else value)
