"""Every request that was paid for is found in a history, and none twice."""

import os

import pytest

from bench.history.money import charge_for
from bench.history.own_totals import TotalsCheck
from bench.history.readers import History
from bench.history.terminal import compared
from proxy.pricing import Prices
from proxy.usage import Usage
from tests.support.transcripts import START, ClaudeCodeLog, CodexLog, anthropic_usage, stamp, write_lines

CALL = {"type": "tool_use", "id": "c", "name": "Bash", "input": {}}
RESULT = [{"type": "tool_result", "tool_use_id": "c", "content": "ok"}]


def history_of(folder, *logs):
    """The logs were last written in this order."""
    for age, log in enumerate(logs, 1):
        os.utime(write_lines(folder / f"{age}.jsonl", log.records), (age, age))
    return History([folder])


def paid(folder, *logs):
    history = history_of(folder, *logs)
    turns = [turn for each in history.conversations() for turn in each.turns if turn.usage and not turn.copied]
    assert not history.skipped["unknown_records"] + history.skipped["broken_lines"]
    return turns


def prompts(folder, *logs):
    return sorted(turn.billed.total.prompt for turn in paid(folder, *logs))


def checked(folder, *logs):
    history, check = history_of(folder, *logs), TotalsCheck(Prices())
    for conversation in history.conversations():
        check.add(conversation)
    return [compared(each) for each in check.compare(history.own_totals)]


def chat(*sizes, reply_id=None, **fields):
    log = ClaudeCodeLog(**fields)
    for size in sizes:
        log.user("Go on")
        log.assistant(reply_id or f"m{size}", f"Reply {len(log.records)} in {fields}", Usage(size, output_tokens=10))
    return log


def ask(log, size, *, record=None, count=True, **more):
    log.say("user", "Go on")
    log.say("assistant", f"Reply to {size}")
    if record:
        log.add("token_usage_record", {"response_id": record, "usage": {"input_tokens": size}} | more)
    if count:
        log.usage(Usage(size))
    return log


def test_a_reused_reply_id_hides_no_request_and_a_copy_of_those_counts_once(tmp_path):
    first, second = chat(100, 100, 300, reply_id="x"), chat(100, reply_id="x", session="s2")
    copy = ClaudeCodeLog("s3")
    copy.records = [line | {"uuid": f"new{n}", "sessionId": "s3"} for n, line in enumerate(first.records)]
    assert prompts(tmp_path, first, second, copy) == [100, 100, 100, 300]


def test_a_reused_reply_id_in_a_run_of_tool_calls_is_told_by_the_longer_prompt(tmp_path):
    log = chat()
    for size in (100, 100, 200):
        log.assistant("x", CALL, Usage(size))
        log.user(RESULT)
    assert prompts(tmp_path, log) == [100, 200]


def test_a_reply_whose_input_count_grows_on_its_last_line_is_one_request(tmp_path):
    log = chat(requestId="req_1")
    log.assistant("m1", CALL, Usage(100))
    log.user(RESULT)
    log.assistant("m1", "Searched.", Usage(900, output_tokens=5))
    assert prompts(tmp_path, log) == [900]


@pytest.mark.parametrize("own_file", ["none", "older", "newer"])
def test_a_subagent_inside_progress_records_counts_once_with_its_fullest_usage(tmp_path, own_file):
    child, parent = chat(isSidechain=True, agentId="a1"), chat(100)
    child.assistant("inner", "Let me look.", Usage(500, output_tokens=1))
    child.assistant("inner", CALL, Usage(500, output_tokens=1))
    nested = {key: child.records[-1][key] for key in ("type", "timestamp", "message")}
    for _ in range(2):
        parent.add("progress", data={"type": "agent_progress", "agentId": "a1", "message": nested})
    child.assistant("inner", CALL, Usage(500, output_tokens=70))
    logs = {"none": [parent], "older": [child, parent], "newer": [parent, child]}[own_file]
    outputs = {turn.id: turn.usage.output_tokens for turn in paid(tmp_path, *logs)}
    assert (prompts(tmp_path, *logs), outputs["inner"]) == ([100, 500], 1 if own_file == "none" else 70)


def test_a_reply_that_a_fork_keeps_without_its_usage_does_not_hide_the_original(tmp_path):
    original, fork = chat(100), ClaudeCodeLog("fork")
    fork.user("The summary", isCompactSummary=True)
    kept = original.records[-1]
    fork.records.append(kept | {"message": kept["message"] | {"usage": anthropic_usage(Usage())}})
    assert prompts(tmp_path, fork, original) == [100]


def test_a_compaction_that_claude_code_keeps_beside_the_transcript_is_paid_for(tmp_path):
    log = ClaudeCodeLog(isSidechain=True, agentId="model-calls")
    log.add("attachment", attachment={"type": "model_call", "sent": {"model": "claude-haiku-4-5"}})
    log.user("Summarise")
    log.add("attachment", attachment={"type": "model_call", "came": {"usage": anthropic_usage(Usage(7000))}})
    write_lines(tmp_path / "s1/subagents/model-calls/calls.jsonl.record", log.records)
    assert [(turn.model, turn.usage) for turn in paid(tmp_path)] == [("claude-haiku-4-5", Usage(7000))]


def test_a_codex_request_counts_once_whichever_of_its_two_reports_it_has(tmp_path):
    log = ask(ask(ask(CodexLog(), 100, record="r1"), 200), 300, record="r3", count=False)
    log.add("token_usage_record", {"response_id": "compaction", "usage": {"input_tokens": 400}})
    log.add("compacted", {"message": "The summary"})
    log.usage(Usage(400))
    ask(log, 500).add("token_usage_record", {"response_id": "r5", "usage": {"input_tokens": 500}})
    log.add("world_state", {})
    found = [(turn.id, turn.usage.prompt) for turn in paid(tmp_path, log)]
    assert found == [("r1", 100), ("", 200), ("r3", 300), ("compaction", 400), ("r5", 500)]


def test_codex_is_priced_at_the_tier_that_was_in_force(tmp_path):
    log = CodexLog(model="gpt-5.4")
    for settings in ({}, {"service_tier": "priority"}, {"service_tier": "fast"}, {"service_tier": "flex"}, {}):
        log.add("event_msg", {"type": "thread_settings_applied", "thread_settings": settings})
        ask(log, 1000)
    costs = [charge_for(Prices(), turn).usd for turn in paid(tmp_path, log)]
    assert [cost / costs[0] for cost in costs] == pytest.approx([1, 2, 2, 0.5, 1])


@pytest.mark.parametrize("inherited", [slice(-1, None), slice(2, None), slice(4, None, 3)])
@pytest.mark.parametrize("parent_is_newer", [False, True])
def test_what_a_codex_fork_inherits_stays_with_its_parent(tmp_path, inherited, parent_is_newer):
    parent, fork = ask(ask(CodexLog(), 100), 200), CodexLog("c2", at=START + 500, forked_from_id="c1")
    fork.records += [line | {"timestamp": stamp(fork.at)} for line in parent.records[inherited]]
    fork.total = parent.total
    ask(fork, 200)
    turns = paid(tmp_path, *([fork, parent] if parent_is_newer else [parent, fork]))
    assert [(turn.at - START, turn.usage.prompt) for turn in turns] == [(0, 100), (0, 200), (500, 200)]


def test_two_codex_forks_that_reach_the_same_totals_are_both_billed(tmp_path):
    parent, forks = ask(CodexLog(), 100), [CodexLog(name, at=START + 500, forked_from_id="c1") for name in ("c2", "c3")]
    for number, fork in enumerate(forks):
        fork.total = parent.total
        fork.add("response_item", {"type": "message", "role": "assistant", "content": f"Finding {number}"})
        fork.usage(Usage(200))
    assert prompts(tmp_path, parent, *forks) == [100, 200, 200]


def test_a_codex_fork_whose_parent_is_gone_is_billed_for_its_own_records_alone(tmp_path):
    fork = ask(CodexLog("c2", forked_from_id="c1"), 100, record="r1", thread_id="c1")
    assert prompts(tmp_path, ask(fork, 200, record="r2", thread_id="c2")) == [200]


def test_two_codex_sessions_that_are_alike_but_for_their_reply_ids_are_two(tmp_path):
    assert prompts(tmp_path, ask(CodexLog(), 100, record="r1"), ask(CodexLog("c2"), 100, record="r2")) == [100, 100]


@pytest.mark.parametrize(
    ("tokens", "usd", "said"),
    [
        (100_000, 0.2001, "agree in the 1 session"),
        (150_000, 0.3, "150,010 tokens and $0.30 there, and the requests in its transcripts come to 100,010 and $0.20"),
        (100_000, 0.5, "$0.50 there"),
    ],
)
def test_claude_codes_own_totals_check_ours(tmp_path, tokens, usd, said):
    log = chat(100_000)
    used = {"claude-sonnet-5": {"inputTokens": tokens, "outputTokens": 10}}
    log.add("cost-state", totalCostUSD=usd, startTime=START * 1000, modelUsage=used)
    log.at += 60
    log.user("One more, which no total covers yet")
    log.assistant("later", usage=Usage(5000))
    (sentence,) = checked(tmp_path, log)
    assert said in sentence


def test_a_jump_in_codexs_totals_is_said(tmp_path):
    log = ask(CodexLog(), 100)
    log.total += 5000
    assert (
        "it counts 5,300 tokens there, and the requests in its transcripts come to 300"
        in checked(tmp_path, ask(log, 200))[0]
    )
