import httpx
import pytest

from tests.support.agent import Agent, bash, long_log
from tests.support.hosted import PROVIDER_KEY, QUESTION
from tests.support.product import wait_until


def agent_of(person, provider, **settings):
    return Agent(provider, person.service.url, headers={"x-context-guru-token": person.token}, **settings)


def is_shortened(person, provider):
    """Only `economy` cuts a long log."""
    agent, log = agent_of(person, provider), long_log(600)
    agent.turn(bash("make"))
    call = agent.answer(log)
    return len(agent.turn("Done.").results[call]) < len(log) / 2


def configure(manager, person, **changes):
    return manager.http.patch(f"/api/tenants/{person.id}", json=changes)


@pytest.mark.parametrize("place", ["x-context-guru-token", "authorization", "x-goog-api-key"])
def test_the_callers_key_goes_upstream_and_the_token_does_not(service, bystander, provider, place):
    value = f"Bearer {bystander.token}" if place == "authorization" else bystander.token
    service.ask({place: value, "x-api-key": PROVIDER_KEY}).raise_for_status()
    assert provider.last.headers["x-api-key"] == PROVIDER_KEY
    assert bystander.token not in str(provider.last.headers)


def test_traffic_needs_both_a_token_and_a_provider_key(service, bystander, provider):
    refusals = [
        service.ask({"x-api-key": PROVIDER_KEY}),
        service.ask(bystander.headers | {"x-context-guru-token": "cg_live_" + "a" * 26}),
        bystander.http.post("/anthropic/v1/messages", json=QUESTION, headers={"x-api-key": PROVIDER_KEY}),
        service.ask({"x-api-key": bystander.token}),
    ]
    assert [(each.status_code, each.json()["error"]["type"]) for each in refusals] == [
        *[(401, "auth")] * 3,
        (401, "no_provider_key"),
    ]
    assert provider.requests == []


def test_a_bound_key_stands_for_one_account_until_it_is_unbound(service, user, bystander):
    key = {"x-api-key": "sk-ant-an-agent-that-adds-no-header"}
    assert user.http.post("/api/me/agent-key", headers={"x-api-key": "short"}).status_code == 400
    assert user.http.post("/api/me/agent-key", headers=key).json()["tenant"]["agent_keys"] == 1
    assert bystander.http.post("/api/me/agent-key", headers=key).status_code == 403
    service.ask(key).raise_for_status()
    assert user.requests(1)[0]["tenant_id"] == user.id
    user.http.delete("/api/me/agent-key").raise_for_status()
    assert service.ask(key).status_code == 401


def test_disabling_and_revoking_hold_from_the_very_next_request(service, manager, user):
    user.ask().raise_for_status()
    configure(manager, user, disabled=True, disabled_reason="Left the company").raise_for_status()
    assert (user.ask().status_code, user.ask().json()["error"]["disabled_reason"]) == (403, "Left the company")
    assert user.http.get("/api/me").status_code == 401
    with pytest.raises(httpx.HTTPStatusError) as refusal:
        service.sign_in(user.email)
    assert refusal.value.response.json()["disabled_reason"] == "Left the company"
    configure(manager, user, disabled=False).raise_for_status()
    user.ask().raise_for_status()
    assert user.http.get("/api/me").status_code == 401
    service.sign_in(user.email).delete(f"/api/me/tokens/{user.token[8:16]}").raise_for_status()
    assert user.ask().status_code == 401


def test_an_account_follows_the_default_wherever_its_own_document_is_silent(manager, user, provider):
    assert not is_shortened(user, provider)
    configure(manager, user, config={"cache": {"strategy": "1-hour-head"}}).raise_for_status()
    try:
        manager.http.put("/api/default-config", json={"config_yaml": "preset: economy"}).raise_for_status()
        assert is_shortened(user, provider)
        own = configure(manager, user, config_yaml="preset: off\ncache: {strategy: 1-hour-head}").json()["tenant"]
        assert (own["preset"], own["cache_strategy"], own["config_inherited"]) == ("off", "1-hour-head", False)
        assert not is_shortened(user, provider)
    finally:
        manager.http.put("/api/default-config", json={"config_yaml": ""}).raise_for_status()
    assert "conservative" in user.get("options")["default_config"]
    assert "strategy: adaptive" in user.get("options")["default_config"]


@pytest.mark.parametrize(
    ("document", "key"),
    [
        ("preset: nonsense", "preset"),
        ("colour: red", "colour"),
        ("components: {collapse: {max_tokens: many}}", "components.collapse.max_tokens"),
        ("cache: {keepalive_terminal_tools: [Stop]}", "cache.keepalive_terminal_tools"),
        ("store: {stash_max_bytes: 1}", "store.stash_max_bytes"),
        ("- a list", "config_yaml"),
        ("a: [", "line 1"),
    ],
)
def test_a_document_that_cannot_be_used_is_refused_by_key(manager, bystander, document, key):
    answer = configure(manager, bystander, config_yaml=document, label="not saved")
    assert (answer.status_code, key in answer.json()["error"]) == (400, True)
    assert bystander.get("me")["tenant"]["label"] == ""


def test_a_marker_is_redeemed_only_by_its_own_account(service, manager, user, bystander, provider):
    configure(manager, user, config_yaml="preset: economy").raise_for_status()
    agent = agent_of(user, provider)
    agent.extra_headers["x-context-guru-session"] = "shared-name"
    agent.turn(bash("make"))
    call = agent.answer(long_log(600))
    marker = agent.turn("Done.").results[call].partition("<<cg:")[2].partition(">>")[0]

    def expand(person):
        asked = {"id": marker, "session": "shared-name"}
        return service.http.get("/expand", params=asked, headers={"x-context-guru-token": person.token}).status_code

    assert (expand(user), expand(bystander)) == (200, 404)
    manager.http.post(f"/api/tenants/{user.id}/purge", json={"confirm": user.id}).raise_for_status()
    assert expand(user) == 404


def test_an_opt_out_of_recording_beats_the_operator_and_the_managers(manager, user, provider):
    configure(manager, user, config_yaml="preset: economy").raise_for_status()
    user.http.put("/api/me", json={"capture_content": False}).raise_for_status()
    assert configure(manager, user, capture_content=True).status_code == 403
    assert is_shortened(user, provider)
    detail = user.get(f"requests/{user.requests(2)[0]['id']}")
    assert (detail["capture_blocked_by"], detail["request"]["content"]) == ("tenant", [])


def test_an_opt_out_of_keepalive_drops_the_hold_and_beats_the_managers(service, manager, user, provider):
    cache = {"strategy": "auto", "keepalive_min_prefix_tokens": 0, "keepalive_tool_wait_min_prefix_tokens": 0}
    configure(manager, user, config={"cache": cache}).raise_for_status()
    agent = agent_of(user, provider)
    agent.turn()
    wait_until(user.has_a_hold)
    assert user.http.delete("/api/me/keepalive").json()["tenant"]["cache_strategy"] == "none"
    wait_until(lambda: not user.has_a_hold())
    assert configure(manager, user, keepalive_opt_out=False).status_code == 403
    assert configure(manager, user, keepalive_subscription=True).status_code == 403
    agent.answer("ok")
    agent.turn()
    user.http.post("/api/me/cache/ping", json={"session": user.requests(2)[0]["session_id"]})
    assert (user.has_a_hold(), provider.pings) == (False, [])


def test_the_months_spend_is_the_providers_bill(user, provider):
    agent = agent_of(user, provider)
    agent.turn()
    agent.answer("ok")
    agent.turn()
    month = wait_until(lambda: (tenant := user.get("me")["tenant"])["requests"] == 2 and tenant)
    assert month["spent_usd"] == pytest.approx(provider.bill)


def test_the_servers_counters_are_for_its_own_machine(service):
    for path in ("/stats", "/metrics"):
        assert (service.http.get(path).status_code, service.browser().get(path).status_code) == (200, 403)
