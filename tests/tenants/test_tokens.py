"""Tokens that expire, and a manager's tokens for scripts."""

import time
from contextlib import closing
from datetime import timedelta

import pytest
from asgiref.sync import async_to_sync
from django.db import OperationalError
from django.utils import timezone

from proxy.caller import RequestHead
from proxy.errors import Refused
from tenants.limits import Counters
from tenants.models import Tenant, Token, digest
from tenants.pages.tokens import lifetime_field
from tenants.services import tokens
from tenants.traffic.admit import HostedAdmit
from tenants.traffic.allowance import Allowance
from tenants.traffic.directory import Directory
from tests.support.hosted import MANAGER, PASSWORD, PROVIDER_KEY

database = pytest.mark.django_db(transaction=True, databases=["default"])
DAY_MS = 86_400_000


def issue(person, **wanted):
    return person.http.post("/api/me/tokens", json=wanted).raise_for_status().json()["token"]


def holding(service, token):
    http = service.browser()
    http.headers["authorization"] = f"Bearer {token}"
    return http


@pytest.fixture(scope="module")
def script(service, manager):
    return holding(service, issue(manager, label="HR sync", scopes=["accounts"]))


def test_a_lifetime_is_chosen_through_the_api_or_a_page_and_is_listed(service, user, manager):
    issue(user, expires_in_days=3)
    user.submit("/dashboard/settings/", action="new_token", days="30")
    manager.http.post(f"/api/tenants/{user.id}/tokens", json={"expires_in_days": 5}).raise_for_status()
    listed = user.get("me")["tokens"]
    lifetimes = [each["expires_at"] and round((each["expires_at"] - each["created_at"]) / DAY_MS) for each in listed]
    assert lifetimes == [5, 30, 3, 0]
    assert (
        time.strftime("%Y-%m-%d", time.gmtime(listed[1]["expires_at"] / 1000))
        in user.http.get("/dashboard/settings/").text
    )
    for days in (0, -1, 10**9, "7"):
        assert user.http.post("/api/me/tokens", json={"expires_in_days": days}).status_code == 400

    manager.submit(f"/dashboard/tenants/{user.id}/", action="reissue", days="7")
    newest = user.get("me")["tokens"][0]
    assert round((newest["expires_at"] - newest["created_at"]) / DAY_MS) == 7


def test_an_expired_token_is_refused_with_what_to_do_and_agents_do_not_retry(service, user, manager):
    token, scripts = issue(user, expires_in_days=1), issue(manager, expires_in_days=1, scopes=["accounts"])
    for each in (token, scripts):
        service.sql("update tenants_token set expires_at = '2020-02-03 04:05:00' where digest = ?", digest(each))
    asked, http = service.ask({"x-context-guru-token": token, "x-api-key": PROVIDER_KEY}), holding(service, token)
    assert asked.headers["x-should-retry"] == "false"
    for answer in (asked, http.get("/api/stats"), http.post("/api/me/cache/ping", json={})):
        assert answer.status_code == 401
        assert "expired on 2020-02-03 at 04:05 UTC. Run `context-guru login`" in answer.text
    assert "UTC. Make a new one" in holding(service, scripts).get("/api/accounts").json()["error"]
    assert ">expired<" in user.http.get("/dashboard/settings/").text
    assert user.ask().status_code == 200


@database
def test_a_token_in_memory_ends_on_time_with_its_pings_while_the_database_is_down(monkeypatch):
    owner = Tenant.objects.create_account("ada@example.com", password_hash="")
    ending, lasting = tokens.issue(owner, owner, days=1), tokens.issue(owner, owner)

    def down(*_):
        raise OperationalError

    with closing(Directory(lambda tenant: True)) as directory:
        admit = HostedAdmit(directory, Allowance(Counters(), rpm=0, concurrent=0))

        @async_to_sync
        async def choices_for(token):
            head = RequestHead(
                provider="anthropic", headers={"x-context-guru-token": token}, address="", forwarded=False
            )
            async with admit(head) as (choices, _):
                return choices

        held = [choices_for(ending), choices_for(lasting)]
        assert [each.may_ping() for each in held] == [True, True]
        later = timezone.now() + timedelta(days=1)
        monkeypatch.setattr(Directory, "_load", down)
        monkeypatch.setattr(timezone, "now", lambda: later)
        with pytest.raises(Refused, match="expired on"):
            choices_for(ending)
        assert [each.may_ping() for each in (*held, choices_for(lasting))] == [False, True, True]


@database
def test_the_longest_lifetime_is_the_default_and_the_limit_of_new_tokens(settings):
    owner = Tenant.objects.create_account("ada@example.com", password_hash="")
    tokens.issue(owner, owner, "older")
    settings.HOSTED = settings.HOSTED.model_copy(update={"token_max_days": 60})
    tokens.issue(owner, owner, "newer")
    with pytest.raises(Refused, match="60 at most"):
        tokens.issue(owner, owner, days=61)
    newer, older = Token.objects.all()
    assert (round((newer.expires_at - newer.created_at) / timedelta(1)), older.expires_at) == (60, None)
    assert [text for _, text in lifetime_field().choices] == ["In 60 days", "In 7 days", "In 30 days"]


def test_a_script_makes_an_account_once_and_its_owner_gets_in_by_mail(service, manager, script):
    wanted = {"email": "Grace@example.com", "label": "Grace", "team": "Compilers", "role": "lead"}
    first, again = script.post("/api/accounts", json=wanted), script.post("/api/accounts", json=wanted)
    assert (first.status_code, again.status_code, again.json()) == (201, 200, first.json())
    account = first.json()["account"]
    assert (account["email"], account["team"], account["role"]) == ("grace@example.com", "Compilers", "lead")
    assert account in script.get("/api/accounts").json()["accounts"]

    browser, email = service.browser(), account["email"]
    browser.post("/api/password-reset", json={"email": email})
    reset = {"email": email, "code": service.code_for(email, "choose"), "new_password": PASSWORD}
    browser.post("/api/password-reset/verify", json=reset).raise_for_status()
    trail = service.sign_in(email).get("/api/me/audit").json()["audit"]
    via = f"HR sync ({script.headers['authorization'][15:23]})"
    by_script = {(each["field"], each["actor_email"]) for each in trail if each["via"] == via}
    assert by_script == {("account", MANAGER), ("team", MANAGER)}


def test_a_script_disables_and_enables_and_creating_again_lets_no_leaver_in(script, user):
    script.patch(f"/api/accounts/{user.email}", json={"disabled": True, "disabled_reason": "left"}).raise_for_status()
    assert script.post("/api/accounts", json={"email": user.email}).json()["account"]["disabled"]
    assert user.ask().status_code == 403
    script.patch(f"/api/accounts/{user.id}", json={"disabled": False}).raise_for_status()
    assert user.ask().status_code == 200
    assert script.patch("/api/accounts/nobody@example.com", json={}).status_code == 404


def test_a_script_cannot_reach_beyond_its_scope(service, manager, script, bystander):
    refused = [
        script.post("/api/accounts", json={"email": "boss@example.com", "role": "manager"}),
        script.patch(f"/api/accounts/{bystander.id}", json={"role": "manager"}),
        script.patch(f"/api/accounts/{bystander.id}", json={"config_yaml": "preset: safe"}),
        script.patch(f"/api/accounts/{manager.id}", json={"disabled": True}),
        script.patch(f"/api/accounts/{manager.email}", json={"role": "user"}),
        holding(service, issue(manager, scopes=["report"])).get("/api/accounts"),
        holding(service, manager.token).get("/api/accounts"),
        bystander.http.post("/api/me/tokens", json={"scopes": ["accounts"]}),
        bystander.submit("/dashboard/setup/", action="script_token", label="mine", scopes="accounts"),
        manager.http.post(f"/api/tenants/{bystander.id}/tokens", json={"scopes": ["accounts"]}),
    ]
    assert [each.status_code for each in refused] == [400, 400, 400, *[403] * 7]
    assert refused[0].json()["error"].startswith("bad role: ")
    assert "cookie, and no token" in script.get("/api/budgets").json()["error"]


@pytest.mark.parametrize(
    ("leaving", "back"), [({"role": "lead"}, {"role": "manager"}), ({"disabled": True}, {"disabled": False})]
)
def test_a_scripts_token_ends_for_good_with_its_owners_role(service, manager, user, leaving, back):
    address = f"/api/tenants/{user.id}"
    manager.http.patch(address, json={"role": "manager"}).raise_for_status()
    theirs = holding(service, issue(user, scopes=["accounts"]))
    statuses = [theirs.get("/api/accounts").status_code]
    for change in (leaving, back, {"role": "user"}):
        manager.http.patch(address, json=change).raise_for_status()
        statuses.append(theirs.get("/api/accounts").status_code)
    assert statuses == [200, 401, 401, 401]
    assert user.ask().status_code == 200
