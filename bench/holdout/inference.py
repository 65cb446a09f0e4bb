"""How treatment changes the mean cost of a session, with an interval that may be read at any time.

Suppose that treatment multiplies costs by r. Undo that, and a session's cost says nothing about the coin that chose its
arm, so the sum of (cost - forecast) * (coin - odds) is a martingale, however heavy the tail of the costs. The interval
is every r for which that sum is inside a boundary that a martingale ever crosses with a chance of 5%: the normal
mixture, over the variance (realised + 2 * expected) / 3, which needs no bound on a single step. Where the realised
variance is the larger it is used instead, for a treatment that does more to some sessions than to others.
"""

import math
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal

Verdict = Literal["cheaper", "dearer", "too_early"]

ERROR_RATE = 0.05
_TUNING = 50
"""In sessions. The boundary is tightest at about eight times as many."""
_SHRINKAGE = 10
"""A kind of session is forecast to cost the overall mean until it has about this many sessions of its own."""
_ASSUMED_SPREAD, _ASSUMED_SESSIONS = 1.0, 10
"""The squared coefficient of variation that a plan starts from, and how many sessions that guess is worth."""


@dataclass(frozen=True)
class Ratio:
    """Treatment's cost over control's."""

    estimate: float
    low: float
    high: float

    @property
    def verdict(self) -> Verdict:
        return "cheaper" if self.high < 1 else "dearer" if self.low > 1 else "too_early"


@dataclass
class _Spent:
    sessions: int = 0
    control: float = 0.0
    treatment: float = 0.0


@dataclass
class _Squares:
    """A weighted sum of (r * control + treatment) squared, kept as a polynomial in r."""

    square: float = 0.0
    linear: float = 0.0
    constant: float = 0.0

    def add(self, control: float, treatment: float, weight: float) -> None:
        self.square += weight * control * control
        self.linear += weight * 2 * control * treatment
        self.constant += weight * treatment * treatment

    def at(self, ratio: float) -> float:
        return (self.square * ratio + self.linear) * ratio + self.constant


def _boundary(sessions: float) -> float:
    """The square of the z-score that counts as evidence after so many sessions."""
    return (1 + _TUNING / sessions) * (math.log(1 + sessions / _TUNING) - 2 * math.log(ERROR_RATE))


class ArmComparison:
    """Takes sessions in the order in which they started. `holdout` is each one's chance of being a control."""

    def __init__(self, holdout: float) -> None:
        self._holdout = holdout
        self._all = _Spent()
        self._kinds: defaultdict[Hashable, _Spent] = defaultdict(_Spent)
        # The martingale is r * _control + _treatment.
        self._control = self._treatment = 0.0
        self._variance, self._realised = _Squares(), _Squares()

    def add(self, cost: float, *, control: bool, kind: Hashable = None) -> None:
        """`kind` groups sessions that tend to cost alike. It must be settled before the arm can have had an effect."""
        everyone, alike = self._all, self._kinds[kind]
        in_control, in_treatment = (cost, 0.0) if control else (0.0, cost)
        borrowed, known = _SHRINKAGE / max(1, everyone.sessions), alike.sessions + _SHRINKAGE
        control_surprise = in_control - (alike.control + borrowed * everyone.control) / known
        treatment_surprise = in_treatment - (alike.treatment + borrowed * everyone.treatment) / known

        luck = control - self._holdout
        self._control += luck * control_surprise
        self._treatment += luck * treatment_surprise
        weight = (luck * luck + 2 * self._holdout * (1 - self._holdout)) / 3
        self._variance.add(control_surprise, treatment_surprise, weight)
        self._realised.add(control_surprise, treatment_surprise, luck * luck)
        for spent in (everyone, alike):
            spent.sessions += 1
            spent.control += in_control
            spent.treatment += in_treatment

    def ratio(self) -> Ratio | None:
        """None while the sessions so far put no upper limit on it."""
        if not self._control > 0 > self._treatment:
            return None
        ends = [*self._bounds(self._variance), *self._bounds(self._realised)]
        return Ratio(-self._treatment / self._control, max(0.0, min(ends)), max(ends)) if max(ends) < math.inf else None

    def _bounds(self, variance: _Squares) -> tuple[float, float]:
        """The two ratios at which the martingale touches the boundary."""
        boundary = _boundary(self._all.sessions)
        square = self._control**2 - boundary * variance.square
        linear = 2 * self._control * self._treatment - boundary * variance.linear
        constant = self._treatment**2 - boundary * variance.constant
        if square <= 0:
            return 0.0, math.inf
        centre = -linear / (2 * square)
        reach = math.sqrt(max(0.0, centre * centre - constant / square))
        return centre - reach, centre + reach

    def sessions_needed(self, ratio: float) -> int | None:
        """How many in all give an even chance of a verdict, if this is the true ratio. None if an arm gets none."""
        balance, seen = self._holdout * (1 - self._holdout), self._all
        if not balance:
            return None
        spread = _ASSUMED_SPREAD
        if seen.control and seen.treatment:
            so_far = seen.treatment * self._holdout / (seen.control * (1 - self._holdout))
            mean = (so_far * seen.control + seen.treatment) / seen.sessions
            squares = self._variance.at(so_far) / balance / mean**2
            spread = (squares + _ASSUMED_SPREAD * _ASSUMED_SESSIONS) / (seen.sessions + _ASSUMED_SESSIONS)
        needed = float(_TUNING)
        for _ in range(20):
            needed = _boundary(needed) * (1 + spread / balance / math.log(ratio) ** 2)
        return math.ceil(needed)
