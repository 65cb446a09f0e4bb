import time
from datetime import UTC, datetime

import pytest

from tests.support.agent import bash
from tests.support.campaigns import DAY_MS, HOUR_MS, agent_of, pause_often, rewrite
from tests.support.product import wait_until

STRATEGIES, CAMPAIGNS, OVERRIDES = "/api/keepalive/strategies", "/api/keepalive/campaigns", "/api/me/keepalive/sessions"
ALWAYS = [{"start": "00:00", "end": "24:00"}]


def create(manager, *people, **fields):
    target = {"mode": "list", "tenant_ids": [person.id for person in people]}
    return manager.http.post(STRATEGIES, json={"name": "Warm", "windows": ALWAYS, "target": target} | fields)


def held(service):
    return service.get("/stats").get("keepalive", {}).get("live_sessions", 0)


def is_held(person, provider, session, reply=None):
    """Whether a session that has called a tool, and then got this reply, is kept for pings."""
    before = held(person.service)
    agent = agent_of(person, provider, session)
    agent.turn(bash())
    agent.answer("ok")
    agent.turn(reply or bash())
    wait_until(lambda: len(person.get("requests", session=session)["requests"]) == 2)
    return held(person.service) > before


@pytest.fixture
def user(user, manager):
    """With no pings of its own, so that each one is a strategy's."""
    manager.http.patch(f"/api/tenants/{user.id}", json={"config": {"cache": {"strategy": "none"}}}).raise_for_status()
    yield user
    user.http.delete("/api/me/keepalive")
    wait_until(lambda: not user.has_a_hold())


def test_a_strategy_has_a_thread_pinged_unless_its_owner_opted_out(service, manager, user, provider):
    unwilling = service.register()
    unwilling.http.delete("/api/me/keepalive").raise_for_status()
    # An hourly schedule leaves the 5-minute one to the account, whose own may be as short as a second.
    for person in (user, unwilling):
        config = {"cache": {"keepalive_idle_seconds": 1, "keepalive_tool_wait_max_pings": 1}}
        manager.http.patch(f"/api/tenants/{person.id}", json={"config": config}).raise_for_status()
    assert not is_held(user, provider, "before")
    made = create(manager, user, unwilling, idle_seconds=3000, head_ttl_1h=True, min_prefix_tokens=0).json()
    assert not is_held(unwilling, provider, "after")
    agent_of(user, provider, "after").turn(bash())
    ledger = wait_until(lambda: (found := manager.get(f"keepalive/strategies/{made['id']}/ledger"))["pings"] and found)
    assert [(row["tenant_id"], row["pings"]) for row in ledger["tenants"]] == [(user.id, 1)]
    assert (len(provider.pings), ledger["net_usd"]) == (1, -user.get("keepalive")["ping_usd"])
    assert ledger["net_usd"] < 0


def test_windows_limit_only_waits_for_a_person_and_a_pause_ends_the_strategy(manager, user, provider):
    another_day = (datetime.now(UTC).isoweekday() + 3) % 7
    made = create(manager, user, min_prefix_tokens=0, windows=[ALWAYS[0] | {"days": [another_day]}]).json()
    assert (made["in_window"], made["windows"][0]["tz"]) == (False, "UTC")
    assert (is_held(user, provider, "tool"), is_held(user, provider, "person", "Done.")) == (True, False)
    manager.http.patch(f"{STRATEGIES}/{made['id']}", json={"windows": ALWAYS}).raise_for_status()
    assert is_held(user, provider, "in-hours", "Done.")
    manager.http.patch(f"{STRATEGIES}/{made['id']}", json={"active": False}).raise_for_status()
    assert not is_held(user, provider, "paused")
    manager.http.delete(f"{STRATEGIES}/{made['id']}").raise_for_status()
    assert made["id"] not in manager.http.get(STRATEGIES).text
    assert manager.http.get("/api/me/audit").text.count(made["id"]) >= 4


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"idle_seconds": 291}, "idle_seconds"),
        ({"max_pings": 12}, "max_pings"),
        ({"head_ttl_1h": True, "max_pings": 4}, "max_pings"),
        ({"windows": []}, "windows"),
        ({"windows": [{"start": "10:00", "end": "09:00"}]}, "later than its start"),
        ({"windows": [ALWAYS[0] | {"tz": "Mars/Base"}]}, "time zone"),
        ({"predictor_id": "a guess"}, "predictor_id"),
        ({"target": {"mode": "list", "tenant_ids": ["nobody"]}}, "nobody"),
    ],
)
def test_a_strategy_out_of_bounds_is_refused_with_the_cause(manager, bystander, fields, cause):
    answer = create(manager, bystander, **fields)
    assert (answer.status_code, cause in answer.json()["error"]) == (400, True)


def test_an_override_keeps_one_session_warm_until_its_owner_ends_it(manager, user, provider):
    given = {"session": "release", "tenant_id": user.id, "min_prefix_tokens": 0}
    assert manager.http.post(OVERRIDES, json=given | {"until": int(time.time() * 1000) + DAY_MS}).status_code == 400
    manager.http.post(OVERRIDES, json=given).raise_for_status()
    assert (is_held(user, provider, "release"), is_held(user, provider, "other")) == (True, False)
    assert [row["session"] for row in user.get("me/keepalive/sessions")["sessions"]] == ["release"]
    user.http.delete(f"{OVERRIDES}/release").raise_for_status()
    assert user.get("me/keepalive/sessions") == {"sessions": []}
    user.http.delete("/api/me/keepalive")
    assert manager.http.post(OVERRIDES, json=given).status_code == 409


def test_an_override_takes_the_short_id_that_the_pages_show(manager, user, provider):
    def override(session):
        return manager.http.post(OVERRIDES, json={"session": session, "tenant_id": user.id})

    first, second = (f"7c1d09be-{part}-4222-8333-444455556666" for part in ("1111", "9999"))
    agent_of(user, provider, first).turn("Hello.")
    user.requests(1)
    assert override("7c1d09be").json()["session"] == first

    agent_of(user, provider, second).turn("Hello again.")
    user.requests(2)
    assert override("7c1d09be").status_code == 409
    assert override(second).json()["session"] == second


def test_a_campaign_goes_from_a_suggestion_to_real_figures(service, manager, user, provider):
    today = pause_often(user, provider)
    choosing = {"tenant": user.id, "enforceable_only": True}
    suggestion = manager.get("kvcache/suggest", **choosing)
    [pick] = suggestion["cells"]
    assert (pick["hour_utc"], pick["requests"], pick["best_strategy"]) == (9, 12, "keepalive-5m-once")
    assert 0 < pick["saving_usd"] <= pick["optimal_saving_usd"] < pick["baseline_usd"]
    middle = today - 5 * DAY_MS
    holdout = manager.get("kvcache/suggest/holdout", train_until=middle, test_since=middle, **choosing)
    assert holdout["test_saving_usd"] == pytest.approx(pick["saving_usd"] / 2, rel=0.05)

    made = manager.http.post(CAMPAIGNS, json={"name": "Mornings", **choosing}).raise_for_status().json()
    assert (made["total_predicted_usd"], made["total_real_net_usd"]) == (pick["saving_usd"], 0)
    again = {"name": "Again", "source": "upload", "suggest": suggestion}
    assert manager.http.post(CAMPAIGNS, json=again).json()["cells"][0]["skip_reason"] == "held_by_campaign"

    # A pause begins at 09:58 and is pinged and credited after 10:00. One that begins at 10:05 is not the campaign's.
    ten = today + DAY_MS + 10 * HOUR_MS
    story = [(-2, "request", 0), (3, "ping", 0), (5, "request", 0.5), (9, "ping", 0), (12, "request", 7)]
    rows = zip(story, user.get("requests", session="day-2")["requests"], strict=False)
    columns = "ts = ?, kind = ?, keepalive_saved_usd = ?, cost_usd = 0.125, eventful = 1"
    changes = [(ten + minute * 60_000, kind, credit, row["id"]) for (minute, kind, credit), row in rows]
    rewrite(service, f"UPDATE dashboard_request SET {columns} WHERE id = ?", changes)
    hours = manager.get(f"keepalive/campaigns/{made['id']}/tenants/{user.id}")
    assert (hours["real_net_usd"], hours["real"]["pings"], hours["predicted_usd"]) == (0.375, 1, pick["saving_usd"])

    manager.http.delete(f"{CAMPAIGNS}/{made['id']}").raise_for_status()
    [strategy] = [
        each for each in manager.get("keepalive/strategies")["strategies"] if each["campaign_id"] == made["id"]
    ]
    assert (strategy["active"], strategy["windows"][0]["start"], strategy["windows"][0]["end"]) == (
        True,
        "09:00",
        "10:00",
    )
    assert manager.http.post(CAMPAIGNS, json=again).json()["cells"][0]["activatable"]
    for listing in ("strategy", "campaign"):
        assert "Mornings" in manager.http.get(f"/admin/strategies/{listing}/?q=Mornings").text.partition("<tbody")[2]
