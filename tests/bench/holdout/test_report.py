from dataclasses import replace

import pytest

from dashboard.capture.writer import write
from tests.support.api import fetch, get, metrics_db
from tests.support.evidence import EXPERIMENT, billed, experiment
from tests.support.offline import Rig
from tests.support.outcomes import model_call, outcome

pytestmark = metrics_db


def arms(report):
    return {arm["arm"]: arm for arm in report["arms"]}


def test_with_no_holdout_the_saving_is_an_estimate():
    write([outcome(removed=1000)])
    report = get("holdout")
    assert (report["verdict"], report["basis"], report["arms"]) == ("off", "estimated", [])


def test_a_sessions_cost_takes_in_its_sub_agents_pings_and_our_model_calls():
    write(
        [
            billed(4.0, "control", "a", user_prompt=True),
            billed(2.0, "control", "b", user_prompt=True),
            billed(1.0, "treatment", "c", user_prompt=True),
            billed(0.0, "treatment", "c", user_prompt=True, status=529),
            billed(1.0, "treatment", "c", user_prompt=True, model_calls=(model_call(cost_usd=0.25),)),
            billed(0.5, "treatment", "c", thread="a:worker", tool_results=4, tool_errors=1, expands=2),
            billed(0.25, "treatment", "c", kind="ping"),
            billed(0.01, "treatment", "only-a-title", thread="t:1"),
            billed(9.0, "treatment", "another-tenants", tenant_id="other"),
            outcome(session_id="not-enrolled"),
        ]
    )
    found = arms(get("holdout"))
    assert (found["control"]["sessions"], found["control"]["cost_per_session_usd"]) == (2, 3.0)
    assert found["control"]["tool_error_rate"] is None
    expected = {
        "sessions": 1,
        "cost_per_session_usd": 3.0,
        "cost_per_prompt_usd": 1.5,
        "requests_per_prompt": 1.5,
        "tool_error_rate": 0.25,
        "recoveries": 2,
    }
    assert {name: found["treatment"][name] for name in expected} == expected


def test_the_request_paths_own_records_are_understood():
    rig = Rig("economy", caller={"holdout": 0.5})
    for _ in range(6):
        rig.turn(rig.client(), "Hello.")
    write(rig.outcomes)
    report = get("holdout")
    assert (report["experiment"]["preset"], report["experiment"]["holdout"]) == ("economy", 0.5)
    assert sum(arm["prompts"] for arm in report["arms"]) == sum(arm["sessions"] for arm in report["arms"]) == 6
    assert sum(arm["cost_usd"] for arm in report["arms"]) == pytest.approx(rig.provider.bill)


def test_a_few_sessions_are_too_early_and_say_how_many_more():
    write(experiment(12, price=0.8))
    report = get("holdout")
    assert (report["verdict"], report["basis"]) == ("too_early", "estimated")
    assert f"about {report['more_sessions']:,} more sessions" in report["sentence"]


def test_a_real_saving_is_cheaper_and_measured_where_the_experiment_speaks_for_the_view():
    write(experiment(120, price=0.7))
    report = get("holdout")
    low, high = report["difference"]["low_pct"], report["difference"]["high_pct"]
    assert low < -30 < high < 0
    assert report["sentence"] == f"Sessions are cheaper with context-guru, by {-high:.0f}% to {-low:.0f}%."
    assert report["basis"] == "measured"
    assert get("holdout", session="s1") == report | {"basis": "estimated"}
    write([outcome(preset="safe")] * 100)
    assert (get("holdout")["basis"], get("holdout", preset="economy")["basis"]) == ("estimated", "measured")


def test_more_steps_are_dearer_although_every_request_shows_a_saving():
    write(experiment(120, price=0.9, steps=3))
    report = get("holdout")
    assert get("stats")["total_saved_usd"] > 0
    assert (report["verdict"], report["basis"]) == ("dearer", "estimated")
    assert report["estimated_pct"] == pytest.approx(-10)


def test_an_estimate_that_the_interval_rules_out_is_not_called_measured():
    rows = experiment(120, price=0.7)
    write([replace(row, money=replace(row.money, baseline_cost_usd=5 * row.money.cost_usd)) for row in rows])
    report = get("holdout")
    assert (report["verdict"], report["basis"]) == ("cheaper", "estimated")


def test_a_new_experiment_starts_from_nothing_and_the_old_one_can_still_be_read():
    write(
        [*experiment(10), billed(1.0, "control", "new", experiment="safe:00000000:0.5"), billed(1.0, "control", "s0")]
    )
    report = get("holdout")
    assert [each["preset"] for each in report["experiments"]] == ["safe", "economy"]
    assert [arm["sessions"] for arm in report["arms"]] == [1, 0]
    assert arms(report)["treatment"]["cost_per_session_usd"] is None
    assert sum(arm["sessions"] for arm in get("holdout", experiment=EXPERIMENT)["arms"]) >= 10
    assert fetch("holdout", {"experiment": "none"}).status_code == 404


def test_a_session_with_no_price_is_left_out_rather_than_counted_as_free():
    write([billed(2.0, "control", "a"), outcome(session_id="b", experiment=EXPERIMENT, arm="control", rates=None)])
    control = arms(get("holdout"))["control"]
    assert (control["sessions"], control["unpriced_sessions"], control["cost_per_session_usd"]) == (1, 1, 2.0)


def test_holding_every_session_out_says_that_there_is_nothing_to_compare():
    write([billed(1.0, "control", "a", experiment="economy:00000000:1.0")])
    report = get("holdout")
    assert report["more_sessions"] is None
    assert "nothing to compare" in report["sentence"]


@pytest.mark.parametrize(("controls_window", "estimated_pct"), [(None, -50), (200_000, 0)])
def test_a_window_that_both_arms_had_is_not_measured(controls_window, estimated_pct):
    treated = billed(1.0, "treatment", "a", compact_window=200_000, dollars={"compact_window_saved_usd": 1.0})
    write([treated, billed(2.0, "control", "b", compact_window=controls_window)])
    report = get("holdout")
    assert (report["leaves_out_window"], report["estimated_pct"]) == (bool(controls_window), estimated_pct)
