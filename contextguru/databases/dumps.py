"""Writes and loads Django's JSON Lines dumps, table by table.

`dumpdata` and `loaddata` make a model instance of each row, and save each by itself. That takes ten times as long, so
Django is left with the tables that need them: those that name another row by its natural key.
"""

import base64
import gzip
import json
import zlib
from collections.abc import Iterable, Sequence
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import Any

from django.apps.registry import Apps
from django.core import serializers
from django.core.exceptions import FieldDoesNotExist, ValidationError
from django.core.management.color import no_style
from django.core.serializers import python
from django.core.serializers.base import DeserializationError
from django.core.serializers.json import DjangoJSONEncoder
from django.db import connections, models
from django.db.backends.base.base import BaseDatabaseWrapper

Row = dict[str, Any]
Table = type[models.Model]

_ROWS_AT_ONCE = 200
_SAME_IN_JSON = (
    *(models.AutoField, models.BigAutoField, models.IntegerField, models.BigIntegerField, models.SmallIntegerField),
    *(models.PositiveIntegerField, models.PositiveBigIntegerField, models.PositiveSmallIntegerField),
    *(models.FloatField, models.BooleanField, models.CharField, models.TextField),
)


class _Encoder(DjangoJSONEncoder):
    def default(self, value: Any) -> Any:
        return base64.b64encode(value).decode() if isinstance(value, bytes | memoryview) else super().default(value)


def _needs_instances(table: Table) -> bool:
    named = (hasattr(field.related_model, "natural_key") for field in table._meta.concrete_fields)
    return bool(table._meta.many_to_many or table._meta.parents) or any(named)


def dump(tables: Iterable[Table], path: Path) -> None:
    ordered = serializers.sort_dependencies([(None, list(tables))], allow_cycles=True)
    encode = _Encoder().encode
    with gzip.open(path, "wt", compresslevel=3, encoding="utf-8") as lines:
        for table in ordered:
            rows = table._base_manager.order_by("pk")
            if _needs_instances(table):
                serializers.serialize("jsonl", rows.iterator(), stream=lines, use_natural_foreign_keys=True)
                continue
            label, names = table._meta.label_lower, [each.name for each in table._meta.fields if not each.primary_key]
            for pk, *values in rows.values_list("pk", *names).iterator(_ROWS_AT_ONCE):
                lines.write(encode({"model": label, "pk": pk, "fields": dict(zip(names, values, strict=True))}) + "\n")


def load(path: Path, alias: str, apps: Apps) -> int:
    """Into empty tables, inside the caller's transaction. Returns how many rows. `apps` may be a migration's."""
    connection, tables, count = connections[alias], set[Table](), 0

    class Deserializer(python.Deserializer):
        _get_model_from_node = staticmethod(apps.get_model)

    try:
        with gzip.open(path, "rt", encoding="utf-8") as lines:
            for label, rows in groupby(map(json.loads, filter(str.strip, lines)), itemgetter("model")):
                tables.add(table := apps.get_model(label))
                while batch := list(islice(rows, _ROWS_AT_ONCE)):
                    count += len(batch)
                    if table._meta.many_to_many or table._meta.parents or _has_natural_keys(table, batch):
                        for each in Deserializer(batch, using=alias):
                            each.save(using=alias)
                    else:
                        _insert(connection, table, batch)
    except (ValueError, LookupError, TypeError, ValidationError, FieldDoesNotExist, zlib.error) as error:
        raise DeserializationError(f"{path.name} is damaged near row {count + 1:,} ({type(error).__name__})") from None
    # Now, and not at the commit, by when another database may have committed.
    connection.check_constraints([table._meta.db_table for table in tables])
    with connection.cursor() as cursor:
        for statement in connection.ops.sequence_reset_sql(no_style(), list(tables)):
            cursor.execute(statement)
    return count


def _has_natural_keys(table: Table, rows: Sequence[Row]) -> bool:
    keys = [field.name for field in table._meta.fields if field.is_relation]
    return any(isinstance(row["fields"].get(key), list) for key in keys for row in rows)


def _insert(connection: BaseDatabaseWrapper, table: Table, rows: Sequence[Row]) -> None:
    fields, quote = table._meta.fields, connection.ops.quote_name
    given = [row["fields"] | {table._meta.pk.name: row["pk"]} for row in rows]
    for name in set().union(*given):
        # Raises for a field that the table lacks, whose values would be lost.
        table._meta.get_field(name)
    values = zip(*(_column(connection, field, given) for field in fields), strict=True)
    target = f"{quote(table._meta.db_table)} ({', '.join(quote(str(field.column)) for field in fields)})"
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.executemany(f"INSERT INTO {target} VALUES ({', '.join(['%s'] * len(fields))})", list(values))
            return
        with connection.wrap_database_errors, cursor.copy(f"COPY {target} FROM STDIN") as copy:
            for row in values:
                copy.write_row(row)


def _column(connection: BaseDatabaseWrapper, field: "models.Field[Any, Any]", rows: Sequence[Row]) -> list[Any]:
    """As the database's driver takes them."""
    name, kind = field.name, field
    values = [row[name] if name in row else field.get_default() for row in rows]
    while isinstance(kind, models.ForeignKey):
        kind = kind.target_field
    if type(kind) in _SAME_IN_JSON:
        return values
    return [kind.get_db_prep_save(kind.to_python(value), connection) for value in values]
