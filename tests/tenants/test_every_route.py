"""Walks every route that the service has, so that one added later is held to the same rules."""

import json
import re

import pytest

from bench.simulator.replies import Call
from tenants.models import digest
from tests.support.agent import Agent, bash, long_log, prose
from tests.support.hosted import MANAGER, PROVIDER_KEY, QUESTION, Hosted
from tests.support.product import wait_until
from tests.support.provider import write_prices
from tests.support.stand_in_issuer import StandInIssuer

LIST_ROUTES = """
import json
from unittest.mock import Mock
from django.contrib.admindocs.views import simplify_regex
from django.urls import get_resolver
from contextguru.asgi import _http_routes
from dashboard.api.root import api

def walk(patterns, start="/"):
    for each in patterns:
        path = start + simplify_regex(str(each.pattern))[1:]
        yield from walk(each.url_patterns, path) if hasattr(each, "url_patterns") else [path]

scopes = {
    f"{method} /api{path}": getattr(operation.auth_callbacks[0], "value", "undeclared")
    for router in api._get_bound_routers()
    for path, view in router.path_operations.items()
    for operation in view.operations
    for method in operation.methods
}
paths = [*walk(get_resolver().url_patterns), *map(simplify_regex, _http_routes(Mock()))]
others = [path.replace(chr(92), "") for path in paths if not path.startswith("/api/") or path == "/api/events"]
print(json.dumps({f"{method} {path}": "" for path in others for method in ("GET", "POST")} | scopes))
"""
PUBLIC = re.compile(
    r"\w+ /(healthz|readyz|favicon.ico|admin/login/|dashboard/(sign-in|sign-out|register|verify|reset|reset/verify)/"
    r"|dashboard/sign-on/(callback/)?"
    r"|api/(whoami|register|login|verify|logout|password-reset|password-reset/verify|device/.+))"
)
FOR_TOKENS = re.compile(
    r"\w+ /(anthropic.*|openai.*|compact|expand|api/(whoami|stats|sessions|breakdown|cachestate|me/limits|me/cache/ping"
    r"|(spend|tools|adapt)(/.+)?))|GET /api/(toolfilter|compact-window|me/budgets)"
)
FOR_MANAGERS = re.compile(
    r"\w+ /(admin/|dashboard/tenants/|dashboard/setup/.|api/(tenants|accounts|config|default-config|benchmarks)).*"
)
SIGNING_OUT = re.compile(r"POST .*(logout|sign-out)/?")
PRIVATE_TEXT = "private-words-of-the-owner"
WRITTEN = PRIVATE_TEXT, "private-tool", "private-project", "private-run", "private-rule"
"""All that the owner wrote or named."""
TEAM = "Builders"


@pytest.fixture(scope="module")
def service(provider_server, tmp_path_factory):
    """With sign-on beside passwords, since some routes exist only then."""
    env = {"MODEL_PRICES": write_prices(tmp_path_factory.mktemp("prices"))}
    with StandInIssuer() as issuer:
        env |= issuer.env
        with Hosted("--dashboard-content", upstream=provider_server.url, env=env, cheap_passwords=True) as hosted:
            yield hosted


@pytest.fixture(scope="module")
def manager(service):
    return service.register(MANAGER)


@pytest.fixture(scope="module")
def routes(service):
    listed = service.run("context-guru", "shell", "--no-imports", "--command", LIST_ROUTES)
    assert listed.returncode == 0, listed.stderr
    return json.loads(listed.stdout)


@pytest.fixture(scope="module")
def owner(service, manager, provider_server):
    """An account with something of everything."""
    provider_server.reset()
    person = service.register(label="private-name")
    changes = {"config_yaml": "preset: economy", "team": TEAM}
    manager.http.patch(f"/api/tenants/{person.id}", json=changes).raise_for_status()
    headers = person.headers | {"x-context-guru-session": "one", "x-context-guru-run": "private-run"}
    system = f"Working directory: /src/private-project\nprivate-rule {prose(1500)}"
    agent = Agent(provider_server, service.url, headers=headers, system=system, tools=("Bash", "private-tool"))
    agent.turn(bash("make"))
    agent.answer(f"{PRIVATE_TEXT}\n{long_log(600)}")
    agent.turn(Call("private-tool", {}))
    person.request_id = person.requests(2)[0]["id"]
    wait_until(lambda: person.get("me")["tenant"]["requests"] == 2)
    return person


def register_as(manager, **standing):
    person = manager.service.register()
    manager.http.patch(f"/api/tenants/{person.id}", json=standing).raise_for_status()
    return person


@pytest.fixture(scope="module")
def lead(manager):
    return register_as(manager, team=TEAM, role="lead")


def first_events(answer):
    """What a feed replays, which it sends in one piece."""
    return next(answer.iter_text())


def walk(routes, owner, http, query=None, **headers):
    """Asks each route for the owner's things, and gives its status, where it leads and its text."""

    def fill(path):
        def value(found):
            if "request" in path or "int:" in found[0]:
                return str(owner.request_id)
            names = {"session": "one", "prefix": "a" * 8, "app_label": "tenants", "rest": "/v1/models"}
            return next((given for name, given in names.items() if name in found[0]), owner.id)

        return re.sub(r"<[^>]+>|\{[^}]+\}", value, path)

    http.get("/dashboard/register/")
    answers, query = {}, query or {"tenant": owner.id, "session": "one", "id": "a" * 12}
    for route in routes:
        method, path = route.split(" ")
        if SIGNING_OUT.fullmatch(route):
            continue
        sent = headers | {"x-csrftoken": http.cookies["csrftoken"], "last-event-id": "0"}
        asked = {
            "params": query if path.startswith(("/api/", "/expand")) else None,
            "json": None if method == "GET" else {},
        }
        with http.stream(method, fill(path), headers=sent, **asked) as answer:
            endless = answer.headers.get("content-type", "").startswith("text/event-stream")
            answers[route] = (
                answer.status_code,
                answer.headers.get("location", ""),
                first_events(answer) if endless else answer.read().decode(),
            )
    assert {route: status for route, (status, _, _) in answers.items() if status >= 500} == {}
    secrets = owner.token, digest(owner.token), PROVIDER_KEY, "argon2", owner.http.cookies["cg_dash"]
    assert showing(answers, *secrets) == set()
    return answers


def showing(answers, *texts):
    return {route for route, (_, _, text) in answers.items() if any(each in text for each in texts)}


def let_in(answers):
    """A redirect shows nothing, and where it leads is walked too."""
    return {route for route, (status, to, _) in answers.items() if status not in (401, 403, 405) and not to}


def test_every_kind_of_route_is_found_and_every_api_route_declares_its_scope(routes):
    assert {"GET /api/stats", "PATCH /api/tenants/{id}", "GET /api/events", "POST /compact", "GET /admin/"} <= set(
        routes
    )
    assert {"GET /dashboard/sign-on/", "GET /dashboard/sign-on/callback/"} <= set(routes)
    assert [route for route, scope in routes.items() if scope == "undeclared"] == []


def test_nobody_gets_past_the_public_routes(routes, service, owner):
    answers = walk(routes, owner, service.browser())
    assert {route for route in let_in(answers) if not PUBLIC.fullmatch(route)} == set()
    assert showing(answers, "private-", owner.email) == set()


def test_a_token_reads_its_own_figures_and_no_text(routes, service, owner):
    answers = walk(routes, owner, service.browser(), **{"x-context-guru-token": owner.token})
    assert {route for route in let_in(answers) if not (PUBLIC.fullmatch(route) or FOR_TOKENS.fullmatch(route))} == set()
    assert json.loads(answers["GET /api/stats"][2])["requests"] == 2
    assert showing(answers, PRIVATE_TEXT, owner.email) == set()


@pytest.mark.parametrize(
    ("scope", "opened"),
    [
        ("accounts", {"GET /api/accounts", "POST /api/accounts", "PATCH /api/accounts/{id}"}),
        ("report", {"GET /api/report"}),
    ],
)
def test_a_scripts_token_opens_its_scope_and_nothing_else(routes, service, owner, manager, scope, opened):
    token = manager.http.post("/api/me/tokens", json={"scopes": [scope]}).json()["token"]
    answers = walk(routes, owner, service.browser(), **{"x-context-guru-token": token, "x-api-key": PROVIDER_KEY})
    assert {route for route in let_in(answers) if not PUBLIC.fullmatch(route)} == opened
    assert showing(answers, *set(WRITTEN) - {"private-project"}) == set()
    assert showing(answers, "private-project") == opened & {"GET /api/report"}
    assert set() < showing(answers, owner.email) <= opened
    assert bool(showing(answers, "spent_usd")) == (scope == "report")


def test_another_user_sees_and_changes_nothing_of_the_owners(routes, service, owner):
    before = owner.get("me/audit")
    answers = walk(routes, owner, service.register().http)
    assert showing(answers, "private-", owner.email) == set()
    assert json.loads(answers["GET /api/stats"][2])["requests"] == 0
    assert owner.get("me/audit") == before


def test_a_user_sees_their_own_and_nothing_that_is_for_managers(routes, owner):
    answers = walk(routes, owner, owner.http)
    assert len(showing(answers, PRIVATE_TEXT)) >= 2
    assert {route for route in let_in(answers) if routes[route] == "manager" or FOR_MANAGERS.fullmatch(route)} == set()


def test_a_manager_reads_everything_but_secrets(routes, owner, manager):
    answers = walk(routes, owner, manager.http)
    assert len(showing(answers, PRIVATE_TEXT)) >= 2
    assert {"GET /api/tenants", "GET /dashboard/tenants/", "GET /admin/tenants/tenant/"} <= showing(
        answers, owner.email
    )
    assert [route for route, scope in routes.items() if scope and answers.get(route, [200])[0] in (401, 403, 405)] == []


def figures_walk(routes, owner, http, *queries):
    """The API's answers to each query, without the times at which they were made."""
    reads = [route for route in routes if route.startswith("GET /api/") and routes[route] != "manager"]
    return {
        f"{route} {query}": (status, to, re.sub(r"\b\d{13}\b", "", text))
        for query in queries
        for route, (status, to, text) in walk(reads, owner, http, query).items()
    }


def test_a_lead_reads_a_teammates_figures_but_no_text_and_changes_nothing(routes, owner, lead, manager):
    before = owner.get("me/audit")
    answers = walk(routes, owner, lead.http)
    assert json.loads(answers["GET /api/stats"][2])["requests"] == 2
    assert {"GET /api/events", "GET /api/requests", "GET /api/sessions", "GET /api/report"} <= showing(
        answers, owner.id
    )
    assert {route for route in let_in(answers) if routes[route] == "manager" or FOR_MANAGERS.fullmatch(route)} == set()
    assert owner.get("me/audit") == before

    answers |= figures_walk(routes, owner, lead.http, {"team": TEAM, "format": "csv", "dim": "project", "fetch": 1})
    assert showing(answers, *WRITTEN) == set()
    control = figures_walk(routes, owner, manager.http, {"team": TEAM})
    assert [text for text in WRITTEN if not showing(control, text)] == []


def test_nothing_that_a_lead_reads_changes_when_another_team_spends(routes, owner, lead, manager, provider):
    outsider = register_as(manager, team="Others")
    queries = {"tenant": "*"}, {"team": "Others", "tenant": outsider.id, "session": "one"}
    before = figures_walk(routes, owner, lead.http, *queries)

    headers = outsider.headers | {"x-context-guru-session": "one"}
    manager.service.ask(headers, QUESTION | {"model": "claude-opus-4-5"}).raise_for_status()
    outsider.requests(1)

    after = figures_walk(routes, owner, lead.http, *queries)
    assert [route for route in after if after[route] != before[route]] == []
    assert showing(after, outsider.email, outsider.id) == set()
    assert manager.get("stats", team="Others")["requests"] == 1


def test_a_lead_who_loses_the_role_gets_no_more_of_the_teams_feed(manager, provider):
    lead, member = register_as(manager, team="Feed", role="lead"), register_as(manager, team="Feed")
    with lead.http.stream("GET", "/api/events?team=Feed") as feed:
        lines = feed.iter_lines()
        assert next(lines) == ": connected"
        member.ask().raise_for_status()
        assert member.id in next(line for line in lines if line.startswith("data: "))

        manager.http.patch(f"/api/tenants/{lead.id}", json={"role": "user"}).raise_for_status()
        member.ask().raise_for_status()

        assert not any(line.startswith("data: ") for line in lines)
