import shlex
from dataclasses import replace

import pytest

from bench.simulator.replies import Call, Native
from dashboard.access import Viewer
from dashboard.capture.writer import write
from dashboard.filters import Selection
from dashboard.inventory.models import Carried, Catalogue, DeclarationText, ToolUse
from dashboard.inventory.removals import removal
from dashboard.inventory.reports.prompt import prompt
from dashboard.inventory.reports.tools import tools
from dashboard.retention import Retention
from proxy.clock import Clock
from tests.support.agent import bash, prose
from tests.support.api import STRANGER, get
from tests.support.declaring import (
    NOTES,
    OPENCODE,
    WIKI,
    as_claude_code,
    as_codex,
    claude_text,
    declared,
    opencode_text,
    skill,
)
from tests.support.outcomes import outcome

pytestmark = pytest.mark.django_db(databases=["default", "metrics"])
READ = Call("mcp__notes__read")


def unused(**params):
    return {each["remove_as"] for each in get("tools", **params)["unused"]}


def rows():
    return {row["name"]: row for row in get("tools")["tools"]}


def test_what_was_never_called_is_grouped_by_what_one_action_removes(rig):
    rig.session(READ, skill("deploy"))
    report = get("tools")
    assert [(each["remove_as"], each["tools"]) for each in report["unused"]] == [
        ("mcp__wiki", 2),
        ("mcp__notes__write", 1),
        ("skill__tidy", 1),
        ("skill__office:slides", 1),
    ]
    assert report["unused"][0]["removal"]["command"] == "claude mcp remove wiki"
    assert {each["server"]: each["tools_used"] for each in report["servers"]} == {"notes": 1, "wiki": 0}
    assert (report["skills"]["declared"], report["skills"]["invoked"]) == (3, 1)


def test_totals_are_of_the_users_own_declarations_and_count_each_session_apart(rig):
    rig.session(READ)
    rig.session(bash(), bash())
    totals, by_name = get("tools")["totals"], rows()
    read = by_name["mcp__notes__read"]
    assert (read["sessions_used"], read["sessions_declared"], read["unused_reads"]) == (1, 2, 3 * read["tokens"])
    assert totals["declared_tokens"] == sum(row["tokens"] for row in by_name.values() if not row["builtin"])
    assert totals["used_tokens"] == round(read["tokens"] / 2)
    assert by_name["Bash"]["builtin"]


def test_the_projection_is_what_the_filter_then_realises(rig):
    rig.session(bash(), bash())
    wiki = next(each for each in get("tools")["unused"] if each["name"] == "wiki")
    assert get("stats")["decl_filter_usd"] == 0
    rig.caller = {"excluded_tools": ("mcp__wiki",)}
    rig.session(bash(), bash())
    stats, realized = get("stats"), get("toolfilter")["realized"]
    assert stats["decl_filter_usd"] == realized["usd"] == pytest.approx(wiki["projected_usd"], rel=0.03)
    assert (realized["requests"], realized["sessions"], realized["reads"]) == (3, 1, wiki["unused_reads"])
    assert stats["total_saved_usd"] == pytest.approx(stats["net_saved_usd"] + realized["usd"])
    assert (stats["self_removed_usd"], get("tools")["self_removed_excluded"]) == (0, 2)


def test_a_deferred_tool_weighs_its_name_until_it_is_loaded(rig):
    client = as_claude_code(rig.client(), tools=(), text=claude_text(deferred=(*NOTES, "WebFetch")))
    rig.session(client=client)
    assert rows()["mcp__notes__read"]["tokens"] < 10
    client.tools += [declared("mcp__notes__read")[0] | {"defer_loading": True}]
    client.say("Go on.")
    rig.session(READ, client=client)
    found = rows()
    assert found["mcp__notes__read"]["tokens"] > 200 > found["mcp__notes__write"]["tokens"]
    assert (found["WebFetch"]["deferred"], found["WebFetch"]["builtin"]) == (True, True)


def test_codex_is_seen_to_use_what_its_scripts_call_and_read(rig):
    script = 'await tools.mcp__wiki__read({}); await tools.exec_command({cmd: "cat /src/skills/deploy/SKILL.md"})'
    item = {"type": "function_call", "namespace": "mcp__notes", "name": "read", "call_id": "c", "arguments": "{}"}
    rig.session(Call("exec", script), Native(item), client=as_codex(rig.client("responses")))
    assert unused() == {"mcp__mail", "mcp__notes__write", "skill__tidy", "skill__office:slides"}


def test_opencode_is_seen_to_use_its_servers_and_skills(rig):
    client = rig.client(
        "chat", system=opencode_text(), tools=("bash", "apply_patch", "skill", "notes_read", "wiki_read")
    )
    rig.session(Call("notes_read"), Call("skill", {"name": "tidy"}), client=client, headers=OPENCODE)
    assert unused() == {"mcp__wiki", "skill__deploy", "skill__office:slides"}


def test_a_skill_that_the_user_types_is_used(rig):
    rig.session(client=as_claude_code(rig.client(prompt="<command-name>/tidy</command-name>")))
    assert "skill__tidy" not in unused()


def test_calls_made_before_the_proxy_saw_a_thread_count(rig):
    client = as_claude_code(rig.client())
    call = {"type": "tool_use", "id": "a", "name": "mcp__wiki__read", "input": {}}
    client.messages.append({"role": "assistant", "content": [call]})
    rig.answer(client, "ok")
    rig.session(bash(), client=client)
    assert rows()["mcp__wiki__read"]["calls"] == 1


@pytest.mark.parametrize(
    "text", ["Skills you can use: deploy, tidy", "The following skills are available:\n\n| deploy | Ships |"]
)
def test_an_unknown_listing_is_not_captured_and_neither_zero_nor_a_removal(rig, text):
    rig.session()
    rig.session(text=f"{claude_text({})}\n\n{text}")
    report = get("tools", session=rig.outcomes[-1].session_id)
    assert report["skills"] | {"skills": None} == {
        "state": "not_captured",
        "sessions_not_captured": 1,
        **dict.fromkeys(["listing_tokens", "declared", "invoked", "skills"]),
    }
    assert report["self_removed"] == []


def test_an_imported_session_is_not_captured_but_its_calls_are_known():
    write([outcome(imported=True, tools_called=("mcp__notes__read",))])
    assert get("tools")["coverage"] == {"sessions": 1, "captured": 0, "not_captured": 1, "requests": 0}
    assert [use["name"] for use in get("tools/last-used")["tools"]] == ["mcp__notes__read"]


def test_an_unknown_price_is_not_zero(rig):
    rig.stamp = {"money": None}
    rig.session()
    report = get("tools")
    assert (report["totals"]["unused_usd"], report["totals"]["priced"]) == (None, False)
    assert {each["projected_usd"] for each in report["unused"]} == {None}


def test_last_use_looks_past_the_range(rig):
    rig.session(READ, skill("deploy"), skill("deploy"))
    since = rig.outcomes[-1].ts + 1
    rig.session()
    assert get("tools/last-used", since=since)["tools"] == [
        {"name": "Skill", "skill": "deploy", "calls": 2, "last_ts": rig.outcomes[2].ts},
        {"name": "mcp__notes__read", "skill": "", "calls": 1, "last_ts": rig.outcomes[0].ts},
    ]
    notes = next(each for each in get("tools", since=since)["unused"] if each["name"] == "notes")
    assert notes["last_called_ts"] == rig.outcomes[0].ts


def test_what_the_user_removed_is_in_the_reduced_total_only(rig):
    rig.stamp = {"project": "heron"}
    rig.session()
    rig.session(bash(), tools=NOTES)
    stats, (wiki,) = get("stats"), get("tools")["self_removed"]
    assert (wiki["name"], wiki["sessions"], wiki["requests"]) == ("wiki", 1, 2)
    assert (wiki["project"], get("tools", STRANGER)["self_removed"][0]["project"]) == ("heron", "")
    assert stats["self_removed_usd"] == wiki["usd"] > 0
    assert stats["total_saved_usd"] == stats["net_saved_usd"]
    assert stats["total_reduced_usd"] == pytest.approx(stats["total_saved_usd"] + wiki["usd"])


@pytest.mark.parametrize("elsewhere", [{"project": "other"}, {"thread": "a:child"}, {"tenant_id": "other"}])
def test_a_server_that_is_missing_elsewhere_was_not_removed(rig, elsewhere):
    rig.session()
    rig.stamp = elsewhere
    rig.session(tools=NOTES)
    assert get("stats")["self_removed_usd"] == 0


def with_secrets(rig):
    reminder = "<system-reminder>\n# claudeMd\nContents of CLAUDE.md:\n\n# Project Heron\nKey sk-ant-api03-" + "a1" * 20
    blocks = [{"type": "text", "text": text} for text in (reminder, "My own question.")]
    system = f"# Tone\n{prose(1500)}\n```sh\n# not a heading\n```\n# Memory\nRemember."
    return as_claude_code(rig.client(prompt=blocks, system=system))


def test_the_prompt_is_parted_by_heading_and_owner(rig):
    rig.caller = {"capture_content": True}
    rig.session(client=with_secrets(rig))
    found = get("prompt")
    sections = [(each["name"], each["owner"]) for each in found["regions"] if each["kind"] == "system_prompt"]
    assert sections[1:6] == [
        ("Tone", "agent_prompt"),
        ("Memory", "agent_prompt"),
        ("claudeMd", "your_prompt"),
        ("Project Heron", "your_prompt"),
        ("Environment", "agent_prompt"),
    ]
    assert found["tokens"] == sum(each["tokens"] for each in found["owners"])
    assert found["text_rows"] == found["rows"]
    # Longer than any run of it that the random session id holds by chance.
    assert "a1" * 7 not in str(found)
    assert "a1a1" not in str(found["regions"])
    assert "My own question" not in str(found)


def test_a_stranger_gets_the_weights_without_the_text(rig):
    rig.caller = {"capture_content": True}
    rig.session(client=with_secrets(rig))
    found = get("prompt", STRANGER)
    assert found["tokens"] == get("prompt")["tokens"]
    assert {each["text"] for each in found["regions"]} == {""}
    assert "Heron" not in str(found)


def test_without_consent_no_text_is_stored_and_all_is_still_measured(rig):
    rig.session(client=with_secrets(rig))
    found = get("prompt")
    assert (found["captured"], found["text_rows"], DeclarationText.objects.count()) == (True, 0, 0)
    assert found["tokens"] > 2000
    assert "Heron" not in str(list(Catalogue.objects.values()))


def test_each_text_is_stored_once(rig):
    rig.caller = {"capture_content": True}
    rig.session()
    texts = DeclarationText.objects.count()
    rig.session(bash())
    rig.session(tools=(*NOTES, *WIKI, "mcp__mail__send"))
    assert (DeclarationText.objects.count(), Catalogue.objects.count()) == (texts + 1, 3)


def test_a_tenant_sees_nothing_of_another(rig):
    rig.caller = {"capture_content": True, "tenant": "other"}
    client = rig.session(READ)
    assert (get("tools")["tools"], get("tools/last-used")["tools"], get("prompt")["regions"]) == ([], [], [])
    assert not get("prompt", session=client.session)["captured"]
    owner, own = Viewer(tenant="other"), Selection(tenant="other")
    assert tools(owner, own).unused
    assert prompt(owner, own).session == client.session


def test_retention_prunes_all_but_what_a_kept_request_points_to(rig, settings):
    rig.caller = {"capture_content": True}
    rig.session(READ, tools=WIKI)
    rig.session()
    write([replace(rig.outcomes[-1], ts=int(Clock().now() * 1000))])
    Retention(settings.DASHBOARD, Clock(), pause_s=0).enforce()
    assert [model.objects.count() for model in (Carried, ToolUse, Catalogue)] == [1, 0, 2]
    found = get("prompt")
    assert found["rows"] == found["text_rows"] == DeclarationText.objects.count()


@pytest.mark.parametrize("agent", ["claude-cli", "codex_exec", "opencode"])
def test_a_name_stays_one_word_of_its_command(agent):
    name = "x'; rm -rf $HOME"
    for kind in ("skill", "mcp_server"):
        assert sum(name in word for word in shlex.split(removal(agent, kind, name).command)) == 1
