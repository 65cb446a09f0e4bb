"""The dimensions that narrow every view. Each is declared once; the query, its facet and the filter bar follow."""

import re
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Annotated, Any, Self

from django.db.models import Q, QuerySet, Value
from django.db.models.functions import StrIndex
from django.db.models.lookups import GreaterThan
from pydantic import BaseModel, BeforeValidator, Field, create_model

from dashboard.access import Viewer
from dashboard.models import Request
from dashboard.projects import require_projects

MAX_TIME_MS = 253_402_300_800_000
"""The year 10000."""


@dataclass(frozen=True)
class Dimension:
    """Matches one column exactly."""

    name: str
    label: str
    column: str
    facet: bool = True
    """/api/facets lists its values."""

    def condition(self, value: str) -> Q:
        return Q((self.column, value))

    def values_in(self, stored: str) -> list[str]:
        """The filter values that a row with this in its column matches."""
        return [stored] if stored else []


class Search(Dimension):
    def condition(self, value: str) -> Q:
        return Q(session_id__icontains=value) | Q(model__icontains=value) | Q(agent__icontains=value)


class ComponentRan(Dimension):
    def condition(self, value: str) -> Q:
        return Q(GreaterThan(StrIndex("components_run", Value(f",{value},")), 0))

    def values_in(self, stored: str) -> list[str]:
        return [name for name in stored.split(",") if name]


class Reason(Dimension):
    def condition(self, value: str) -> Q:
        return Q(kind="request", uncompressed_reason="" if value == "compacted" else value)

    def values_in(self, stored: str) -> list[str]:
        return [stored or "compacted"]


class TenantFilter(Dimension):
    def condition(self, value: str) -> Q:
        """The viewer decides what this one means."""
        return Q()


DIMENSIONS = {
    dimension.name: dimension
    for dimension in (
        Search("q", "Search", "session_id", facet=False),
        Dimension("model", "Model", "model"),
        Dimension("provider", "Provider", "provider"),
        Dimension("agent", "Agent", "agent"),
        Dimension("project", "Project", "project"),
        Dimension("preset", "Preset", "preset"),
        Dimension("mode", "Mode", "mode"),
        ComponentRan("component", "Step", "components_run"),
        Reason("reason", "Outcome", "uncompressed_reason"),
        Dimension("accounting", "Accounting", "token_accounting"),
        Dimension("effort", "Effort", "reasoning_effort"),
        Dimension("thinking", "Thinking", "thinking_mode"),
        Dimension("stop_reason", "Stop reason", "stop_reason"),
        Dimension("session", "Session", "session_id", facet=False),
        Dimension("run", "Run", "run", facet=False),
        TenantFilter("tenant", "Account", "tenant_id", facet=False),
    )
}


@dataclass(frozen=True, kw_only=True)
class Selection:
    """The rows that a viewer asked for and may read."""

    tenant: str | None
    """None is every tenant."""
    since: int | None = None
    until: int | None = None
    values: dict[str, str] = field(default_factory=dict)
    """By dimension."""
    condition: Q = field(default_factory=Q)

    @property
    def is_filtered(self) -> bool:
        """By more than the tenant and the range."""
        return bool(self.values or self.condition)

    @property
    def of_tenant(self) -> Q:
        """For any table with a `tenant_id`."""
        return Q() if self.tenant is None else Q(tenant_id=self.tenant)

    @property
    def in_window(self) -> Q:
        """For any table with a `ts`."""
        bounds = {"ts__gte": self.since, "ts__lt": self.until}
        return Q(**{lookup: ts for lookup, ts in bounds.items() if ts is not None})

    def rows(self) -> QuerySet[Request]:
        """Of every kind."""
        conditions = [DIMENSIONS[name].condition(value) for name, value in self.values.items()]
        return Request.objects.filter(self.of_tenant, self.in_window, self.condition, *conditions)

    def traffic(self) -> QuerySet[Request]:
        return self.rows().filter(kind="request")

    def eventful(self) -> QuerySet[Request]:
        """The few rows that differ from `USUAL`, pings among them, through an index of their own."""
        return self.rows().filter(eventful=True)

    def narrowed(self, condition: Q) -> Self:
        return replace(self, condition=self.condition & condition)

    def without(self, *names: str) -> Self:
        return replace(self, values={name: value for name, value in self.values.items() if name not in names})


def _storable(value: object) -> object:
    return re.sub("[\0\ud800-\udfff]", "\ufffd", value) if isinstance(value, str) else value


Text = Annotated[str, BeforeValidator(_storable), Field(max_length=1000)]
"""A query parameter that any database can compare."""
Instant = Annotated[int, Field(ge=0, le=MAX_TIME_MS)]
"""Epoch milliseconds. 0 means that none was given."""

if TYPE_CHECKING:
    _Dimensions = BaseModel
else:
    _fields: dict[str, Any] = dict.fromkeys(DIMENSIONS, (Text, ""))
    _Dimensions = create_model("Dimensions", **_fields)


class Filters(_Dimensions):
    """A route takes `filters: Query[Filters]`, and reads `filters.select(request.auth)`."""

    since: Instant = Field(0, description="Epoch milliseconds, inclusive.")
    until: Instant = Field(0, description="Epoch milliseconds, exclusive.")

    def select(self, viewer: Viewer) -> Selection:
        values = {name: value for name in DIMENSIONS if (value := getattr(self, name))}
        if "project" in values:
            require_projects(viewer)
        tenant = viewer.tenant_in_view(values.pop("tenant", ""))
        return Selection(tenant=tenant, since=self.since or None, until=self.until or None, values=values)
