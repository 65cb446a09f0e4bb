"""The monthly report of a local proxy. tests/tenants/test_teams.py has accounts and teams."""

from datetime import datetime
from decimal import Decimal
from itertools import combinations

import pytest
from pytest import approx

from dashboard.capture.writer import write, write_imported
from dashboard.models import Request
from dashboard.retention import delete
from tests.support.api import STRANGER, fetch, get, get_csv, metrics_db
from tests.support.outcomes import RATES, USAGE, model_call, observed, outcome, ping, traffic

pytestmark = metrics_db
COST = RATES.cost(USAGE)


def at(text):
    return int(datetime.fromisoformat(f"{text}Z").timestamp() * 1000)


MARCH, APRIL = at("2026-03-01T00:00"), at("2026-04-01T00:00")


@pytest.fixture
def history():
    write(traffic(sessions=16, turns=8, end=APRIL + 86_400_000, hours=24 * 40, trouble=0.25, content=False))
    write([
        *(outcome(ts=ts, removed=700) for ts in (MARCH - 1, MARCH, APRIL - 1, APRIL)),
        observed(ts=MARCH + 1),
        ping(ts=MARCH + 2, kind="manual_ping"),
        ping(ts=MARCH + 3, kind="model_call", model_calls=(model_call(),)),
    ])  # fmt: skip
    write_imported([outcome(ts=MARCH + 4, session_id="old", response_id="msg_1", imported=True)])


def test_every_grouping_adds_up_to_the_overview_also_when_the_requests_are_gone(history):
    overview = get("stats", since=MARCH, until=APRIL)
    assert all(overview[name] for name in ("keepalive_pings", "cg_llm_cost_usd", "imported_requests"))
    assert overview["requests"] == Request.objects.filter(kind="request", ts__gte=MARCH, ts__lt=APRIL).count()
    before = get("report", month="2026-03")

    delete(list(Request.objects.values_list("id", flat=True)), text_only=False)

    assert get("report", month="2026-03") == before
    total = before["total"]
    assert (total["requests"], total["unpriced_requests"]) == (overview["requests"], overview["unpriced_requests"])
    assert total["spent_usd"] == approx(overview["spent_usd"], abs=1e-7)
    assert total["saved_usd"] == approx(overview["total_saved_usd"], abs=1e-7)
    for by in (*combinations(("model", "project"), 1), ("project", "model")):
        rows = get_csv("report", month="2026-03", by=",".join(by))
        assert len(rows) > 1
        for name in total:
            assert sum(Decimal(row[name] or 0) for row in rows) == Decimal(str(total[name])), (by, name)


def test_what_has_no_price_is_counted_and_never_shown_as_free():
    write([
        outcome(ts=MARCH, model="known", subscription=True),
        outcome(ts=MARCH, model="unknown", rates=None),
        ping(ts=MARCH, model="pinged", rates=None),
    ])  # fmt: skip

    report = get("report", month="2026-03", by="model")

    lines = {
        each["model"]: (each["spent_usd"], each["unpriced_requests"], each["unpriced_calls"])
        for each in report["lines"]
    }
    assert lines == {"known": (approx(COST), 0, 0), "unknown": (None, 1, 0), "pinged": (None, 0, 1)}
    assert (report["total"]["spent_usd"], report["total"]["subscription_requests"]) == (approx(COST), 1)
    assert [row["spent_usd"] for row in get_csv("report", month="2026-03")] == ["0.01278000", "", ""]


def test_the_csv_is_one_flat_table_in_which_text_stays_text_and_a_loss_is_a_number():
    write([ping(ts=MARCH, prefix=10, model="@model", project='=1+1,"é"\n')])

    [row] = get_csv("report", month="2026-03")

    assert row == {
        "month": "2026-03",
        "model": "'@model",
        "project": '\'=1+1,"é"\n',
        **dict.fromkeys(("requests", "unpriced_requests", "unpriced_calls", "subscription_requests"), "0"),
        "spent_usd": "0.00001800",
        "saved_usd": "-0.00001800",
    }


def test_the_current_month_is_the_default_and_says_that_it_is_not_over():
    write([outcome(), outcome(ts=MARCH)])

    now, past = get("report"), get("report", month="2026-03")

    assert (now["is_over"], past["is_over"], now["total"]["requests"]) == (False, True, 1)
    assert now["months"] == [now["month"], "2026-03"]
    assert f"report-{now['month']}-so-far.csv" in fetch("report", {"format": "csv"})["Content-Disposition"]
    assert get("report", month="2026-02")["lines"] == []


def test_an_untrusted_address_gets_the_figures_without_projects():
    write([outcome(project="secret"), outcome(project="other")])

    [line] = get("report", STRANGER)["lines"]

    assert (line["requests"], line["project"]) == (2, None)
    assert fetch("report", {"by": "project"}, **STRANGER).status_code == 403


@pytest.mark.parametrize(
    ("asked", "cause"),
    [({"month": "2026-13"}, "month"), ({"month": "March"}, "month"), ({"by": "team"}, "choose from model, project")],
)
def test_a_bad_question_is_refused_with_its_cause(asked, cause):
    answer = fetch("report", asked)
    assert answer.status_code == 400
    assert cause in answer.json()["error"]
