import json

import pytest

from bench.simulator.replies import Call
from tests.support.agent import DIALECTS, prose
from tests.support.declaring import (
    NOTES,
    OPENCODE,
    SKILLS,
    WIKI,
    as_claude_code,
    as_codex,
    claude_text,
    codex_text,
    declared,
    opencode_text,
)
from tests.support.offline import Rig, repeats
from tests.support.provider import BOUND_MODEL


def filtering(*names):
    return {"pipeline": ["toolfilter"], "components": {"toolfilter": {"remove": names}}}


def with_tools(rig, *names, dialect="anthropic", **settings):
    client = rig.client(dialect, **settings)
    client.tools = declared(*names, dialect=dialect)
    return client


def skills_without(name):
    return {each: said for each, said in SKILLS.items() if each != name}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_only_what_is_listed_goes(dialect):
    rig = Rig(caller={"excluded_tools": ("Read",)}, **filtering("mcp__notes", "mcp__wiki__read", "bash"))
    client = with_tools(rig, "Bash", "Read", *NOTES, "mcp__notes2__read", *WIKI, dialect=dialect)
    assert rig.turn(client).tools == ["Bash", "mcp__notes2__read", "mcp__wiki__write"]


def test_a_list_that_matches_nothing_leaves_the_bytes_alone():
    rig = Rig(**filtering("mcp__gone", "skill__gone"))
    step = rig.turn(as_claude_code(rig.client()))
    assert step.rounds[0].raw == step.sent
    assert step.gates("toolfilter") == {"nothing_to_remove": 1}


def test_a_bound_thread_keeps_the_list_that_it_began_with():
    rig = Rig(**filtering())
    old = as_claude_code(rig.client(model=BOUND_MODEL))
    old_first = rig.turn(old)
    rig.restart("off", **filtering("mcp__notes", "skill__tidy"))
    new = as_claude_code(rig.client(model=BOUND_MODEL))
    new_first = rig.turn(new)
    assert set(NOTES) <= set(old_first.tools) - set(new_first.tools)

    rig.answer(old, "ok")
    old_next = rig.turn(old)
    assert repeats(old_next.forwarded, old_first.forwarded)
    assert old_next.gates("toolfilter") == {"thread_began_earlier": 1}
    rig.restart("off")
    rig.answer(new, "ok")
    assert repeats(rig.turn(new).forwarded, new_first.forwarded)


def test_a_listed_server_that_connects_late_changes_nothing():
    rig = Rig(**filtering("mcp__notes"))
    client = with_tools(rig, "Bash")
    rig.turn(client)
    rig.answer(client, "ok")
    client.tools += declared(*NOTES)
    assert rig.turn(client).tools == ["Bash"]


def test_the_expand_tool_joins_the_filtered_list():
    rig = Rig("economy", caller={"excluded_tools": ("mcp__notes",)})
    assert rig.turn(with_tools(rig, "Bash", *NOTES)).tools == ["Bash", "context_guru_expand"]


@pytest.mark.parametrize(
    ("settings", "change"),
    [
        ({"system": f"{prose(1500)} Always call mcp__notes__read first."}, {}),
        ({"options": {"tool_choice": {"type": "tool", "name": "mcp__notes__read"}}}, {}),
        ({}, {"type": "memory_20250818"}),
        ({}, {"defer_loading": True}),
    ],
    ids=["named in prose", "forced", "provider-typed", "deferred"],
)
def test_a_tool_that_the_request_needs_stays(settings, change):
    rig = Rig(**filtering("mcp__notes"))
    client = with_tools(rig, "Bash", *NOTES, **settings)
    client.tools[1] |= change
    assert rig.turn(client).tools == ["Bash", "mcp__notes__read"]


def test_the_list_is_never_emptied():
    rig = Rig(**filtering("mcp__notes"))
    assert rig.turn(with_tools(rig, *NOTES)).tools == ["mcp__notes__write"]


def test_a_removed_tool_hands_its_cache_mark_to_the_one_before():
    rig = Rig(**filtering("mcp__notes"))
    client = with_tools(rig, "Bash", "Read", *NOTES)
    client.tools[-1]["cache_control"] = {"type": "ephemeral"}
    assert [tool.get("cache_control") for tool in rig.turn(client).forwarded["tools"]] == [None, {"type": "ephemeral"}]


def test_skills_are_cut_from_a_reminder_but_not_from_what_the_user_pasted():
    rig = Rig(**filtering("skill__tidy"))
    blocks = [f"<system-reminder>\n{claude_text()}\n</system-reminder>", claude_text()]
    client = rig.client(prompt=[{"type": "text", "text": text} for text in blocks])
    assert ["- tidy:" in block["text"] for block in rig.turn(client).messages[0]["content"]] == [False, True]


def test_codex_loses_a_namespace_and_a_skill():
    rig = Rig(**filtering("mcp__notes", "skill__tidy"))
    tools, developer, _ = rig.turn(as_codex(rig.client("responses")), Call("exec", "1")).messages
    assert [namespace["name"] for namespace in tools["tools"]] == ["functions"]
    assert developer["content"][0]["text"] == codex_text(skills_without("tidy"))


def test_codex_loses_one_tool_of_a_namespace():
    rig = Rig(**filtering("mcp__notes__read"))
    tools = rig.turn(as_codex(rig.client("responses")), "Done.").messages[0]["tools"]
    assert [tool["name"] for tool in tools[1]["tools"]] == ["write"]


@pytest.mark.parametrize("dialect", ["anthropic", "chat"])
def test_opencode_loses_a_server_and_a_skill(dialect):
    rig = Rig(**filtering("mcp__my_notes", "skill__tidy"))
    client = with_tools(rig, "bash", "my_notes_read", "my_wiki_read", dialect=dialect, system=opencode_text())
    step = rig.turn(client, headers=OPENCODE)
    assert step.tools == ["bash", "my_wiki_read"]
    assert json.dumps(opencode_text(skills_without("tidy"))) in json.dumps(step.forwarded)


def test_the_saving_is_the_difference_of_two_bills_and_stays_outside_the_baseline():
    rig = Rig(**filtering("mcp__notes", "skill__tidy"))
    client = as_claude_code(rig.client())
    for _ in range(4):
        rig.turn(client)
        rig.answer(client, prose(100))
    assert sum(each.money.decl_filter_usd for each in rig.outcomes) == pytest.approx(rig.saved, rel=0.05)
    assert rig.claimed == pytest.approx(0)
    first, *_, last = rig.outcomes
    assert first.money.decl_filter_usd == pytest.approx(12.5 * last.money.decl_filter_usd, rel=0.05)
    assert last.tokens_after == last.tokens_before
    assert last.filtered_decl_tokens == sum(item.tokens for item in last.inventory.toolbox.items if item.filtered)


def test_a_thousand_tools_are_filtered_and_weighed_once(monkeypatch):
    rig = Rig(**filtering("mcp__s7"))
    client = rig.client(tools=[f"mcp__s{number % 50}__t{number}" for number in range(1000)])
    first = rig.turn(client)
    rig.answer(client, "ok")
    monkeypatch.setattr("proxy.dialects.toolbox._list_without", None)
    second = rig.turn(client)
    assert len(second.tools) == 980
    assert second.outcome.inventory.toolbox is first.outcome.inventory.toolbox
