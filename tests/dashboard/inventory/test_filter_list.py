from dataclasses import replace

import pytest
from django.test import Client
from ninja.errors import HttpError

from bench.simulator.replies import Call
from dashboard.access import Viewer
from dashboard.inventory import editing
from dashboard.toolfilter import store
from dashboard.toolfilter.models import Exclusion
from proxy.config import Config
from tests.support.api import STRANGER, get
from tests.support.declaring import NOTES, claude_text

pytestmark = pytest.mark.django_db(databases=["default", "metrics"])


@pytest.fixture(autouse=True)
def fresh_mirror(monkeypatch):
    monkeypatch.setattr(store, "mirror", store.Mirror())


def post(kind, name, action="exclude", **extra):
    body = {"kind": kind, "name": name, "action": action}
    return Client().post("/api/toolfilter", body, content_type="application/json", **extra)


def states():
    return {each["remove_as"]: each["state"] for each in get("toolfilter")["excluded"]}


def test_an_exclusion_waits_then_acts_and_can_be_undone(rig):
    rig.session()
    for _ in range(2):
        (listed,) = post("mcp_server", "wiki").json()["excluded"]
    assert (listed["kind"], listed["name"], listed["state"]) == ("mcp_server", "wiki", "waiting")
    rig.caller = {"excluded_tools": store.mirror.lists["local"]}
    rig.session()
    assert states() == {"mcp__wiki": "removed"}
    assert post("mcp_server", "wiki", "include").json()["excluded"] == []
    assert store.mirror.lists == {}


def test_a_name_that_matches_nothing_is_shown_as_such(rig, settings):
    settings.CHOICES = replace(
        settings.CHOICES, file=Config(components={"toolfilter": {"remove": ["mcp__wikki", "Skill"]}})
    )
    rig.session()
    post("skill", "tidi")
    assert states() == {"skill__tidi": "no_match", "mcp__wikki": "no_match", "Skill": "kept"}


def test_what_the_configuration_lists_is_changed_there(settings):
    settings.CHOICES = replace(settings.CHOICES, file=Config(components={"toolfilter": {"remove": ["mcp__wiki"]}}))
    refused = post("mcp_server", "wiki", "include")
    assert (refused.status_code, "components.toolfilter.remove" in refused.json()["error"]) == (409, True)


@pytest.mark.parametrize(("config", "why"), [({"preset": "off"}, "preset off"), ({"mode": "observe"}, "observe")])
def test_a_filter_that_does_not_run_says_why(settings, config, why):
    settings.CHOICES = replace(settings.CHOICES, file=Config(**config))
    found = get("toolfilter")
    assert (found["enabled"], why in found["reason"]) == (False, True)


@pytest.mark.parametrize(("kind", "name"), [("mcp_server", "notes"), ("mcp_tool", "mcp__notes__read")])
def test_a_deferred_tool_cannot_be_excluded(rig, kind, name):
    rig.session(tools=(), text=claude_text(deferred=NOTES))
    refused = post(kind, name)
    assert (refused.status_code, "deferred" in refused.json()["error"], states()) == (409, True, {})


@pytest.mark.parametrize(
    "edit",
    [("skill", " "), ("skill", "a\0b"), ("skill", "\ud800"), ("skill", "x" * 201), ("x", "a"), ("skill", "a", "x")],
)
def test_a_bad_edit_is_refused(edit):
    assert (post(*edit).status_code, states()) == (400, {})


def test_the_list_has_a_limit(monkeypatch):
    monkeypatch.setattr(editing, "MAX_EXCLUSIONS", 1)
    assert [post("skill", name).status_code for name in "aba"] == [200, 409, 200]


def test_a_stranger_may_read_the_list_but_not_change_it():
    assert (post("skill", "tidy", **STRANGER).status_code, get("toolfilter", STRANGER)["editable"]) == (403, False)


def test_a_hosted_user_edits_their_own_list_and_no_built_in_tool():
    user = Viewer(tenant="7", hosted=True)
    editing.edit(user, editing.ListEdit(kind="mcp_server", server="wiki", action="exclude"))
    with pytest.raises(HttpError, match="only a manager"):
        editing.edit(user, editing.ListEdit(kind="mcp_tool", name="Bash", action="exclude"))
    assert (store.mirror.lists, states()) == ({"7": ("mcp__wiki",)}, {})


def test_another_worker_sees_one_name_swapped_for_another():
    post("skill", "a")
    (other := store.Mirror()).refresh()
    Exclusion.objects.all().delete()
    post("skill", "b")
    other.refresh()
    assert other.lists == {"local": ("skill__b",)}


def test_a_suggestion_needs_five_sessions_over_seven_days(rig):
    for _ in range(4):
        rig.session(Call("mcp__notes__read"))
        rig.clock.set(rig.clock.now() + 2.5 * 86400)
    assert (get("toolfilter")["suggestions"], get("toolfilter")["withheld"]) == ([], 5)
    rig.session()
    post("skill", "tidy")
    suggested = [each["remove_as"] for each in get("toolfilter")["suggestions"]]
    assert suggested == ["mcp__wiki", "mcp__notes__write", "skill__office:slides", "skill__deploy"]


def test_many_sessions_in_one_day_suggest_nothing(rig):
    for _ in range(5):
        rig.session()
    assert get("toolfilter")["suggestions"] == []
