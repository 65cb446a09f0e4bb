"""Adding columns up, in all and by group."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from django.db.models import Aggregate, Count, Expression, F, Q, QuerySet, Sum

from dashboard.filters import Selection

Measures = Mapping[str, Aggregate]
Sums = dict[str, Any]

IS_TRAFFIC = Q(kind="request")


def sums(*columns: str) -> Measures:
    return {column: Sum(column) for column in columns}


def count_of(*conditions: Q, **lookups: Any) -> Count:
    return Count("ts", filter=Q(*conditions, **lookups))


def measure(rows: QuerySet[Any], measures: Measures) -> Sums:
    """A sum over no known value is left out."""
    found = rows.aggregate(**{f"m_{name}": aggregate for name, aggregate in measures.items()})
    return {name: value for name, value in zip(measures, found.values(), strict=True) if value is not None}


def measure_by(rows: QuerySet[Any], key: Expression | F, measures: Measures) -> dict[Any, Sums]:
    aliased = {f"m_{name}": aggregate for name, aggregate in measures.items()}
    groups = rows.values(group=key).annotate(**aliased).order_by().values_list("group", *aliased)
    return {
        group: {name: value for name, value in zip(measures, values, strict=True) if value is not None}
        for group, *values in groups
    }


def traffic_sums(*columns: str) -> Measures:
    return {column: Sum(column, filter=IS_TRAFFIC) for column in columns}


@dataclass(frozen=True)
class Query:
    """What to add up. Each measure costs time on every row that it reads, so rare ones read only eventful rows."""

    traffic: Measures = field(default_factory=dict)
    eventful: Measures = field(default_factory=dict)
    """Over rows of every kind."""

    def __or__(self, other: "Query") -> "Query":
        return Query({**self.traffic, **other.traffic}, {**self.eventful, **other.eventful})

    def only(self, *names: str) -> "Query":
        return Query(*({name: part[name] for name in names if name in part} for part in (self.traffic, self.eventful)))

    @cached_property
    def names(self) -> tuple[str, ...]:
        return (*self.traffic, *self.eventful)

    def total(self, selection: Selection) -> Sums:
        return measure(selection.traffic(), self.traffic) | measure(selection.eventful(), self.eventful)

    def by(self, selection: Selection, key: Expression | F) -> dict[Any, Sums]:
        traffic = measure_by(selection.traffic(), key, self.traffic)
        eventful = measure_by(selection.eventful(), key, self.eventful)
        return {group: traffic.get(group, {}) | eventful.get(group, {}) for group in traffic | eventful}
