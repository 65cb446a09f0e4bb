import re
import time

import pytest

from dashboard.access import Scope
from dashboard.api.root import api
from dashboard.capture.writer import write
from dashboard.live import Events
from dashboard.reports.server import queues
from tests.support.api import STRANGER, configure, fetch, get, get_csv, signed_in
from tests.support.outcomes import change, model_call, outcome, ping

pytestmark = pytest.mark.django_db(databases="__all__")
OPERATIONS = [
    (f"{prefix}{path}".strip("/"), operation)
    for prefix, router in api._routers
    for path, view in router.path_operations.items()
    for operation in view.operations
]
OURS = {path: each.auth_param for path, each in OPERATIONS if each.view_func.__module__.startswith("dashboard.api.")}


def private(tenant, text):
    """Every name in these rows gives the tenant away."""
    names = {"tenant_id": tenant, "session_id": "shared", "model": f"{tenant}-model", "project": f"{tenant}-project"}
    texts = {"changes": (change(before=text),), "model_calls": (model_call(component=f"{tenant}-step", before=text),)}
    limits = {"anthropic-ratelimit-unified-status": f"{tenant}-status"}
    return write([outcome(**names, **texts, removed=9, capture_content=True, limits=limits), ping(**names)])[0]


def url(path, row):
    return re.sub(r"\{.*session\}", row.session_id, path.replace("{id}", str(row.id)))


def test_every_route_declares_its_scope():
    assert [path for path, operation in OPERATIONS if not isinstance(operation.auth_param, Scope)] == []
    assert Events.auth is Scope.TENANT
    assert {path: scope for path, scope in OURS.items() if scope is not Scope.TENANT} == {
        "whoami": Scope.PUBLIC,
        "config": Scope.MANAGER,
    }


def test_an_untrusted_address_gets_every_figure_and_no_text():
    row = private("local", "source code")

    for path, scope in OURS.items():
        response = fetch(url(path, row), **STRANGER)

        assert response.status_code == (403 if scope is Scope.MANAGER else 200), path
        assert b"source code" not in response.content, path
    assert "source code" in str(get(f"requests/{row.id}"))
    assert get(f"requests/{row.id}", STRANGER)["request"]["extractions"][0]["cost_usd"] > 0
    assert get("sessions/shared/transcript", STRANGER)["state"] == "not_permitted"
    assert get("capture", STRANGER)["capture"]["db_path"] == ""


def test_an_untrusted_address_learns_no_project_name_from_any_route(monkeypatch):
    monkeypatch.setitem(queues, "accounting", lambda: {"bytes": 0})
    row = private("local", "text")
    write([outcome(project=row.project, ts=int(time.time() * 1000))])
    paths = {url(path, row) for path, each in OPERATIONS if "GET" in each.methods}

    def naming(extra):
        return {path for path in paths if b"local-project" in fetch(path, **extra).content}

    assert naming({}) >= {"requests", f"requests/{row.id}", "sessions", "facets", "keepalive/sessions"}
    assert naming(STRANGER) == set()
    for table in ("requests", "sessions"):
        assert ["local-project" in str(get_csv(table, extra)) for extra in ({}, STRANGER)] == [True, False]
    for path, query in (("stats", {"project": "a guess"}), ("breakdown", {"dim": "project", "format": "csv"})):
        assert [fetch(path, query, **extra).status_code for extra in ({}, STRANGER)] == [200, 403]
    assert get("requests", STRANGER, q="local-project")["total"] == 0


@pytest.mark.parametrize(
    ("meta", "trusted"),
    [
        ({"REMOTE_ADDR": "127.0.0.1"}, True),
        ({"REMOTE_ADDR": "::1"}, True),
        ({"REMOTE_ADDR": "::ffff:127.0.0.1"}, True),
        ({"REMOTE_ADDR": "10.1.2.3"}, True),
        ({"REMOTE_ADDR": "11.1.2.3"}, False),
        ({"REMOTE_ADDR": ""}, False),
        ({"REMOTE_ADDR": "11.1.2.3", "HTTP_X_FORWARDED_FOR": "127.0.0.1"}, False),
        ({"HTTP_X_FORWARDED_FOR": "127.0.0.1"}, False),
        ({"HTTP_X_FORWARDED_FOR": "10.1.2.3"}, False),
        ({"HTTP_X_FORWARDED_HOST": "guru.example.com"}, False),
        ({"HTTP_X_REAL_IP": "203.0.113.9"}, False),
        ({"HTTP_FORWARDED": "for=203.0.113.9"}, False),
        ({"REMOTE_ADDR": "10.1.2.3", "HTTP_X_FORWARDED_FOR": "203.0.113.9"}, True),
    ],
)
def test_only_a_trusted_network_or_a_direct_request_from_loopback_is_trusted(settings, meta, trusted):
    configure(settings, dashboard_trusted_cidrs="10.0.0.0/8")

    assert fetch("config", **meta).status_code == (200 if trusted else 403)
    assert get("whoami", meta)["content_visible"] is trusted


def test_signed_out_only_whoami_answers(settings):
    row, nobody = private("alice", "text"), signed_in(settings, "")

    assert {path for path in OURS if fetch(url(path, row), **nobody).status_code != 401} == {"whoami"}
    assert get("whoami", nobody).items() >= {"hosted": True, "authenticated": False, "register": "open"}.items()


@pytest.mark.parametrize("asked", ["", "*", "alice"])
def test_no_route_shows_a_user_another_tenants_rows(settings, asked):
    theirs, own, bob = private("alice", "alice-text"), private("bob", "bob-text"), signed_in(settings, "bob")

    for path in OURS:
        assert b"alice" not in fetch(url(path, theirs), {"tenant": asked}, **bob).content, path
    for table in ("requests", "sessions", "breakdown", "components"):
        assert "alice" not in str(get_csv(table, bob, tenant=asked)), table
    assert get("stats", bob, tenant=asked).items() >= {"requests": 1, "keepalive_pings": 1}.items()
    assert get("components", bob, tenant=asked)["components"][0]["runs"] == 1
    assert fetch(f"requests/{theirs.id}", **bob).status_code == 404
    assert fetch("requests", {"before": theirs.id}, **bob).status_code == 400
    assert "bob-text" in str(get(f"requests/{own.id}", bob))
    assert get("capture", bob)["capture"] == {"mode": "sync"}


def test_a_manager_sees_everyone_or_the_account_they_pick(settings):
    private("alice", "alice-text"), private("bob", "bob-text"), private("boss", "boss-text")
    boss = signed_in(settings, "boss")

    counts = {asked: get("stats", boss, tenant=asked)["sessions"] for asked in ("", "*", "me", "alice", "nobody")}

    assert counts == {"": 3, "*": 3, "me": 1, "alice": 1, "nobody": 0}
    assert {row["tenant_id"] for row in get("sessions/shared/transcript", boss)["requests"]} == {"alice"}
    assert "bob-text" in str(get("sessions/shared/transcript", boss, tenant="bob"))


@pytest.mark.parametrize(
    ("operator", "tenant", "blocked_by"), [(False, "bob", "operator"), (True, "shy", "tenant"), (True, "bob", "")]
)
def test_the_answer_names_who_blocks_capture(settings, operator, tenant, blocked_by):
    configure(settings, dashboard_content=operator)
    [row] = write([outcome(tenant_id=tenant)])

    view = get(f"requests/{row.id}", signed_in(settings, tenant))

    assert (view["capture_blocked_by"], view["content_captured"]) == (blocked_by, not blocked_by)
