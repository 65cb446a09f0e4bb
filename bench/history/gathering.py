"""Gathers what was spent from transcripts and the dashboard's database, each request once."""

import math
from collections import Counter
from collections.abc import Iterator
from datetime import date, datetime, time

from bench.history.conversation import Turn
from bench.history.outcomes import Outcomes
from bench.history.own_totals import TotalsCheck
from bench.history.readers import MALFORMED, History
from bench.history.spending import Repositories, Spent, View
from bench.history.terminal import compared, progress_bar, remarks
from proxy.outcome import Outcome
from proxy.pricing import Prices

_ORDINARY = ("copied_requests", "files_without_requests", "empty_folders")
"""Every history has these, and no money is missing for them."""


class Gathered:
    def __init__(self, view: View, since: date | None, prices: Prices) -> None:
        self.history, self.repositories = History(), Repositories()
        self.spending: list[Spent] = []
        self._view = view
        self._since = round(datetime.combine(since, time()).timestamp() * 1000) if since else 0
        self._outcomes, self._check = Outcomes(prices), TotalsCheck(prices)
        self._removed_before = 0

    def gather(self, *, has_stored: bool) -> None:
        """With `has_stored`, Django must be set up."""
        if not has_stored:
            self.spending += (Spent.of(outcome) for recorded in self._recorded() for _, outcome in recorded)
            return
        from bench.history import stored
        from dashboard.database import snapshot
        from dashboard.totals.once import SAME_START_MS

        # One view of the database throughout, or a request that the proxy stores meanwhile would be in neither part.
        with snapshot():
            first_rows: dict[str, float] = {}
            if self._view == "sessions":
                self.spending += stored.by_session(self._since)
                self._removed_before = stored.removed_before()
                first_rows = {each.session: each.first_ts for each in sorted(self.spending, key=lambda s: -s.first_ts)}
            else:
                self.spending += stored.by_time(self._since)
            for recorded in self._recorded():
                for (_, outcome), how in zip(recorded, stored.how_counted(recorded), strict=True):
                    # Totals do not tell sessions apart, so there a request whose row is gone comes from its transcript.
                    kept_from = min(self._removed_before, first_rows.get(outcome.session_id, math.inf) - SAME_START_MS)
                    if not how or outcome.ts < kept_from:
                        self.spending.append(Spent.of(outcome))

    def _recorded(self) -> Iterator[list[tuple[Turn, Outcome]]]:
        with progress_bar("Reading", self.history) as progress:
            for conversation in self.history.conversations(progress):
                try:
                    recorded = list(self._outcomes.of(conversation))
                except MALFORMED:
                    self.history.skipped["unplayable_conversations"] += 1
                    continue
                self.repositories.learn(conversation)
                self._check.add(conversation)
                yield [(turn, outcome) for turn, outcome in recorded if outcome.ts >= self._since]

    def notes(self) -> Iterator[str]:
        unpriced: Counter[str] = Counter()
        for spent in self.spending:
            unpriced[spent.model] += round(spent.sums.get("unpriced_requests", 0))
        faults = {name: count for name, count in self.history.skipped.items() if name not in _ORDINARY}
        yield from remarks(faults, +unpriced, self.history.first_broken_line)
        totals = (each for each in self.history.own_totals if each.until * 1000 >= self._since)
        yield from (compared(each) for each in self._check.compare(totals) if each.differing)
        if self._removed_before > self._since:
            day = datetime.fromtimestamp(self._removed_before / 1000).date()
            yield f"Before {day}, only sessions that still have a transcript are listed. The other views have them all."
