"""Seeded experiments on made-up sessions: how often the holdout's interval is wrong, and how soon it is right.

uv run python -m bench.holdout.calibration [--experiments 500]
"""

import argparse
import math
import random
import statistics
from collections.abc import Callable
from dataclasses import dataclass, replace

from bench.holdout.inference import ArmComparison, Verdict

SESSIONS_A_DAY = 40


@dataclass(frozen=True, kw_only=True)
class Population:
    """A session's steps are log-normal, and its cost grows faster than they do, because each step resends the rest."""

    median_steps: float = 62
    steps_sigma: float = 0.47
    median_usd: float = 4.8
    growth: float = 1.22
    noise_sigma: float = 0.30
    projects: tuple[float, ...] = (1.0,)
    """What each project multiplies its sessions' costs by."""

    def steps(self, rng: random.Random) -> float:
        return self.median_steps * rng.lognormvariate(0, self.steps_sigma)

    def cost(self, steps: float, rng: random.Random) -> float:
        noise = rng.lognormvariate(0, self.noise_sigma)
        return self.median_usd * math.pow(steps / self.median_steps, self.growth) * noise


FITTED = Population()
"""Fitted to 27 public Claude Code sessions of 30 to 300 requests."""
WIDE = replace(FITTED, steps_sigma=1.0)
"""With the very short and very long sessions that the fit never saw."""
EXTREME = replace(FITTED, steps_sigma=1.6)
PROJECTS = replace(FITTED, projects=(0.25, 0.5, 1.0, 2.0, 4.0))


@dataclass(frozen=True, kw_only=True)
class Treatment:
    price: Callable[[float], float] = lambda steps: 1.0
    """What it multiplies the cost of a session of so many steps by. The per-request estimate sees only this."""
    steps: float = 1.0

    def true_ratio(self, population: Population) -> float:
        normal = statistics.NormalDist(math.log(population.median_steps), population.steps_sigma)
        lengths = [math.exp(normal.inv_cdf((place + 0.5) / 20_000)) for place in range(20_000)]
        treated = sum(self.price(n * self.steps) * (n * self.steps) ** population.growth for n in lengths)
        return treated / sum(n**population.growth for n in lengths)


NO_EFFECT = Treatment()
SAVES_A_FIFTH = Treatment(price=lambda steps: 0.8)
MORE_STEPS = Treatment(price=lambda steps: 0.85, steps=1.3)
SAVES_WHEN_LONG = Treatment(price=lambda steps: 0.7 if steps > 70 else 1.0)
HURTS_WHEN_LONG = Treatment(price=lambda steps: 1.8 if steps > 100 else 0.85)


@dataclass
class Result:
    """One experiment, looked at once a day."""

    verdict: Verdict = "too_early"
    """The first that was given."""
    sessions: float = math.inf
    """How many it took."""
    always_covered: bool = True


def experiments(
    count: int, population: Population, treatment: Treatment, *, holdout: float, days: int, by_project: bool = True
) -> list[Result]:
    truth, results = treatment.true_ratio(population), []
    for seed in range(count):
        rng, comparison, result = random.Random(seed), ArmComparison(holdout), Result()
        for day in range(1, days + 1):
            for _ in range(SESSIONS_A_DAY):
                control, project = rng.random() < holdout, rng.choice(population.projects)
                steps = population.steps(rng) * (1 if control else treatment.steps)
                cost = project * population.cost(steps, rng) * (1 if control else treatment.price(steps))
                comparison.add(cost, control=control, kind=project if by_project else None)
            if ratio := comparison.ratio():
                result.always_covered &= ratio.low <= truth <= ratio.high
                if result.verdict == "too_early" != ratio.verdict:
                    result.verdict, result.sessions = ratio.verdict, day * SESSIONS_A_DAY
        results.append(result)
    return results


def share(results: list[Result], verdict: Verdict) -> float:
    return sum(result.verdict == verdict for result in results) / len(results)


def coverage(results: list[Result]) -> float:
    return sum(result.always_covered for result in results) / len(results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--experiments", type=int, default=500)
    parser.add_argument("--days", type=int, default=90)
    flags = parser.parse_args()
    cases = (
        ("No effect", NO_EFFECT, "fitted", FITTED, 0.5),
        ("No effect", NO_EFFECT, "fitted", FITTED, 0.1),
        ("No effect", NO_EFFECT, "wide", WIDE, 0.5),
        ("No effect", NO_EFFECT, "extreme", EXTREME, 0.1),
        ("Saves 20%", SAVES_A_FIFTH, "fitted", FITTED, 0.5),
        ("Saves 20%", SAVES_A_FIFTH, "fitted", FITTED, 0.1),
        ("Saves 20%", SAVES_A_FIFTH, "wide", WIDE, 0.5),
        ("Saves 20%", SAVES_A_FIFTH, "five projects", PROJECTS, 0.5),
        ("Saves 20%", SAVES_A_FIFTH, "five projects, not told apart", PROJECTS, 0.5),
        ("Saves 15% a request, takes 30% more steps", MORE_STEPS, "fitted", FITTED, 0.5),
        ("Saves 30% on long sessions only", SAVES_WHEN_LONG, "fitted", FITTED, 0.1),
        ("Saves 15% on most, adds 80% to the longest", HURTS_WHEN_LONG, "fitted", FITTED, 0.5),
    )
    print("| Treatment | Sessions | Holdout | True change | Cheaper | Dearer | Always covered | Half by | 80% by |")
    print("|---|---|--:|--:|--:|--:|--:|--:|--:|")
    for title, treatment, name, population, holdout in cases:
        by_project = "not told apart" not in name
        results = experiments(
            flags.experiments, population, treatment, holdout=holdout, days=flags.days, by_project=by_project
        )
        waits = sorted(result.sessions for result in results)
        needed = [waits[int(part * len(waits))] for part in (0.5, 0.8)]
        rates = [f"{rate:.1%}" for rate in (share(results, "cheaper"), share(results, "dearer"), coverage(results))]
        cells = [title, name, str(holdout), f"{treatment.true_ratio(population) - 1:+.0%}", *rates]
        print("|", " | ".join([*cells, *(f"{n:,}" if n < math.inf else "-" for n in needed)]), "|", flush=True)


if __name__ == "__main__":
    main()
