"""95% intervals over tasks, for figures that are one total divided by another."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import NormalDist

ByTask = Mapping[str, float]
MIN_TASKS = 5
_Z = NormalDist().inv_cdf(0.975)


def quotient(above: Sequence[ByTask], below: Sequence[ByTask]) -> tuple[float | None, float | None, float | None]:
    """The product of the totals above over that of those below, then its low and high ends. None is unknown.

    The delta method on the logarithm: a task's pull is its share of each total. So repeated trials of a task count as
    one, and a task that is dear in both arms cancels out of their comparison.
    """
    value, pulls = 1.0, Counter[str]()
    for sign, factors in ((-1, below), (1, above)):
        for amounts in factors:
            if not (total := sum(amounts.values())):
                return None, None, None
            value = value * total if sign > 0 else value / total
            pulls.update({task: sign * amount / total for task, amount in amounts.items()})
    if (tasks := len(pulls)) < MIN_TASKS:
        return value, None, None
    error = math.sqrt(sum(pull * pull for pull in pulls.values()) * tasks / (tasks - 1))
    reach = math.exp(_student(tasks - 1) * error)
    return value, value / reach, value * reach


def _student(freedom: int) -> float:
    """The 97.5th percentile of Student's t, by its series in the normal one. Within 1% from four degrees on."""
    return _Z + (_Z**3 + _Z) / (4 * freedom) + (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / (96 * freedom**2)
