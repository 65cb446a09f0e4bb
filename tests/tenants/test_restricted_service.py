"""A service with invitations, a server key and limits, and what it does when a part of it is down."""

import shutil
from contextlib import contextmanager

import pytest

from tests.support.agent import Agent
from tests.support.hosted import MANAGER, PASSWORD, Hosted
from tests.support.product import wait_until
from tests.support.provider import Pause

SERVER_KEY, INVITATION = "the-operators-own-key", "come on in"


@pytest.fixture(scope="module")
def service(provider_server):
    upstreams = f"""upstreams:
    - {{name: own, dialect: anthropic, base_url: '{provider_server.url}'}}
    - {{name: shared, dialect: anthropic, base_url: '{provider_server.url}', key_env: SHARED}}"""
    flags = "--register-domains=example.com", "--tenant-rpm=4", "--tenant-concurrent=1", "--control-db=db/accounts.db"
    env = {
        "SHARED": SERVER_KEY,
        "CG_REGISTER": "invite",
        "CG_REGISTER_CODE": INVITATION,
        "CG_DEFAULT_ANTHROPIC_UPSTREAM": "shared",
        "METRICS_TOKEN": "for prometheus",
    }
    hosted = Hosted(*flags, upstreams=upstreams, env=env, cheap_passwords=True)
    (hosted.home / "db").mkdir()
    with hosted:
        yield hosted


@pytest.fixture
def user(service, provider):
    return service.register(code=INVITATION)


@contextmanager
def taken_away(path):
    path.rename(away := path.with_name("away"))
    try:
        yield
    finally:
        shutil.rmtree(path, ignore_errors=True)
        away.rename(path)


@pytest.mark.parametrize(
    ("email", "code", "status"),
    [
        ("a@example.com", "", 403),
        ("b@notexample.com", INVITATION, 403),
        ("c@example.com.example.net", INVITATION, 403),
        ('"d@example.net"@example.com', INVITATION, 400),
        ("e@team.example.com", INVITATION, 201),
    ],
)
def test_registration_needs_the_invitation_and_a_listed_domain(service, email, code, status):
    answer = service.browser().post("/api/register", json={"email": email, "password": PASSWORD, "code": code})
    assert answer.status_code == status


def test_the_server_key_goes_only_to_its_own_upstream(service, user, provider):
    service.ask({"authorization": f"Bearer {user.token}"}).raise_for_status()
    assert (provider.last.headers["x-api-key"], "authorization" in provider.last.headers) == (SERVER_KEY, False)
    assert "ANTHROPIC_AUTH_TOKEN" in user.http.get("/dashboard/setup/").text
    user.http.put("/api/me", json={"up_anthropic": "own"}).raise_for_status()
    user.ask().raise_for_status()
    assert SERVER_KEY not in str(provider.last.headers)
    assert provider.url not in str(user.get("options"))
    refused = service.http.post("/openai/v1/responses", json={}, headers=user.headers)
    assert (refused.status_code, "no openai upstream" in refused.text) == (403, True)


def test_each_account_has_its_own_rate_and_concurrency(service, user, provider):
    other = service.register(code=INVITATION)
    provider.override(pause := Pause())
    with Agent(provider, service.url, headers=user.headers).open() as under_way:
        assert (user.ask().json()["error"]["type"], other.ask().status_code) == ("concurrency", 200)
        pause.resume()
        under_way.read()
    assert [user.ask().status_code for _ in range(3)] == [200] * 3
    refused = user.ask()
    assert (refused.status_code, refused.json()["error"]["type"]) == (429, "rate_limit")
    assert 0 < int(refused.headers["retry-after"]) <= 60
    assert other.ask().status_code == 200


def test_the_last_manager_stays(service):
    manager = service.register(MANAGER, code=INVITATION)
    for change in ({"role": "user"}, {"disabled": True}):
        assert manager.http.put("/api/me", json=change).status_code == 400
    assert [each["field"] for each in manager.get("me/audit")["audit"]] == ["token_issued", "account"]


def test_metrics_open_to_their_token(service):
    for path, token, status in (
        ("/metrics", "for prometheus", 200),
        ("/metrics", "no", 403),
        ("/stats", "for prometheus", 403),
    ):
        assert service.browser().get(path, headers={"authorization": f"Bearer {token}"}).status_code == status


def test_with_the_database_down_a_recent_token_works_and_an_unknown_one_is_refused(service, user):
    unseen = user.http.post("/api/me/tokens").json()["token"]
    user.ask().raise_for_status()
    user.requests(1)
    with taken_away(service.home / "db"):
        wait_until(lambda: "database" in user.get("whoami")["degraded"])
        assert user.ask().status_code == 200
        refused = service.ask({"x-api-key": unseen})
        assert (refused.status_code, "retry-after" in refused.headers) == (503, True)
        page = user.http.get("/dashboard/")
        assert (page.status_code, "database is not answering" in page.text) == (503, True)
        assert user.http.get("/api/stats").status_code == 503
    wait_until(lambda: not user.get("whoami")["degraded"])
    assert service.ask({"x-api-key": unseen}).status_code == 200
    wait_until(lambda: user.get("me")["tenant"]["requests"] == 3)


def test_with_mail_down_traffic_flows_and_the_page_says_so(service, user):
    with taken_away(sink := service.home / "mail.txt"):
        sink.mkdir()
        refused = service.browser().post("/api/login", json={"email": user.email, "password": PASSWORD})
        assert (refused.status_code, user.ask().status_code) == (503, 200)
        assert list(user.get("whoami")["degraded"]) == ["mail"]
        assert "Mail cannot be sent" in service.http.get("/dashboard/sign-in/").text
    service.sign_in(user.email)
    assert user.get("whoami")["degraded"] == {}
