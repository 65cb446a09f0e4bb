"""What was spent, by day, month or session, in this machine's time zone."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple

from bench.history.conversation import Conversation
from dashboard.reports.totals import Totals
from proxy.outcome import Outcome

View = Literal["daily", "monthly", "sessions"]
By = Literal["model", "project", "agent"]
_LAST_MS = 32_000_000_000_000
"""Near the year 3000, past which some systems cannot convert a time."""


class Spent(NamedTuple):
    """One request, or several that agree in all of these names."""

    first_ts: int
    last_ts: int
    session: str
    model: str
    project: str
    agent: str
    sums: Mapping[str, float]
    """By the fields of `Totals`."""

    @classmethod
    def of(cls, outcome: Outcome) -> "Spent":
        usage, usd = outcome.usage, outcome.money.cost_usd if outcome.money else 0.0
        sums = {name: getattr(usage, name) for name in ("fresh_input", "cache_read", "cache_write", "output_tokens")}
        sums |= {"requests": 1, "unpriced_requests": int(not outcome.money), "billed_usd": usd, "baseline_usd": usd}
        return cls(outcome.ts, outcome.ts, outcome.session_id, outcome.model, outcome.project, outcome.agent, sums)


class Repositories:
    """The proxy, and some transcripts, know only a folder's name. Other transcripts tell whose checkout it is."""

    def __init__(self) -> None:
        self._by_session: dict[str, str] = {}
        self._by_folder: defaultdict[str, set[str]] = defaultdict(set)

    def learn(self, conversation: Conversation) -> None:
        if conversation.repository:
            self._by_session.setdefault(conversation.session, conversation.repository)
            self._by_folder[conversation.folder].add(conversation.repository)

    def project_of(self, spent: Spent) -> str:
        told = self._by_folder.get(spent.project, set()) if spent.project else set()
        if (own := self._by_session.get(spent.session)) and (own in told or own == spent.project):
            return own
        return next(iter(told)) if len(told) == 1 else spent.project


@dataclass
class _Group:
    sums: Counter[str] = field(default_factory=Counter)
    first: Spent | None = None
    last_ts: int = 0

    def add(self, spent: Spent) -> None:
        self.sums.update(spent.sums)
        self.first = spent if self.first is None or spent.first_ts < self.first.first_ts else self.first
        self.last_ts = max(self.last_ts, spent.last_ts)


def name_columns(view: View, by: By | None) -> list[str]:
    """Those that stand before the figures."""
    own = {"daily": ["date"], "monthly": ["month"], "sessions": ["session", "started", "ended", "agent", "project"]}
    return list(dict.fromkeys([*own[view], *filter(None, [by])]))


def rows_of(spending: Iterable[Spent], view: View, by: By | None, repositories: Repositories) -> list[dict[str, Any]]:
    """Oldest first, and within a day or a month the costliest."""
    groups: defaultdict[tuple[str, str], _Group] = defaultdict(_Group)
    for each in spending:
        spent = each._replace(project=repositories.project_of(each), agent=_agent(each.agent))
        period = _clock(spent.first_ts).isoformat()[: 10 if view == "daily" else 7]
        groups[spent.session if view == "sessions" else period, getattr(spent, by) if by else ""].add(spent)
    rows = []
    for (key, _), group in groups.items():
        assert group.first
        times = {"started": group.first.first_ts, "ended": group.last_ts}
        names = group.first._asdict() | {"date": key, "month": key}
        names |= {name: _clock(ts).isoformat(timespec="seconds") for name, ts in times.items()}
        row: dict[str, Any] = {name: names[name] for name in name_columns(view, by)} | figures(group.sums)
        rows.append((group.last_ts if view == "sessions" else key, -(row["cost_usd"] or 0), row))
    return [row for *_, row in sorted(rows, key=lambda each: each[:2])]


def total_of(spending: Iterable[Spent]) -> dict[str, Any]:
    group = _Group()
    for spent in spending:
        group.add(spent)
    return figures(group.sums)


def figures(sums: Mapping[str, Any]) -> dict[str, Any]:
    totals = Totals(**sums)
    counts = ("requests", "unpriced_requests", "fresh_input", "cache_read", "cache_write", "output_tokens")
    dollars = {"cost_usd": totals.spent_usd, "saved_usd": totals.total_saved_usd}
    rounded = {name: None if usd is None else round(usd, 8) + 0.0 for name, usd in dollars.items()}
    return {name: getattr(totals, name) for name in counts} | rounded


def _agent(name: str) -> str:
    """The proxy files an agent under its user-agent header, of which Codex has several."""
    return "claude-code" if name == "claude-cli" else "codex" if name.startswith("codex") else name


def _clock(ts: int) -> datetime:
    return datetime.fromtimestamp(min(max(ts, 0), _LAST_MS) / 1000).astimezone()
