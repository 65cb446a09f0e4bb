"""What is read back from a batch of stored requests. Each query is built once, which takes longer than to run it."""

from collections.abc import Collection
from dataclasses import dataclass, field
from decimal import Decimal
from functools import lru_cache
from typing import Any

from django.apps.registry import Apps
from django.db.models import F, Q
from django.db.models.expressions import RawSQL

from dashboard.database import metrics_connection
from dashboard.reports.measures import IS_TRAFFIC, Measures
from dashboard.totals.periods import COLUMNS, QUARTER_MS
from proxy.request_priority import request_priority

_IDS = "the_ids"


@dataclass(frozen=True, eq=False)
class Select:
    model: str
    columns: tuple[str, ...]
    where: Q = field(default_factory=Q)
    by: str = "id"
    """The column that holds the given ids."""
    measures: Measures = field(default_factory=dict)
    """With any, a row is a quarter of an hour's number, `columns`, and then these."""


REQUESTS = Select("Request", ("id", "kind", "session_key", "ts", *COLUMNS))
REASONS = Select("Request", ("id", "token_accounting", "cache_miss_reason", "uncompressed_reason"), IS_TRAFFIC)
RUNS = Select(
    "RequestComponent",
    ("request", "pattern", "duration_ms", "saved_gross", "saved_unique", "saved_usd"),
    by="request",
)
_FLAGS = ("observed", "acted", "mutated", "reverted", "skipped", "discarded", "failed", "saves")
PATTERNS = Select("RunPattern", ("id", "component", "kind", "gates", *_FLAGS))
CALLS = Select("RequestModelCall", ("request", "component", "cost_usd", "saved_tokens"), by="request")


def select(apps: Apps, query: Select, ids: Collection[int]) -> list[tuple[Any, ...]]:
    """Values are as the database gives them: JSON is text."""
    if not ids:
        return []
    request_priority.pause()
    sql, parameters = _built(apps, query)
    with metrics_connection().cursor() as cursor:
        cursor.execute(sql.replace(_IDS, ",".join(f"{each:d}" for each in ids)), parameters)
        rows: list[tuple[Any, ...]] = cursor.fetchall()
    # PostgreSQL sums large integers as decimals.
    return [tuple(int(n) if isinstance(n, Decimal) else n for n in row) for row in rows] if query.measures else rows


@lru_cache(maxsize=32)
def _built(apps: Apps, query: Select) -> tuple[str, tuple[Any, ...]]:
    rows = apps.get_model("dashboard", query.model)._default_manager
    chosen: Any = rows.filter(query.where, Q((f"{query.by}__in", RawSQL(_IDS, ())))).order_by()
    if query.measures:
        aliased = {f"m_{name}": aggregate for name, aggregate in query.measures.items()}
        grouped = chosen.values(*query.columns, quarter=F("ts") / QUARTER_MS).annotate(**aliased)
        chosen = grouped.values_list("quarter", *query.columns, *aliased)
    else:
        chosen = chosen.values_list(*query.columns)
    sql, parameters = chosen.query.get_compiler(connection=metrics_connection()).as_sql()
    return sql, tuple(parameters)
