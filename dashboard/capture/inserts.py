"""Inserts model instances with plain SQL.

`bulk_create` is several times as slow, and its SQL-building would compete with the request path for the interpreter.
"""

from collections.abc import Callable, Iterable
from functools import cache
from itertools import islice
from typing import Any, TypeVar

from django.db import models
from django.db.backends.utils import CursorWrapper
from django.db.models.base import ModelState

from dashboard.models import CompressedTextField
from dashboard.redaction import short
from proxy.request_priority import request_priority

Row = TypeVar("Row", bound=models.Model)
_MAX_INTEGER = 2**31 - 1
_ROWS_AT_ONCE = 50


def _integer(value: int) -> int:
    return value if -_MAX_INTEGER <= value <= _MAX_INTEGER else _MAX_INTEGER if value > 0 else -_MAX_INTEGER


def _finite(value: float) -> float | None:
    return value if abs(value) < 1e300 else None


_CLEANERS: dict[type, Callable[[Any], Any]] = {
    models.CharField: short,
    models.IntegerField: _integer,
    models.FloatField: _finite,
}


class Table:
    def __init__(self, model: type[models.Model]) -> None:
        fields = [field for field in model._meta.concrete_fields if not isinstance(field, models.AutoField)]
        columns = ", ".join(f'"{field.column}"' for field in fields)
        self._sql = f'INSERT INTO "{model._meta.db_table}" ({columns}) VALUES ({", ".join(["%s"] * len(fields))})'
        self._names = [field.attname for field in fields]
        self._cleaners = [(field.attname, _CLEANERS[type(field)]) for field in fields if type(field) in _CLEANERS]
        self._encoded = [
            (index, field)
            for index, field in enumerate(fields)
            if isinstance(field, models.JSONField | CompressedTextField)
        ]

    def insert(self, cursor: CursorWrapper, row: models.Model) -> None:
        """Gives the row its id."""
        cursor.execute(f"{self._sql} RETURNING id", self._parameters(cursor, row))
        [(row.pk,)], row._state.adding = cursor.fetchall(), False

    def insert_missing(self, cursor: CursorWrapper, rows: Iterable[models.Model]) -> None:
        parameters = (self._parameters(cursor, row) for row in rows)
        while batch := list(islice(parameters, _ROWS_AT_ONCE)):
            cursor.executemany(f"{self._sql} ON CONFLICT DO NOTHING", batch)
            request_priority.pause()

    def _parameters(self, cursor: CursorWrapper, row: models.Model) -> list[Any]:
        """Makes each value fit its column: a client may send any number, and a key in place of any name."""
        values = vars(row)
        for name, clean in self._cleaners:
            if value := values[name]:
                values[name] = clean(value)
        parameters = [values[name] for name in self._names]
        for index, field in self._encoded:
            parameters[index] = field.get_db_prep_save(parameters[index], cursor.db)
        return parameters


table = cache(Table)


@cache
def _defaults(model: type[models.Model]) -> tuple[dict[str, Any], list[Any]]:
    """The fixed ones, and the fields that make a new one each time."""
    fields = model._meta.concrete_fields
    return {each.attname: each.get_default() for each in fields}, [each for each in fields if callable(each.default)]


def new_row(model: type[Row], /, **values: Any) -> Row:
    """`model(**values)` by column name, in a tenth of the time."""
    (fixed, made), row = _defaults(model), model.__new__(model)
    row.__dict__ = own = {**fixed, **values, "_state": ModelState()}
    for each in made:
        if each.attname not in values:
            own[each.attname] = each.get_default()
    return row
