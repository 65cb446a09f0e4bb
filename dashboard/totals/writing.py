"""Adds stored requests to the totals, and takes them out. Call these inside the transaction that changes the rows.

`apps` is Django's registry of models, or a migration's, in which `Total` may not have every figure yet.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from django.apps import apps as current_apps
from django.apps.registry import Apps
from django.db import transaction
from django.db.models import Q

from dashboard.capture.rows import stable_key
from dashboard.database import lock_totals, metrics_connection
from dashboard.models import Request
from dashboard.reports.measures import IS_TRAFFIC
from dashboard.totals.counts import Counts, add_numbers, count_requests
from dashboard.totals.figures import KEPT
from dashboard.totals.models import SessionDay, Total
from dashboard.totals.periods import BY_ACCOUNT, COLUMNS, DAY_MS, LEVELS, QUARTER_MS, Period
from dashboard.totals.queries import REQUESTS, Select, select
from proxy.request_priority import request_priority

Names = tuple[str, ...]
"""The values of `COLUMNS`."""
Place = tuple[int, Period, int, Names]
"""A total's level, period, start and names."""
_PURGE_BATCH = 200


@dataclass
class Amounts:
    figures: dict[str, Any] = field(default_factory=dict)
    counts: Counts = field(default_factory=Counts)

    def add(self, more: "Amounts", sign: int = 1) -> None:
        add_numbers(self.figures, more.figures, sign)
        self.counts.add(more.counts, sign)


def add_requests(ids: Collection[int], apps: Apps = current_apps) -> None:
    requests = select(apps, REQUESTS, ids)
    add_amounts(_by_quarter(apps, requests), apps)
    _extend_sessions(apps, requests)


def subtract_requests(ids: Collection[int]) -> None:
    add_amounts(_by_quarter(current_apps, select(current_apps, REQUESTS, ids)), sign=-1)


def add_amounts(quarters: Mapping[tuple[int, Names], Amounts], apps: Apps = current_apps, *, sign: int = 1) -> None:
    """By the start of a quarter of an hour, and names."""
    changes: dict[Place, Amounts] = defaultdict(Amounts)
    for (ts, names), amounts in quarters.items():
        for period in Period:
            for place in _at_every_level(period, period.start(ts), names):
                changes[place].add(amounts)
    _apply(apps, changes, sign)


def remove_account(tenant_id: str) -> int:
    """Its totals go, and are taken off those of all accounts. Returns how many there were.

    Remove its requests first: any that came since then go here, so that none is left that no total holds.
    """
    own, removed = Total.objects.filter(level=BY_ACCOUNT, tenant_id=tenant_id), 0
    while True:
        with transaction.atomic(using=metrics_connection().alias):
            lock_totals()
            changes: dict[Place, Amounts] = defaultdict(Amounts)
            for row in (batch := [vars(each) for each in own[:_PURGE_BATCH]]):
                amounts = Amounts({name: row[name] for name in KEPT.names})
                amounts.counts.add_packed(row["counts"])
                for place in _at_every_level(Period(row["period"]), row["ts"], tuple(row[name] for name in COLUMNS)):
                    changes[place].add(amounts)
            _apply(current_apps, changes, -1)
            removed += len(batch)
            if len(batch) < _PURGE_BATCH:
                Request.objects.filter(tenant_id=tenant_id).only("id").delete()
                SessionDay.objects.filter(tenant_id=tenant_id).delete()
                return removed


def _at_every_level(period: Period, ts: int, names: Names) -> Iterable[Place]:
    return ((level, period, ts, _told_apart(level, names)) for level in range(len(LEVELS)))


@lru_cache(maxsize=4096)
def _told_apart(level: int, names: Names) -> Names:
    return tuple(name if column in LEVELS[level] else "" for column, name in zip(COLUMNS, names, strict=True))


@lru_cache(maxsize=4)
def _figures(apps: Apps) -> tuple[Select, Select, Select]:
    """Two queries that sum requests, and one that reads totals."""
    stored = [each.name for each in apps.get_model("dashboard", "Total")._meta.fields if each.name in KEPT.names]
    traffic, eventful = (
        {name: each[name] for name in stored if name in each} for each in (KEPT.traffic, KEPT.eventful)
    )
    return (
        Select("Request", COLUMNS, IS_TRAFFIC, measures=traffic),
        Select("Request", COLUMNS, Q(eventful=True), measures=eventful),
        Select("Total", ("key", "counts", *stored), by="key"),
    )


def _by_quarter(apps: Apps, requests: list[tuple[Any, ...]]) -> dict[tuple[int, Names], Amounts]:
    quarters: dict[tuple[int, Names], Amounts] = defaultdict(Amounts)
    counts = {row[0]: quarters[Period.QUARTER.start(row[3]), row[4:]].counts for row in requests}
    count_requests(apps, counts)
    for query in _figures(apps)[:2]:
        for quarter, *values in select(apps, query, counts):
            names, sums = tuple(values[: len(COLUMNS)]), values[len(COLUMNS) :]
            add_numbers(quarters[quarter * QUARTER_MS, names].figures, dict(zip(query.measures, sums, strict=True)))
    return quarters


def _apply(apps: Apps, changes: Mapping[Place, Amounts], sign: int) -> None:
    read, total = _figures(apps)[2], apps.get_model("dashboard", "Total")
    figures, places = read.columns[2:], {stable_key(*place): place for place in changes}
    lock_totals()
    stored = {row[0]: row for row in select(apps, read, places)}
    rows, emptied = [], []
    for key, place in places.items():
        request_priority.pause()
        amounts = changes[place]
        if key in stored:
            amounts = Amounts({name: n for name, n in zip(figures, stored[key][2:], strict=True) if n is not None})
            amounts.counts.add_packed(stored[key][1])
            amounts.add(changes[place], sign)
        level, period, ts, names = place
        if sign < 0 and not (key in stored and any(map(amounts.figures.get, ("requests", "other_calls")))):
            emptied.append(key)
        else:
            rows.append(
                (key, level, int(period), ts, *names, amounts.counts.pack(), *map(amounts.figures.get, figures))
            )
    changing = ("counts", *figures)
    updates = ", ".join(f'"{name}" = excluded."{name}"' for name in changing)
    _upsert(total._meta.db_table, ("level", "period", "ts", *COLUMNS, *changing), updates, rows)
    if emptied:
        total._default_manager.filter(key__in=emptied).delete()


def _extend_sessions(apps: Apps, requests: list[tuple[Any, ...]]) -> None:
    times = defaultdict(list)
    for _, kind, session_key, ts, *names in requests:
        # An agent's probe belongs to no session.
        if kind == "request" and session_key != stable_key(names[0], ""):
            times[ts // DAY_MS, session_key, *names].append(ts)
    rows = [(stable_key(*day), *day[1:], min(each), max(each)) for day, each in times.items()]
    table = apps.get_model("dashboard", "SessionDay")._meta.db_table
    updates = ", ".join(
        f'{name} = CASE WHEN excluded.{name} {beyond} "{table}".{name} THEN excluded.{name} ELSE "{table}".{name} END'
        for name, beyond in (("first_ts", "<"), ("last_ts", ">"))
    )
    _upsert(table, ("session_key", *COLUMNS, "first_ts", "last_ts"), updates, rows)


def _upsert(table: str, columns: tuple[str, ...], updates: str, rows: list[tuple[Any, ...]]) -> None:
    """Each row starts with its key."""
    names, values = ", ".join(f'"{name}"' for name in ("key", *columns)), ", ".join(["%s"] * (len(columns) + 1))
    with metrics_connection().cursor() as cursor:
        cursor.executemany(
            f'INSERT INTO "{table}" ({names}) VALUES ({values}) ON CONFLICT ("key") DO UPDATE SET {updates}', rows
        )
