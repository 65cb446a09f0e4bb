"""Listing, filtering, paging and exporting."""

import re
from dataclasses import replace

import pytest
from django.db import connections
from django.test.utils import CaptureQueriesContext
from pytest import approx

from dashboard.capture.writer import write
from dashboard.filters import DIMENSIONS
from proxy.config import Config
from proxy.outcome import ComponentRun, Parameters
from proxy.usage import Usage
from tests.support.api import configure, fetch, get, get_csv, metrics_db
from tests.support.outcomes import RATES, model_call, now_ms, outcome, ping, traffic

pytestmark = metrics_db
HOUR = 3_600_000
NOON = 1_800_014_400_000
"""2027-01-15 12:00 UTC."""


def test_each_filter_narrows_and_its_facet_offers_the_value():
    asked = Parameters(reasoning_effort="high", thinking_mode="adaptive")
    names = {"model": "M%x", "provider": "p", "agent": "a", "project": "j", "preset": "s", "mode": "observe"}
    names |= {"run": "r"}
    odd = {"stop_reason": "refusal", "session_id": "odd", "cache_miss_reason": "ttl_expiry"}
    odd |= {"components": (ComponentRun(component="form", mutated=True, gates={"a:b": 1}),)}
    write([outcome(), outcome(**names, **odd, parameters=asked, removed=5, rates=None)])
    values = names | {"q": "m%", "component": "form", "reason": "compacted", "accounting": "partial"}
    values |= {"effort": "high", "thinking": "adaptive", "stop_reason": "refusal", "session": "odd"}
    values |= {"acted": "form", "gate": "form:a:b", "cache": "ttl_expiry"}

    assert set(values) | {"tenant", "team"} == set(DIMENSIONS)
    for name, value in values.items():
        assert [row["session_id"] for row in get("requests", **{name: value})["requests"]] == ["odd"], name
        assert not DIMENSIONS[name].facet or value in get("facets")[name]
    assert get("requests", model="", since="", before="")["total"] == 2
    assert get("requests", model="M\0")["total"] == get("requests", gate='form:"a\\')["total"] == 0


def test_a_facet_obeys_every_filter_but_its_own():
    write([outcome(model=model, agent=agent) for model, agent in ("ax", "ay", "bx", "cz")])

    facets = get("facets", model="a", agent="x")

    assert (facets["model"], facets["agent"], facets["component"]) == (["a", "b"], ["x", "y"], ["collapse", "format"])


def test_since_is_inclusive_and_until_is_not():
    write([outcome(ts=NOON + offset) for offset in (-1, 0, 9, 10)])
    window = {"since": NOON, "until": NOON + 10}

    assert get("stats", **window)["requests"] == get("components", **window)["components"][0]["runs"] == 2
    assert [bucket["requests"] for bucket in get("series", bucket=HOUR, **window)["buckets"]] == [2]


def test_pages_run_from_newest_to_oldest_whatever_the_order_of_writing():
    rows = write([outcome(ts=NOON + offset) for offset in (5, 1, 5, 9, 5, 0, 7)])
    seen, cursor = [], 0

    while cursor is not None:
        page = get("requests", limit=2, before=cursor)
        seen, cursor = seen + [row["id"] for row in page["requests"]], page["next_cursor"]
        write([outcome(ts=NOON + 100)])

    assert seen == [row.id for row in sorted(rows, key=lambda row: (row.ts, row.id), reverse=True)]


@pytest.mark.parametrize(
    ("url", "named"),
    [
        ("breakdown?dim=colour", "colour"),
        ("requests?before=abc", "cursor: before='abc'"),
        ("requests?before=987654", "cursor: before=987654"),
        (f"requests?before={10**30}", "cursor"),
        ("requests?limit=0", "limit"),
        ("series?bucket=hourly", "bucket='hourly'"),
        ("series?bucket=0", "bucket"),
        ("series?bucket=5", "bucket 5 is too fine"),
        ("series?bucket=1000&since=1", "bucket 1000 is too fine"),
        ("stats?since=yesterday", "since='yesterday'"),
        (f"stats?until={10**30}", "until"),
        ("sessions?sort=size", "sort='size'"),
        ("sessions?format=xml", "format='xml'"),
        ("spend/explain?tz=9999", "tz"),
        ("requests/abc", "id"),
    ],
)
def test_bad_input_is_a_400_that_names_it(url, named):
    response = fetch(url)

    assert response.status_code == 400
    assert named in response.json()["error"]


@pytest.mark.parametrize("url", ["spend/explain?since=&tz=", "sessions?limit=&sort=", "breakdown?dim=&format="])
def test_an_empty_parameter_is_its_default(url):
    assert fetch(url).status_code == 200


def test_a_wrong_method_and_a_crash_are_answered_in_json(client, monkeypatch):
    monkeypatch.setattr("dashboard.api.reports.facets", lambda selection: 1 / 0)
    client.raise_request_exception = False

    wrong, crashed = client.post("/api/stats"), client.get("/api/facets")

    assert (wrong.status_code, wrong.json()) == (405, {"error": "POST is not allowed here; use GET"})
    assert (crashed.status_code, crashed.json()) == (500, {"error": "the server failed; its log has the cause"})
    assert int(crashed["Content-Length"]) == len(crashed.content)


def test_buckets_are_a_minute_wide_unless_the_range_is_long():
    write([outcome(ts=NOON + offset) for offset in (0, 59_999, 60_000)])
    recent = get("series")
    write([outcome(ts=NOON - 29 * 24 * HOUR)])

    assert [(bucket["ts"], bucket["requests"]) for bucket in recent["buckets"]] == [(NOON, 2), (NOON + 60_000, 1)]
    assert sum(recent["buckets"][0]["input_pct"].values()) == approx(100)
    assert (get("series")["bucket_ms"], get("series", bucket="auto")["bucket_ms"]) == (3 * HOUR, 12 * HOUR)
    assert [bucket["requests"] for bucket in get("series", bucket=24 * HOUR)["buckets"]] == [1, 3]


def test_sessions_are_sorted_before_they_are_paged():
    now, large = now_ms(), Usage(cache_read=900_000)
    write([outcome(session_id="dear", ts=now - 9 * HOUR, usage=large, model=model) for model in "ba"])
    write([outcome(session_id="long-lived", ts=now - HOUR // 2, cache_ttl="ephemeral_1h")])
    write([outcome(session_id="cold", ts=now - HOUR // 4), outcome(session_id="warm", ts=now)])

    newest, costliest = get("sessions"), get("sessions", sort="costliest", limit=1)

    flying = [(row["session_id"], row["in_flight"]) for row in newest["sessions"]]
    assert flying == [("warm", True), ("cold", False), ("long-lived", True), ("dear", False)]
    assert [(row["turns"], row["models"]) for row in costliest["sessions"]] == [(2, ["a", "b"])]
    assert costliest["total"] == 4
    assert get("sessions", offset=3)["sessions"] == get("sessions", dir="asc", limit=1)["sessions"]


def test_each_component_gets_the_verdict_that_its_figures_support():
    def run(name, **fields):
        return ComponentRun(component=name, **fields)

    saving = {"acted": True, "saved_gross": 700, "saved_unique": 100, "saved_usd": 0.01}
    runs = [run("earning", **saving), run("underwater", **saving), run("structural", mutated=True)]
    runs += [run("inert", gates={"rare": 1, "common": 3}), run("costly_inert", duration_ms=40), run("failing", err="x")]
    write([outcome(components=tuple(runs), model_calls=(model_call(component="underwater", cost_usd=0.03),))] * 2)
    write([outcome(components=(run("unpriced", **saving),), rates=None)])

    found = {row["component"]: row for row in get("components")["components"]}

    assert all(row["verdict"] == name for name, row in found.items())
    assert len(found) == 7
    assert (found["underwater"]["llm_calls"], found["underwater"]["net_usd"]) == (2, approx(-0.04))
    assert (found["earning"]["overcount_ratio"], found["earning"]["act_rate"]) == (7, 1)
    assert (found["structural"]["acted_structural"], found["structural"]["acted_tokens"]) == (2, 0)
    assert list(found["inert"]["gates"].items()) == [("common", 6), ("rare", 2)]
    assert found["unpriced"]["saved_usd"] is None


@pytest.mark.parametrize("filters", [{}, {"model": "gpt-5"}, {"session": "session-1-1"}])
def test_components_add_up_to_the_tokens_removed(filters):
    write(traffic(sessions=3))

    found, stats = get("components", **filters)["components"][0], get("stats", **filters)

    assert (found["runs"], found["saved_gross"]) == (stats["requests"], stats["saved_gross"])


def test_spend_is_explained_by_tier_day_and_cause_of_rewrite():
    def rebuilt(minute, reason, **fields):
        return outcome(ts=NOON + minute * 60_000, cache_miss_reason=reason, usage=Usage(cache_write=10_000), **fields)

    outcomes = [rebuilt(0, "cold_start"), rebuilt(1, "cold_start", thread="a:1"), rebuilt(20, "ttl_expiry")]
    outcomes += [rebuilt(21, "prefix_change", cache_miss_detail="history_changed"), rebuilt(22, "prefix_change")]
    outcomes += [ping(ts=NOON + 26 * 60_000), outcome(ts=NOON, session_id="unpriced", model="x", rates=None)]
    write(outcomes)
    excess = 10_000 * (RATES.cache_write - RATES.cache_read)

    spend = get("spend/explain", tz=700, now=NOON + 30 * 60_000, top=2)

    assert (spend["requests"], spend["priced_requests"], spend["unpriced_requests"]) == (7, 6, 1)
    assert spend["usd"]["total"] == approx(spend["stored_cost_usd"]) == approx(get("stats")["spent_usd"])
    assert spend["rewrites"].pop("unknown")["n"] == 0
    assert all((each["n"], each["usd"]) == (1, approx(excess)) for each in spend["rewrites"].values())
    assert spend["idle_gaps"] == [{"band": "10-30m", "n": 1, "usd": approx(excess)}]
    assert [each["cause"] for each in spend["top_rewrites"]] == ["cold_start", "new_thread"]
    assert [(each["day"], each["requests"]) for each in spend["daily"]] == [("2027-01-15", 3), ("2027-01-16", 4)]
    assert [(each["session"], each["usd"] is None) for each in spend["sessions"]] == [
        ("session-1", False),
        ("unpriced", True),
    ]
    assert [(each["session"], each["context"]) for each in spend["live"]] == [("session-1", 20_000)]
    assert spend["rates"]["claude-sonnet-4-5"]["cache_read"] == 0.3
    assert (spend["ledger"]["gross_saved_usd"], spend["ledger"]["ping_usd"]) == approx((0, outcomes[5].money.cost_usd))


def test_csv_holds_the_whole_filtered_set(monkeypatch):
    monkeypatch.setattr("dashboard.reports.requests._EXPORT_PAGE", 7)
    monkeypatch.setattr("dashboard.reports.sessions._EXPORT_PAGE", 2)
    write(traffic())
    wanted = {"provider": "anthropic", "limit": 1}
    stats = get("stats", **wanted)

    for table in ("requests", "sessions", "series", "breakdown"):
        assert sum(float(row["spent_usd"]) for row in get_csv(table, **wanted)) == approx(stats["spent_usd"]), table
    assert get_csv("components")[0]["component"] == "collapse"
    assert get_csv("requests", model="in-house-model")[0]["cost_usd"] == ""


@pytest.mark.parametrize("name", ["=1+1", "+1", "-2+3", "@SUM(A1)", "\t=1", " =1", "\r=1"])
def test_csv_has_no_formulas_and_keeps_negative_numbers(name):
    write([outcome(model=name, session_id='a,"b"\nc', dollars={"rewrite_usd": 0.5})])

    [request], [session], [group] = get_csv("requests"), get_csv("sessions"), get_csv("breakdown")

    assert request["model"] == session["models"] == group["key"] == f"'{name}"
    assert (request["session_id"], float(request["net_saved_usd"])) == ('a,"b"\nc', approx(-0.5))


@pytest.mark.django_db(databases=["default", "metrics"])
def test_the_configuration_is_resolved_and_holds_no_secret(settings):
    settings.CHOICES = replace(
        settings.CHOICES, file=Config(preset="safe", exempt_tools=("https://me:hunter2@example.com",))
    )

    found = get("config")

    assert (found["scope"], found["config"]["pipeline"]) == (
        "server",
        ["format", "textclean", "searchfold", "toolfilter"],
    )
    assert list(found["config"]["components"]) == found["config"]["pipeline"]
    assert "hunter2" not in str(found)


def test_limits_are_those_of_the_latest_reply():
    def reply(ts, used):
        headers = {"5h-utilization": used, "5h-reset": "1800020000", "7d-utilization": "nan", "status": "allowed"}
        return outcome(ts=ts, limits={f"anthropic-ratelimit-unified-{name}": value for name, value in headers.items()})

    assert get("me/limits") == {}
    write([reply(NOON, "0.42")])
    write([reply(NOON - 1, "0.1"), outcome(ts=NOON + 1)])

    five_hour = {"used_pct": 42, "resets_at": 1_800_020_000_000}
    assert get("me/limits") == {"ts": NOON, "status": "allowed", "five_hour": five_hour}


def test_whoami_says_when_the_data_is_simulated(settings):
    assert get("whoami").items() >= {"hosted": False, "simulated": False}.items()
    configure(settings, dashboard_simulated=True)

    assert get("whoami")["simulated"] is True


def test_the_api_documents_itself_from_our_own_origin():
    schema = get("openapi.json")

    assert "total_saved_usd" in schema["components"]["schemas"]["Stats"]["properties"]
    assert set(DIMENSIONS) <= {each["name"] for each in schema["paths"]["/api/stats"]["get"]["parameters"]}
    links = re.findall(r'(?:src|href)="([^"]+)"', fetch("docs").text)
    assert links
    assert all(link.startswith("/static/") for link in links)


@pytest.mark.parametrize(
    ("url", "index"),
    [
        ("stats", "total_by_tenant"),
        ("stats?stop_reason=end_turn", "request_eventful"),
        ("stats?session=session-1&lean=1", "request_by_session"),
        (f"series?bucket={HOUR}", "total_by_tenant"),
        ("components", "total_by_tenant"),
        ("sessions", "request_by_session_key"),
    ],
)
def test_sqlite_uses_the_indexes_that_keep_a_long_history_quick(url, index):
    connection = connections["metrics"]
    if connection.vendor != "sqlite":
        pytest.skip("these plans are SQLite's")
    write([outcome()])
    with CaptureQueriesContext(connection) as queries:
        fetch(url)

    plans = [connection.connection.execute(f"EXPLAIN QUERY PLAN {query['sql']}").fetchall() for query in queries]

    assert f"{index} " in str(plans).replace("'", " ")
