"""Totals by session."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from django.db.models import F, Max, Min, Q, Sum
from django.db.models.functions import Coalesce

from dashboard.capture.history import lifetime_ms
from dashboard.filters import Selection
from dashboard.reports.totals import Activity, Report
from dashboard.totals.figures import ACTIVITY
from dashboard.totals.reading import requests_since

Order = Literal["newest", "costliest"]
_NAMES = {"models": "model", "providers": "provider", "agents": "agent", "presets": "preset", "projects": "project"}
_EXPORT_PAGE = 200


class Session(Activity):
    session_id: str
    tenant_id: str
    turns: int
    start: int
    end: int
    models: list[str]
    providers: list[str]
    agents: list[str]
    presets: list[str]
    projects: list[str]
    in_flight: bool
    """Its cache may still be warm, so its saving may still grow."""


class SessionPage(Report):
    sessions: list[Session]
    total: int
    requests_since: int | None
    """Set if requests from before this instant have been removed."""


def session_page(selection: Selection, *, order: Order, descending: bool, page: slice, now_ms: int) -> SessionPage:
    ranking = _ranking(selection, order, descending)
    return SessionPage(
        sessions=_sessions(selection, ranking[page], now_ms),
        total=len(ranking),
        requests_since=requests_since(selection),
    )


def all_sessions(selection: Selection, *, order: Order, descending: bool, now_ms: int) -> Iterator[list[Session]]:
    keys = _ranking(selection, order, descending)
    for start in range(0, len(keys), _EXPORT_PAGE):
        yield _sessions(selection, keys[start : start + _EXPORT_PAGE], now_ms)


def _ranking(selection: Selection, order: Order, descending: bool) -> list[int]:
    """Only the one figure that decides the order is summed for every session."""
    rank = Max("ts") if order == "newest" else Sum(Coalesce("cost_usd", 0.0) + F("cg_llm_cost_usd"))
    ranked = selection.rows().exclude(session_id="").values("session_key").annotate(rank=rank)
    return [row["session_key"] for row in ranked.order_by("-rank" if descending else "rank", "session_key")]


def _sessions(selection: Selection, keys: Sequence[int], now_ms: int) -> list[Session]:
    listed = selection.narrowed(Q(session_key__in=keys))
    found = ACTIVITY.by(listed, F("session_key"))
    spans: dict[int, list[dict[str, Any]]] = defaultdict(list)
    columns = "session_key", "session_id", "tenant_id", "cache_ttl", *_NAMES.values()
    for span in listed.rows().values(*columns).annotate(start=Min("ts"), end=Max("ts")):
        spans[span["session_key"]].append(span)
    # During a long export, retention may remove a session that was ranked.
    return [_session(found[key], spans[key], now_ms) for key in keys if key in found and key in spans]


def _session(sums: dict[str, Any], spans: list[dict[str, Any]], now_ms: int) -> Session:
    names: dict[str, Any] = {name: sorted({span[column] for span in spans} - {""}) for name, column in _NAMES.items()}
    return Session(
        **sums,
        **names,
        session_id=spans[0]["session_id"],
        tenant_id=spans[0]["tenant_id"],
        turns=sums.get("requests", 0),
        start=min(span["start"] for span in spans),
        end=max(span["end"] for span in spans),
        in_flight=any(now_ms < span["end"] + lifetime_ms(span["cache_ttl"]) for span in spans),
    )
