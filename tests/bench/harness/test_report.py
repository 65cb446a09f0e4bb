import math
import random

import pytest

from bench.harness.ingest import ingest
from bench.harness.intervals import quotient
from tests.support.api import get, metrics_db
from tests.support.evidence import trials, write_run

pytestmark = metrics_db


@pytest.fixture
def run_of(tmp_path):
    def run_of(summary=None, **arms):
        assert ingest([write_run(tmp_path, summary, **arms)]).skipped == []
        return get("benchmarks")["runs"][0]

    return run_of


def test_an_arm_is_added_up_from_its_rows(run_of):
    usage = {"steps": 9, "wall_s": 30, "norm_cost": 0.25, "cache_read": 80, "cache_write": 15, "fresh_input": 5}
    crashed = {"task": "crash", "reward": None, "agent_cost": 1.0, "exception": True}
    (arm,) = run_of(off=[*trials(8, solved=6, **usage), crashed])["arms"]
    expected = {
        "tasks": 9,
        "scored": 8,
        "solved": 6,
        "solve_rate": 0.75,
        "mean_reward": 0.75,
        "mean_steps": 9,
        "total_cost_usd": 5,
        "mean_cost_usd": 5 / 9,
        "total_norm_cost_usd": 2,
        "cost_per_solve_usd": 5 / 6,
        "cache_hit_rate": 0.8,
        "mean_wall_s": 30,
        "exceptions": 1,
    }
    assert {name: arm[name] for name in expected} == pytest.approx(expected)
    assert arm["cost_per_solve_low_usd"] < 5 / 6 < arm["cost_per_solve_high_usd"]


def test_repeated_trials_are_one_task_and_an_exception_may_be_a_text(run_of):
    rows = [
        {"task": "a", "reward": 1, "exception": "AgentTimeoutError: after 900 s"},
        {"task": "a", "reward": 0, "exception": ""},
        {"task": "b", "reward": 0, "exception": {"type": "OSError"}},
    ]
    (arm,) = run_of(off=rows)["arms"]
    figures = [arm[name] for name in ("tasks", "trials", "exceptions", "solved", "judged", "solve_rate")]
    assert figures == [2, 3, 2, 1, 2, 0.5]


def test_nulls_and_zero_solves_are_unknown(run_of):
    run = run_of({"price": math.nan}, off=trials(solved=0), blank=trials(cost=None, reward=None, steps=math.nan))
    unsolved, blank = run["arms"]
    assert (unsolved["solved"], unsolved["cost_per_solve_usd"], unsolved["cost_per_solve_high_usd"]) == (0, None, None)
    known = {name for name, value in blank.items() if value is not None}
    assert known == {"arm", "tasks", "scored", "priced", "exceptions", "trials", "judged"}
    assert (run["model"], run["summary"]) == (None, {"price": None})


def test_a_solve_with_no_cost_is_not_a_free_one(run_of):
    (arm,) = run_of(off=[*trials(2, solved=2), {"task": "unpriced", "reward": 1}])["arms"]
    assert (arm["solved"], arm["priced"], arm["cost_per_solve_usd"]) == (3, 2, 0.5)


def test_an_arm_that_spends_less_by_solving_fewer_is_dearer_per_solve(run_of):
    baseline, thrifty = run_of(off=trials(solved=8), economy=trials(cost=0.4, solved=4))["arms"]
    assert baseline["cost_change"] is None
    assert (thrifty["cost_change"]["pct"], thrifty["cost_per_solve_change"]["pct"]) == pytest.approx((-20, 60))


def test_arms_are_compared_task_by_task(run_of):
    rows = [{"task": f"t{n}", "agent_cost": 2.0**n} for n in range(8)]
    run = run_of(off=rows, economy=[row | {"agent_cost": 0.75 * row["agent_cost"]} for row in rows[:6]])
    assert run["arms"][1]["cost_change"] == pytest.approx({"pct": -25, "low_pct": -25, "high_pct": -25})
    tasks = get(f"benchmarks/{run['id']}/tasks")["tasks"]
    paired = [(row["arm"], row["task"], row["cost_usd"], row["cost_change_usd"]) for row in tasks[:2]]
    assert paired == [("off", "t0", 1, None), ("economy", "t0", 0.75, -0.25)]
    assert len(get(f"benchmarks/{run['id']}/tasks", arm="economy")["tasks"]) == 6


def test_the_interval_of_cost_per_solve_covers_the_truth_about_19_times_in_20():
    rng, truth, covered = random.Random(0), math.exp(0.65**2 / 2) / 0.6, 0
    for _ in range(500):
        costs = {str(task): rng.lognormvariate(0, 0.65) for task in range(50)}
        _, low, high = quotient([costs], [{task: rng.random() < 0.6 for task in costs}])
        covered += low <= truth <= high
    assert 0.93 <= covered / 500 <= 0.98
