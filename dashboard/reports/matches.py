"""Lets a query that walks an index obey filters whose columns that index lacks."""

import json
from functools import cached_property

from django.db.models import Aggregate, BinaryField, F, Func, Min, Q, QuerySet, TextField, Value
from django.db.models.lookups import Exact

from dashboard.database import metrics_connection
from dashboard.filters import Selection
from dashboard.models import Request

FEW = 2000
"""Up to this many requests are quicker to look up one by one than to pick out of a whole index."""


def _id_list(selection: Selection) -> list[int] | None:
    """None where the database joins well without it, as PostgreSQL does."""
    if not selection.is_filtered or metrics_connection().vendor != "sqlite":
        return None
    # As one value: a cursor would take the interpreter from the request path for every row.
    listed = Aggregate("id", function="json_group_array", output_field=TextField())
    return list(json.loads(selection.rows().aggregate(ids=listed)["ids"] or "[]"))


class Matches:
    """The requests that a selection's range and filters let through, found once. The tenant is left to the caller."""

    def __init__(self, selection: Selection) -> None:
        self.selection = selection

    @cached_property
    def _ids(self) -> list[int] | None:
        return _id_list(self.selection)

    @property
    def are_few(self) -> bool:
        return self._ids is not None and len(self._ids) <= FEW

    @cached_property
    def _masked(self) -> tuple[int, bytes]:
        return _mask(self._ids) if self._ids and not self.are_few else (0, b"")

    def condition(self, column: str = "request_id") -> Q:
        """For a table with a `ts`, and request ids in this column."""
        selection = self.selection
        if not selection.is_filtered:
            return selection.in_window
        first, mask = self._masked
        if not mask:
            members: QuerySet[Request] | list[int] = selection.rows() if self._ids is None else self._ids
            return Q((f"{column}__in", members))
        # For each `IN`, SQLite would search a tree, which takes several times as long as reading one byte.
        byte = Func(Value(mask), F(column) - (first - 1), 1, function="substr", output_field=BinaryField())
        return selection.in_window & Q(Exact(byte, b"\1"))


def _mask(ids: list[int]) -> tuple[int, bytes]:
    """A byte for each id from the oldest that is stored, because `substr` counts a negative place from the end."""
    first = min(Request.objects.aggregate(first=Min("id", default=ids[0]))["first"], min(ids))
    mask = bytearray(max(ids) - first + 1)
    for each in ids:
        mask[each - first] = 1
    return first, bytes(mask)
