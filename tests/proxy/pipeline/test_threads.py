import copy

import pytest

from bench.simulator.replies import Call
from proxy.markers import EXPAND_TOOL, MARKER
from tests.support.agent import DIALECTS, bash, long_log, prose, read
from tests.support.offline import Rig, repeats
from tests.support.provider import BOUND_MODEL
from tests.support.samples import SEARCH_HITS, search_hits


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_tool_list_is_the_same_before_and_after_the_first_marker(dialect):
    rig = Rig("codesafe")
    client, lists = rig.client(dialect), []
    for turn in range(8):
        lists.append(rig.turn(client).tools)
        rig.answer(client, long_log(seed=turn) if turn == 4 else "ok")
    assert lists == [["Bash", "Read", EXPAND_TOOL]] * 8


def test_a_thread_first_seen_in_mid_conversation_keeps_its_tools_and_loses_nothing():
    before, rig = Rig("off"), Rig("codesafe")
    client = before.client()
    before.turn(client)
    old = before.answer(client, SEARCH_HITS)
    before.turn(client, [bash("make"), bash("grep -rn other src")])
    hits = before.answer(client, long_log(), search_hits("other"))
    step = rig.turn(client)
    assert step.tools == ["Bash", "Read"]
    assert step.results[old] == SEARCH_HITS
    assert long_log() in step.results.values()
    assert len(step.results[hits]) < len(SEARCH_HITS)
    assert step.gates("collapse")["no_recovery_tool"] == 2


@pytest.mark.parametrize("named", [True, False])
def test_two_conversations_that_open_alike_keep_their_own_tools(named):
    rig = Rig("codesafe")
    first = rig.client("anthropic" if named else "chat")
    second = rig.client(first.dialect)
    if named:
        first.model = second.model = BOUND_MODEL
    headers = {} if named else {"x-session-id": ""}
    rig.turn(first, headers=headers)
    rig.restart("safe")
    assert EXPAND_TOOL not in rig.turn(second, headers=headers).tools
    rig.restart()
    for client, offered in ((first, True), (second, False)):
        rig.answer(client, "ok")
        client.session += "-forked"
        assert (EXPAND_TOOL in rig.turn(client, headers=headers).tools) is offered


def test_a_compacted_thread_inherits_its_tools():
    rig = Rig("codesafe")
    client = rig.client()
    for _ in range(3):
        rig.turn(client)
        rig.answer(client, "ok")
    rig.restart("safe")
    client.messages[:-2] = [{"role": "user", "content": "A summary of the work so far."}]
    step = rig.turn(client)
    assert EXPAND_TOOL in step.tools
    assert step.outcome.thread == ""


def test_all_after_a_pruned_result_is_new():
    rig = Rig("safe")
    client = rig.client()
    for turn in range(4):
        rig.turn(client)
        rig.answer(client, search_hits(f"name{turn}"))
    folded = list(rig.turn(client).results.values())
    rig.answer(client, "ok")
    client.messages[2]["content"][0]["content"] = "[Old result cleared]"
    step = rig.turn(client)
    assert list(step.results.values())[1:4] == folded[1:]
    assert (step.outcome.cache_miss_reason, step.outcome.cache_miss_detail) == ("prefix_change", "history_changed")


def test_turns_taken_without_the_proxy_stay_as_they_were_sent():
    rig, elsewhere = Rig("safe"), Rig("off")
    client = rig.client()
    rig.turn(client)
    unseen = rig.answer(client, SEARCH_HITS)
    elsewhere.turn(client)
    new = rig.answer(client, search_hits("other"))
    results = rig.turn(client).results
    assert results[unseen] == SEARCH_HITS
    assert len(results[new]) < len(SEARCH_HITS)


def test_a_record_written_later_at_an_earlier_point_never_joins_a_branch():
    rig, elsewhere = Rig("safe"), Rig("off")
    client = elsewhere.client()
    elsewhere.turn(client)
    rig.answer(client, SEARCH_HITS)
    rewound = copy.deepcopy(client)
    elsewhere.turn(client)
    rig.answer(client, "ok")
    first = rig.turn(client)
    assert SEARCH_HITS not in rig.turn(rewound).results.values()
    rig.restart()
    rig.answer(client, "ok")
    assert repeats(rig.turn(client).forwarded, first.forwarded)


def test_a_client_that_drops_its_thinking_keeps_its_edits():
    rig = Rig("safe")
    client = rig.client(model=BOUND_MODEL)
    rig.turn(client)
    call = rig.answer(client, SEARCH_HITS)
    folded = rig.turn(client).results[call]
    rig.answer(client, "ok")
    rig.restart("off")
    for message in client.messages[1::2]:
        message["content"] = message["content"][1:]
    assert rig.turn(client).results[call] == folded != SEARCH_HITS


def test_parallel_agents_of_one_session_are_separate_threads():
    rig = Rig("safe")
    main = rig.client()
    agents = [
        main,
        *(
            rig.client(prompt="Search." if name else f"Task {n}.", session=main.session, subagent=name)
            for n, name in enumerate(("x", "y", ""))
        ),
    ]
    for _ in range(2):
        outcomes = [rig.turn(agent).outcome for agent in agents]
        for agent in agents:
            rig.answer(agent, "ok")
    assert {outcome.session_id for outcome in outcomes} == {main.session}
    assert [outcome.thread[:3] for outcome in outcomes[:3]] == ["", "a:x", "a:y"]
    assert outcomes[3].thread.startswith("t:")
    assert {outcome.cache_miss_reason for outcome in outcomes} == {"hit"}


@pytest.mark.parametrize(
    ("call", "gate"),
    [
        (read("a.py"), "skip_file_read"),
        (Call("Skill", {"skill": "deploy"}), "instructions"),
        (Call("mcp__logs__tail", {}), "exempt_tool"),
    ],
)
def test_some_outputs_are_never_cut(call, gate):
    rig = Rig("codesafe", exempt_tools=["mcp__logs__*"])
    client = rig.client()
    rig.turn(client, call)
    rig.answer(client, long_log())
    step = rig.turn(client)
    assert step.results[call.id] == long_log()
    assert step.gates("collapse") == {gate: 1}


def test_output_in_a_user_message_gets_lossless_edits_and_a_users_own_words_none():
    rig = Rig("codesafe")
    client = rig.client("chat", prompt=SEARCH_HITS, tools=())
    rig.turn(client, "THOUGHT: look.\n\n```bash\ngrep -rn value src\n```")
    client.say(f"<returncode>0</returncode>\n<output>\n{SEARCH_HITS}\n</output>")
    rig.turn(client, "What next?")
    client.say(SEARCH_HITS)
    asked, output, said = [m["content"] for m in rig.turn(client).messages if m["role"] == "user"]
    assert asked == said == SEARCH_HITS
    assert output.startswith("<returncode>0</returncode>\n<output>\n")
    assert output.endswith("\n</output>")
    assert len(output) < len(SEARCH_HITS)


def test_a_delta_request_is_never_given_a_marker():
    rig = Rig("codesafe")
    client = rig.client("responses")
    rig.turn(client)
    call = rig.answer(client, long_log())
    client.options = {"previous_response_id": "resp_1"}
    step = rig.turn(client)
    assert step.results[call] == long_log()
    assert EXPAND_TOOL not in step.tools


def test_a_thread_without_a_store_gets_no_marker():
    rig = Rig("codesafe", store={"enabled": False})
    client = rig.client()
    rig.turn(client)
    rig.answer(client, long_log())
    step = rig.turn(client)
    assert not MARKER.search(str(step.forwarded))
    assert step.rounds[0].raw == step.sent


def test_cachesplit_lets_a_new_session_read_the_instructions_and_is_credited_once():
    rig = Rig("off", pipeline=["cachesplit"])
    clients = [rig.client(system=f"{prose(3000)}\ngitStatus: on branch {name}") for name in ("main", "fix")]
    first, second = (rig.turn(client) for client in clients)
    assert "".join(block["text"] for block in second.forwarded["system"][2:]) == clients[1].system
    assert first.outcome.money.cachesplit_saved_usd == 0
    assert second.outcome.money.cachesplit_saved_usd == pytest.approx(rig.saved, rel=0.05)
    rig.answer(clients[1], "ok")
    assert rig.turn(clients[1]).outcome.money.cachesplit_saved_usd == 0


def test_cacheinject_makes_a_client_without_marks_hit_the_cache():
    rig = Rig("off", pipeline=["cacheinject"])
    client = rig.client(cache_ttl=None)
    for _ in range(6):
        step = rig.turn(client)
        rig.answer(client, prose(300))
    assert step.outcome.cache_miss_reason == "hit"
    assert rig.claimed == pytest.approx(rig.saved)
    assert rig.saved > 0
