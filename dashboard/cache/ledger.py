"""What the cache strategy spent and saved. Manual pings count too, since a request's credit may be theirs."""

from typing import Any

from django.db.models import Case, F, Max, Q, Sum, When

from dashboard.filters import Selection
from dashboard.reports.measures import IS_TRAFFIC, count_of, measure_by
from dashboard.reports.totals import Report

_PING = Q(kind__in=("ping", "manual_ping"))
LIFETIME_PREMIUM = Case(
    When(keepalive_saved_usd__lt=0, then=-F("keepalive_saved_usd")),
    When(
        keepalive_saved_usd__gt=0,
        lengthened=True,
        then=F("cache_write_1h") * (F("cache_write_1h_rate") - F("cache_write_rate")),
    ),
    default=0.0,
)
"""What the hour that we asked for added to a request's bill. `keepalive_saved_usd` is net of it."""
_MEASURES = {
    "pings": count_of(_PING),
    "ping_usd": Sum("cost_usd", filter=_PING),
    "unpriced_pings": count_of(_PING, cost_usd=None),
    "failed_pings": count_of(_PING, status__gte=300),
    "missed_pings": count_of(_PING, status__lt=300, cache_read__lte=F("cache_write")),
    "misses_avoided": count_of(IS_TRAFFIC, keepalive_saved_usd__gt=0),
    "saved_usd": Sum("keepalive_saved_usd", filter=IS_TRAFFIC),
    "premium_usd": Sum(LIFETIME_PREMIUM, filter=IS_TRAFFIC),
    "avoided_usd": Sum(F("keepalive_saved_usd") + LIFETIME_PREMIUM, filter=IS_TRAFFIC),
    "manual_pings": count_of(kind="manual_ping"),
}
_LABELS = {name: Max(name) for name in ("session_id", "tenant_id", "project")} | {"last_ts": Max("ts")}


class Balance(Report):
    pings: int = 0
    manual_pings: int = 0
    """Of those, the presses of the Ping button."""
    ping_usd: float = 0.0
    unpriced_pings: int = 0
    failed_pings: int = 0
    missed_pings: int = 0
    """They wrote the prefix instead of reading it."""
    misses_avoided: int = 0
    avoided_usd: float = 0.0
    """The rewrites avoided. An upper bound."""
    premium_usd: float = 0.0
    """What the 1-hour writes that we asked for added."""
    saved_usd: float = 0.0
    """`avoided_usd` - `premium_usd`."""
    net_usd: float = 0.0


class SessionBalance(Balance):
    session_id: str
    tenant_id: str
    project: str
    last_ts: int


class Summary(Balance):
    sessions_touched: int
    winners: int
    losers: int
    won_usd: float
    lost_usd: float
    worst_session: SessionBalance | None
    fallen_back: bool
    """`adaptive` is doing nothing for this account, because it kept losing. This ignores the filters."""


class PingedSessions(Report):
    sessions: list[SessionBalance]
    total: int


def session_balances(selection: Selection) -> list[SessionBalance]:
    """The best first."""
    credited = Q(keepalive_saved_usd__gt=0) | Q(keepalive_saved_usd__lt=0)
    touched = selection.eventful().filter(_PING | (IS_TRAFFIC & credited))
    sessions = [
        SessionBalance(**sums, net_usd=sums.get("saved_usd", 0.0) - sums.get("ping_usd", 0.0))
        for sums in measure_by(touched, F("session_key"), _MEASURES | _LABELS).values()
    ]
    return sorted(sessions, key=lambda session: (-session.net_usd, session.session_id))


def summary(selection: Selection, *, fallen_back: bool) -> Summary:
    sessions = session_balances(selection)
    won, lost = [s.net_usd for s in sessions if s.net_usd > 0], [s.net_usd for s in sessions if s.net_usd < 0]
    totals: dict[str, Any] = {name: sum(getattr(each, name) for each in sessions) for name in Balance.model_fields}
    return Summary(
        **totals,
        sessions_touched=len(sessions),
        winners=len(won),
        losers=len(lost),
        won_usd=sum(won),
        lost_usd=-sum(lost),
        worst_session=sessions[-1] if sessions else None,
        fallen_back=fallen_back,
    )
