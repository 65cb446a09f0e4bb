"""The dimensions that narrow every view. Each is declared once; the query, its facet and the filter bar follow."""

import re
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Annotated, Any, Self

from django.db.models import (
    BooleanField,
    Case,
    Expression,
    ExpressionWrapper,
    F,
    OuterRef,
    Q,
    QuerySet,
    Subquery,
    Value,
    When,
)
from django.db.models.functions import Coalesce, StrIndex
from django.db.models.lookups import GreaterThan
from ninja.errors import HttpError
from pydantic import BaseModel, BeforeValidator, Field, create_model

from dashboard.access import Viewer
from dashboard.models import Request, RequestComponent, RunPattern
from dashboard.projects import require_own_names, require_projects
from dashboard.teams import TeamRows

MAX_TIME_MS = 253_402_300_800_000
"""The year 10000."""


def of_served_request(value: Expression | F) -> Expression:
    """A request's own value. A ping takes that of the request it served, so that cost and benefit stay together.

    That is its thread's next request or, if none came, the last. A late model call belongs to the request before it.
    """
    thread = Request.objects.filter(kind="request", session_key=OuterRef("session_key"), thread=OuterRef("thread"))
    values = thread.annotate(found=value).values("found")
    after = Subquery(values.filter(ts__gt=OuterRef("ts")).order_by("ts", "id")[:1])
    before = Subquery(values.filter(ts__lte=OuterRef("ts")).order_by("-ts", "-id")[:1])
    return Case(
        When(kind="request", then=value),
        When(kind="model_call", then=Coalesce(before, value)),
        default=Coalesce(after, before, value),
    )


@dataclass(frozen=True)
class Dimension:
    """Matches one column exactly."""

    name: str
    label: str
    column: str
    facet: bool = True
    """/api/facets lists its values."""
    per_request: bool = False
    """A ping has no such value of its own, and follows the request that it served."""
    in_bar: bool = True
    """The filter bar has a field for it. Otherwise only a link sets it."""

    def condition(self, value: str) -> Q:
        return Q((self.column, value))

    def values_in(self, stored: str) -> list[str]:
        """The filter values that a row with this in its column matches."""
        return [stored] if stored else []


def _search_without_projects(value: str) -> Q:
    return Q(session_id__icontains=value) | Q(model__icontains=value) | Q(agent__icontains=value)


class Search(Dimension):
    def condition(self, value: str) -> Q:
        return _search_without_projects(value) | Q(project__icontains=value)


class SessionId(Dimension):
    def condition(self, value: str) -> Q:
        """The page shows a UUID by its first part."""
        whole = Q(session_id=value)
        return whole | Q(session_id__startswith=f"{value}-") if re.fullmatch("[0-9a-f]{8}", value) else whole


def _had_run(*conditions: Q, **lookups: object) -> Q:
    patterns = RunPattern.objects.filter(*conditions, **lookups)
    return Q(id__in=RequestComponent.objects.filter(pattern__in=patterns).values("request_id"))


class ComponentActed(Dimension):
    def condition(self, value: str) -> Q:
        return _had_run(Q(acted=True) | Q(mutated=True), component=value)


class Gate(Dimension):
    def condition(self, value: str) -> Q:
        """Takes `step:gate`."""
        step, _, gate = value.partition(":")
        # SQLite cannot look up every text as a key.
        return _had_run(component=step, gates__has_key=re.sub(r"[^\w:. -]", "?", gate))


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


class Accounts(Dimension):
    """Says whose rows. The viewer decides what it means, so a selection has a field for it, and not a value."""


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
        ComponentRan("component", "Step", "components_run", per_request=True),
        ComponentActed("acted", "Changed by", "id", facet=False, per_request=True, in_bar=False),
        Gate("gate", "Reason", "id", facet=False, per_request=True, in_bar=False),
        Reason("reason", "Outcome", "uncompressed_reason", per_request=True),
        Dimension("cache", "Cache", "cache_miss_reason", per_request=True),
        Dimension("accounting", "Accounting", "token_accounting", per_request=True),
        Dimension("effort", "Effort", "reasoning_effort", per_request=True),
        Dimension("thinking", "Thinking", "thinking_mode", per_request=True),
        Dimension("stop_reason", "Stop reason", "stop_reason", per_request=True),
        SessionId("session", "Session", "session_id", facet=False),
        Dimension("run", "Run", "run", facet=False),
        Accounts("team", "Team", "tenant_id"),
        Accounts("tenant", "Account", "tenant_id", facet=False),
    )
}


@dataclass(frozen=True, kw_only=True)
class Selection:
    """The rows that a viewer asked for and may read."""

    tenant: str | None
    """None is every tenant."""
    team: TeamRows | None = None
    since: int | None = None
    until: int | None = None
    values: dict[str, str] = field(default_factory=dict)
    """By dimension."""
    condition: Q = field(default_factory=Q)

    @property
    def is_filtered(self) -> bool:
        """By more than the tenant and the range."""
        return bool(self.values or self.condition or self.team)

    @property
    def of_tenant(self) -> Q:
        """For any table with a `tenant_id`."""
        of_team = self.team.accounts() if self.team else Q()
        return of_team if self.tenant is None else of_team & Q(tenant_id=self.tenant)

    def of_team(self, time: str = "ts") -> Q:
        """For any table with a `tenant_id`, and a time in this column."""
        return self.team.rows(time) if self.team else Q()

    def unfiltered(self) -> "Selection":
        """All rows of the same accounts."""
        return Selection(tenant=self.tenant, team=self.team)

    @property
    def in_window(self) -> Q:
        """For any table with a `ts`."""
        bounds = {"ts__gte": self.since, "ts__lt": self.until}
        return Q(**{lookup: ts for lookup, ts in bounds.items() if ts is not None})

    def rows(self) -> QuerySet[Request]:
        """Of every kind."""
        rows = self._candidates()
        if wanted := self._conditions(per_request=True):
            return rows.filter(of_served_request(ExpressionWrapper(wanted, BooleanField())))
        return rows

    def traffic(self) -> QuerySet[Request]:
        return self._candidates().filter(self._conditions(per_request=True), kind="request")

    def _conditions(self, *, per_request: bool) -> Q:
        chosen = ((DIMENSIONS[name], value) for name, value in self.values.items())
        return Q(*(each.condition(value) for each, value in chosen if each.per_request == per_request))

    def _candidates(self) -> QuerySet[Request]:
        shared = self._conditions(per_request=False)
        return Request.objects.filter(self.of_tenant, self.of_team(), self.in_window, self.condition, shared)

    def eventful(self) -> QuerySet[Request]:
        """The few rows that differ from `USUAL`, pings among them, through an index of their own."""
        return self.rows().filter(eventful=True)

    def narrowed(self, condition: Q) -> Self:
        return replace(self, condition=self.condition & condition)

    def without(self, *names: str) -> Self:
        return replace(self, values={name: value for name, value in self.values.items() if name not in names})


def select_accounts(viewer: Viewer, *, tenant: str, team: str) -> Selection:
    """The rows that answer `?tenant=` and `?team=`. This is the only way in which a lead gets a teammate's."""
    if not viewer.in_team_view:
        rows = TeamRows.named(team, viewer.stays()) if team else None
        return Selection(tenant=viewer.tenant_in_view(tenant), team=rows)
    rows = TeamRows.named(viewer.leads, viewer.stays())
    if tenant in ("", "*"):
        return Selection(tenant=None, team=rows)
    if not any(stay.tenant == tenant for stay in rows.stays):
        raise HttpError(403, "that account is not in your team")
    return Selection(tenant=tenant, team=rows)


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
        if "run" in values:
            require_own_names(viewer)
        whose = select_accounts(viewer, tenant=values.pop("tenant", ""), team=values.pop("team", ""))
        selection = replace(whose, since=self.since or None, until=self.until or None, values=values)
        if "q" in values and not viewer.reads_content:
            # A match would confirm a guess at a project's name.
            return selection.narrowed(_search_without_projects(values["q"]))
        return selection
