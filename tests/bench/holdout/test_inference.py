"""A small version of bench.holdout.calibration."""

import random
import statistics

import pytest

from bench.holdout import calibration as simulated
from bench.holdout.calibration import FITTED, coverage, experiments, share
from bench.holdout.inference import ArmComparison


@pytest.mark.parametrize(("population", "holdout"), [(FITTED, 0.5), (simulated.EXTREME, 0.1)])
def test_no_effect_seldom_gets_a_verdict_however_often_it_is_looked_at(population, holdout):
    results = experiments(100, population, simulated.NO_EFFECT, holdout=holdout, days=20)
    assert share(results, "too_early") >= 0.95


def test_a_saving_of_a_fifth_is_found_and_covered_at_every_look():
    results = experiments(60, FITTED, simulated.SAVES_A_FIFTH, holdout=0.5, days=25)
    assert share(results, "cheaper") >= 0.9
    assert coverage(results) >= 0.95


@pytest.mark.parametrize("treatment", [simulated.MORE_STEPS, simulated.HURTS_WHEN_LONG])
def test_a_larger_bill_is_dearer_though_most_requests_are_cheaper(treatment):
    results = experiments(15, FITTED, treatment, holdout=0.5, days=70)
    assert share(results, "dearer") >= 0.6
    assert share(results, "cheaper") == 0


def test_telling_projects_apart_gives_an_earlier_verdict():
    def wait(by_project):
        options = {"holdout": 0.5, "days": 40, "by_project": by_project}
        results = experiments(20, simulated.PROJECTS, simulated.SAVES_A_FIFTH, **options)
        return statistics.median(result.sessions for result in results)

    assert wait(True) < 0.8 * wait(False)


@pytest.mark.parametrize("control", [True, False])
def test_one_runaway_session_decides_nothing(control):
    rng, comparison = random.Random(0), ArmComparison(0.05)
    for _ in range(500):
        comparison.add(rng.lognormvariate(0, 0.5), control=rng.random() < 0.05)
    comparison.add(1e6, control=control)
    assert (ratio := comparison.ratio()) is None or ratio.verdict == "too_early"


def test_the_forecast_of_sessions_needed_is_about_what_it_takes():
    rng, comparison = random.Random(0), ArmComparison(0.5)
    for _ in range(200):
        control = rng.random() < 0.5
        comparison.add(FITTED.cost(FITTED.steps(rng), rng) * (1 if control else 0.8), control=control)
    results = experiments(40, FITTED, simulated.SAVES_A_FIFTH, holdout=0.5, days=20)
    assert comparison.sessions_needed(0.8) == pytest.approx(statistics.median(r.sessions for r in results), rel=0.4)
