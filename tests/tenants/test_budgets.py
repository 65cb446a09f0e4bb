"""Budgets on a running service. What takes time or a fault is in test_budget_watch.py."""

import anthropic
import openai
import pytest

from contextguru.agent_setup.checks import Examination
from contextguru.agent_setup.client import ProxyClient
from proxy.routes.registry import ROUTES
from tests.support.agent import Agent, bash
from tests.support.hosted import MANAGER, PROVIDER_KEY, QUESTION, Hosted
from tests.support.product import wait_until
from tests.support.provider import write_prices

CHAT = {"model": "gpt-5", "messages": QUESTION["messages"]}


@pytest.fixture(scope="module")
def service(provider_server, tmp_path_factory):
    lines = "".join(f"- {{name: {each}, dialect: {each}, base_url: '{provider_server.url}'}}\n" for each in ROUTES)
    env = {"MODEL_PRICES": write_prices(tmp_path_factory.mktemp("prices"))}
    upstreams = f"upstreams:\n{lines}"
    with Hosted(upstream=provider_server.url, upstreams=upstreams, env=env, cheap_passwords=True) as hosted:
        yield hosted


@pytest.fixture(scope="module")
def manager(service):
    return service.register(MANAGER)


def spend(person, requests=1):
    """Returns the month's spend, as the Overview has it."""
    person.ask(QUESTION | {"messages": [{"role": "user", "content": "word " * 500}]}).raise_for_status()
    person.requests(requests)
    return person.get("stats", tenant="me")["spent_usd"]


def set_budget(manager, person, limit_usd, **terms):
    return manager.http.put(f"/api/budgets/accounts/{person.id}", json={"limit_usd": limit_usd, **terms})


def budget_mails(service):
    """Each one's recipients and subject."""
    mails = [
        mail.split("\n") for mail in (service.home / "mail.txt").read_text().split("To: ") if " budget of " in mail
    ]
    return [(set(to.split(", ")), subject.partition(" budget of ")[2]) for to, subject, *_ in mails]


@pytest.fixture(scope="module")
def stopped(service, manager, provider_server):
    person = service.register()
    set_budget(manager, person, spend(person), hard=True).raise_for_status()
    return person


def test_a_budget_reports_what_the_overview_says_and_refuses_nothing(service, manager, user):
    spent = spend(user)
    assert set_budget(manager, user, spent / 0.8).json()["spent_usd"] == spent
    assert "budget of your account is 80% used" in user.http.get("/dashboard/").text
    wait_until(lambda: ({user.email}, f"{user.email} is 80% used") in budget_mails(service))

    spent = spend(user, 2)
    wait_until(lambda: ({user.email}, f"{user.email} is used up") in budget_mails(service))
    assert user.ask().is_success
    assert f"budget of {user.email} is used up" in manager.http.get("/admin/").text
    user.requests(3)
    figure = f'{{id="{user.id}",kind="account",label=""}}'
    series = f"cg_budget_spent_usd{figure} {user.get('stats')['spent_usd']}\n", f"cg_budget_hard{figure} 0.0\n"
    wait_until(lambda: all(each in service.http.get("/metrics").text for each in series))


def test_a_teams_hard_limit_stops_every_member_until_it_is_raised(service, manager, user):
    lead, outsider = service.register(), service.register()
    for person, role in ((user, "user"), (lead, "lead")):
        manager.http.patch(f"/api/tenants/{person.id}", json={"team": "R&D / web", "role": role}).raise_for_status()
    url, spent = "/api/budgets/teams/r&d / web", spend(user)
    manager.http.put(url, json={"limit_usd": 1.5 * spent, "hard": True}).raise_for_status()
    spend(lead)
    wait_until(lambda: user.ask().status_code == 402)
    assert (lead.ask().status_code, outsider.ask().status_code) == (402, 200)
    wait_until(lambda: ({lead.email, MANAGER}, "team R&D / web is used up") in budget_mails(service))

    [own], [leads] = (person.get("me/budgets")["budgets"] for person in (user, lead))
    assert (own["refusing"], own["spent_usd"], leads["spent_usd"] >= 2 * spent) == (True, None, True)
    assert "team R&amp;D / web is used up. Requests are refused" in user.http.get("/dashboard/setup/").text
    assert lead.http.put(url, json={"limit_usd": 100}).status_code == 403

    manager.http.put(url, json={"limit_usd": 100, "hard": True}).raise_for_status()
    assert user.ask().is_success


@pytest.mark.parametrize(
    ("path", "shape"),
    [
        ("/anthropic/v1/messages", lambda body: body["error"]["type"] == "billing_error" and body["error"]["message"]),
        ("/anthropic/v1/messages/batches", lambda body: body["error"]["message"]),
        ("/foundry/v1/messages", lambda body: body["type"] == "error" and body["error"]["message"]),
        ("/mantle/v1/messages", lambda body: body["error"]["message"]),
        (
            "/bedrock/model/claude/invoke",
            lambda body: body["__type"] == "ServiceQuotaExceededException" and body["message"],
        ),
        (
            "/vertex/v1/projects/p/locations/l/publishers/anthropic/models/claude:streamRawPredict",
            lambda body: body["error"]["code"] == 402 and body["error"]["message"],
        ),
        ("/openai/v1/responses", lambda body: body["error"]["code"] == "budget_exceeded" and body["error"]["message"]),
        ("/azure/openai/deployments/coder/chat/completions", lambda body: body["error"]["message"]),
    ],
)
def test_the_refusal_has_each_providers_shape(service, stopped, provider, path, shape):
    answer = service.http.post(path, json=QUESTION, headers=stopped.headers)
    status = 400 if "openai" in path else 402
    assert (answer.status_code, answer.headers["x-should-retry"], provider.requests) == (status, "false", [])
    assert "budget of your account is used up" in shape(answer.json())


def test_the_sdks_do_not_retry_a_refusal_even_of_a_large_request(service, stopped):
    sent, long = [], [{"role": "user", "content": "word " * 2_000_000}]

    def client(sdk, path):
        http = sdk.DefaultHttpxClient(trust_env=False, event_hooks={"request": [sent.append]})
        headers = {"x-context-guru-token": stopped.token, "connection": "close"}
        return sdk.Client(base_url=service.url + path, api_key=PROVIDER_KEY, default_headers=headers, http_client=http)

    with client(anthropic, "/anthropic") as sdk, pytest.raises(anthropic.APIStatusError, match="used up"):
        sdk.messages.create(model="claude-opus-5-5", max_tokens=5, messages=long)
    with client(openai, "/openai/v1") as sdk, pytest.raises(openai.BadRequestError, match="used up"):
        sdk.chat.completions.create(**CHAT)
    assert len(sent) == 2


def test_doctor_names_a_hard_budget_that_is_used_up_or_nearly(service, manager, user, tmp_path, monkeypatch):
    monkeypatch.setattr("os.environ", {"HOME": str(tmp_path)})
    monkeypatch.chdir(tmp_path)
    spent, examined = spend(user), Examination(ProxyClient(service.url, user.token), tmp_path)
    for used, hard, levels in ((0.5, True, []), (0.9, True, ["warning"]), (1, False, []), (1, True, ["problem"])):
        set_budget(manager, user, spent / used, hard=hard).raise_for_status()
        assert [each.level for each in examined.findings(ask_upstreams=False) if each.check == "budget"] == levels


def test_what_is_free_goes_on(service, stopped, provider):
    counted = service.http.post("/anthropic/v1/messages/count_tokens", json=QUESTION, headers=stopped.headers)
    service.http.get("/anthropic/v1/models", headers=stopped.headers)
    assert (counted.status_code, len(provider.requests)) == (200, 2)


def test_a_hard_limit_stops_the_pings_of_a_thread_that_is_held(service, manager, user, provider):
    cache = {"strategy": "auto", "keepalive_tool_wait_min_prefix_tokens": 0, "keepalive_idle_seconds": 1}
    manager.http.patch(f"/api/tenants/{user.id}", json={"config": {"cache": cache}}).raise_for_status()
    Agent(provider, service.url, headers=user.headers).turn(bash("make"))
    wait_until(lambda: user.get("stats")["keepalive_pings"])
    budget = set_budget(manager, user, 0.0001, hard=True).json()
    assert budget["spent_usd"] > user.get("stats")["cost_usd"]
    wait_until(lambda: not service.get("/stats")["keepalive"]["live_sessions"])
    assert len(provider.pings) < 8


@pytest.mark.parametrize("amount", ["-5", "0", "NaN", "1e999", "1e12", '"1,000"', "true", "null"])
def test_a_bad_amount_is_refused_with_the_rule(manager, stopped, amount):
    path, as_json = f"/api/budgets/accounts/{stopped.id}", {"content-type": "application/json"}
    answer = manager.http.put(path, content=f'{{"limit_usd": {amount}}}', headers=as_json)
    page = manager.submit(
        "/dashboard/budgets/", action="set", holder=f"account:{stopped.id}", limit_usd=amount.strip('"')
    )
    for each in (answer, page):
        assert (each.status_code, "such as 1000 or 49.50" in each.text) == (400, True)
    assert stopped.get("me/budgets")["budgets"][0]["refusing"]


def test_the_admin_site_sets_and_removes_a_budget_and_both_are_audited(manager, user):
    manager.submit("/admin/budgets/budget/add/", holder=f"account:{user.id}", limit_usd="49.50", hard="on")
    assert "$49.50" in manager.http.get("/admin/budgets/budget/").text
    chosen = {"action": "remove", "select_across": "1", "_selected_action": "1", "confirmed": "1", "index": "0"}
    manager.submit(f"/admin/budgets/budget/?q={user.email}", **chosen)
    entries = [(each["before"], each["after"]) for each in user.get("me/audit")["audit"] if each["field"] == "budget"]
    assert entries == [("$49.50 a month, hard", ""), ("", "$49.50 a month, hard")]
