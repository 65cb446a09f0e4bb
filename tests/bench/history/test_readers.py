import gzip
import os
import tracemalloc
from dataclasses import replace

import pytest
import zstandard

from bench.history import readers
from bench.history.readers import History, claude_code
from bench.simulator.exchange import encode
from bench.simulator.provider import APIS
from bench.simulator.stories import session
from proxy.errors import BadOption
from proxy.usage import Usage
from tests.support.transcripts import (
    SOME_USAGE,
    START,
    ClaudeCodeLog,
    CodexLog,
    billed,
    write_corpus_file,
    write_lines,
    write_transcript,
)


def read(*paths):
    history = History(paths)
    return list(history.conversations()), dict(+history.skipped)


def own_turns(conversations):
    return [turn for conversation in conversations for turn in conversation.turns if not turn.copied]


def call(call_id):
    return {"type": "tool_use", "id": call_id, "name": "Bash", "input": {"command": "ls"}}


def result(call_id):
    return [{"type": "tool_result", "tool_use_id": call_id, "content": "ok"}]


def chat(*reply_ids, **fields):
    log = ClaudeCodeLog(**fields)
    for reply_id in reply_ids:
        log.user(f"Question before {reply_id}")
        log.assistant(reply_id)
    return log


def test_one_reply_on_three_lines_and_in_two_sessions_is_one_request(tmp_path):
    log = ClaudeCodeLog()
    log.user("Hello")
    for text, output in (("a", 9), ("b", 9), ("c", 159)):
        log.assistant("m1", text, replace(SOME_USAGE, output_tokens=output))
    os.utime(write_lines(tmp_path / "z-first.jsonl", log.records), (1, 1))
    log.fields["sessionId"] = "resumed"
    log.user("Go on")
    log.assistant("m2")
    write_lines(tmp_path / "a-resumed.jsonl", log.records)

    (first, resumed), skipped = read(tmp_path)
    assert [(turn.id, turn.usage.output_tokens) for turn in own_turns([first, resumed])] == [("m1", 159), ("m2", 50)]
    assert (first.session, resumed.session, first.project) == ("s1", "resumed", "shop")
    assert [block["text"] for block in resumed.messages[1]["content"]] == ["a", "b", "c"]
    assert skipped == {"copied_requests": 1}


def test_calls_and_results_that_were_written_in_turns_are_gathered_and_paired(tmp_path):
    log = chat()
    log.user("Look")
    log.assistant("m1", call("a"))
    log.user(result("a"))
    log.assistant("m1", call("interrupted"))
    log.user(result("stray"))
    log.user("Stop that")
    log.assistant("m2")
    ((conversation,), _) = read(write_lines(tmp_path / "t.jsonl", log.records))
    _, calls, results, _ = (message["content"] for message in conversation.messages)
    assert [block["id"] for block in calls] == ["a", "interrupted"]
    assert [block.get("tool_use_id") for block in results] == ["a", "interrupted", None]


def test_a_compaction_a_rewind_and_a_subagent_each_begin_a_conversation(tmp_path):
    log = chat("m1")
    after_first = log.add("system", subtype="turn_duration")
    log.user("A wrong turn")
    log.assistant("m2")
    log.user("Try again", parentUuid=after_first)
    log.assistant("m3")
    log.records += chat("side", isSidechain=True, agentId="a7").records
    log.add("system", subtype="compact_boundary")
    log.user("The summary", isCompactSummary=True)
    log.assistant("m4")
    conversations, _ = read(write_lines(tmp_path / "t.jsonl", log.records))
    found = {tuple(turn.id for turn in each.turns): each.subagent for each in conversations}
    assert found == {("m1", "m2"): "", ("m1", "m3"): "", ("side",): "a7", ("m4",): ""}
    assert len(own_turns(conversations)) == 5


def test_codex_usage_that_is_repeated_or_copied_into_a_fork_counts_once(tmp_path):
    log = CodexLog()
    log.say("user", "Hello")
    log.say("assistant", "Hi")
    log.usage(Usage(fresh_input=100, cache_read=900, output_tokens=7))
    log.records.append(log.records[-1])
    os.utime(write_lines(tmp_path / "parent.jsonl", log.records), (1, 1))
    fork = CodexLog("c2", at=START + 99, source={"subagent": {"thread_spawn": {"parent_thread_id": "c1"}}})
    write_lines(tmp_path / "fork.jsonl", fork.records + log.records)
    conversations, skipped = read(tmp_path)
    assert [turn.usage for turn in own_turns(conversations)] == [Usage(100, 900, output_tokens=7)]
    assert skipped == {"copied_requests": 1}


def test_a_codex_compaction_is_paid_for_and_begins_a_conversation(tmp_path):
    log = CodexLog()
    log.say("user", "Hello")
    log.item({"type": "function_call", "name": "exec_command", "arguments": "{}", "call_id": "aborted"})
    log.usage(Usage(1000))
    log.usage(Usage(1100))
    log.add("compacted", {"message": "The summary"})
    log.say("assistant", "Hi")
    log.usage(Usage(300))
    conversations, _ = read(write_lines(tmp_path / "t.jsonl", log.records))
    assert [[turn.usage.prompt for turn in each.turns] for each in conversations] == [[1000, 1100], [300]]
    assert len(billed(conversations[0]).turns) == 2


@pytest.mark.parametrize(("seed", "key"), [(0, "messages"), (2, "input")])
def test_a_transcript_gives_back_the_conversation_that_was_recorded(tmp_path, seed, key):
    recorded = billed(session(seed, START, tasks=1)[0])
    ((found,), _) = read(write_transcript(tmp_path / "t.jsonl", recorded))
    prompts = [APIS[each.dialect].read(encode({"model": "m", key: each.messages})) for each in (found, recorded)]
    assert prompts[0].blocks == prompts[1].blocks
    assert [(t.upto, t.model, t.usage) for t in found.turns] == [(t.upto, t.model, t.usage) for t in recorded.turns]
    assert [turn.at for turn in found.turns] == pytest.approx([turn.at for turn in recorded.turns], abs=0.001)


def test_a_corpus_file_gives_back_its_conversation(tmp_path):
    recorded = session(2, START, tasks=1)[0]
    ((found,), _) = read(write_corpus_file(tmp_path / "one.json.gz", recorded))
    assert (found.name, found.agent, found.tools, found.messages) == ("one", "codex", recorded.tools, recorded.messages)


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("t.jsonl", lambda text: text.encode("utf-8-sig")),
        ("t.jsonl", lambda text: text.encode("utf-16")),
        ("t.jsonl", lambda text: text.replace("\n", "\r\n\r\n").encode()),
        ("t.jsonl.gz", lambda text: gzip.compress(text.encode())),
        ("t.jsonl.zst", lambda text: zstandard.compress(text.encode())),
    ],
)
def test_a_transcript_reads_the_same_however_it_was_saved(tmp_path, name, save):
    clean = write_lines(tmp_path / "clean" / "t.jsonl", chat("m1", "m2").records)
    (tmp_path / name).write_bytes(save(clean.read_text()))
    assert read(tmp_path / name) == read(clean)


def test_what_cannot_be_read_is_counted_and_the_rest_is_kept(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(readers, "LONGEST_RECORD", 2000)
    log = chat("m1")
    log.add("invented-next-year")
    log.user([{"type": "text", "text": 5}])
    log.add("assistant", message={"id": "m", "content": "x", "usage": {"input_tokens": -1}})
    log.user("x" * 5000)
    log.user("Still there?")
    log.assistant("m2")
    path = write_lines(tmp_path / "files" / "t.jsonl", [[], 7, None, *log.records])
    path.write_bytes(path.read_bytes() + b'\xff\xfe\n{"type": "assistant", "mess')
    (tmp_path / "files" / "nothing.jsonl").touch()
    (tmp_path / "files" / "cut.json.gz").write_bytes(gzip.compress(b"{}" * 99)[:-9])
    (tmp_path / "files" / "other.json.gz").write_bytes(gzip.compress(b"[1]"))
    (tmp_path / "empty").mkdir()
    conversations, skipped = read(tmp_path / "files", tmp_path / "empty")
    assert [turn.id for turn in own_turns(conversations)] == ["m1", "m2"]
    assert skipped == {
        "unknown_records": 1,
        "broken_lines": 7,
        "oversized_lines": 1,
        "files_without_requests": 1,
        "unreadable_files": 2,
        "empty_folders": 1,
    }
    assert "other.json.gz: Expected `object`, got `array`" in caplog.text


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("[", "not one whole JSON record"),
        ('{"type": "response_item", "payload": {}}', "the field 'timestamp' is missing"),
        ('{"type": "user", "uuid": 7}', "Expected `str`, got `int` - at `$.uuid`"),
    ],
)
def test_the_first_broken_line_is_named_with_its_cause(tmp_path, line, cause):
    path = write_lines(tmp_path / "t.jsonl", chat("m1").records)
    path.write_text(f"{path.read_text()}\n{line}\n]")
    history = History([path])
    assert len(list(history.conversations())) == 1
    assert history.first_broken_line == f"{path.resolve()}, line 4: {cause}"


def test_a_transcript_is_never_held_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(claude_code, "LARGEST_CONVERSATION", 200_000)
    log = ClaudeCodeLog()
    for number in range(200):
        log.user("x" * 50_000)
        log.assistant(f"m{number}")
    history = History([write_lines(tmp_path / "t.jsonl", log.records)])
    tracemalloc.start()
    requests = sum(len(conversation.turns) for conversation in history.conversations())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert requests == 200
    assert peak < history.size / 5


def test_the_agents_usual_folders_are_read_by_default(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("CLAUDE_CONFIG_DIR", raising=False)
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "elsewhere"))
    write_lines(tmp_path / ".claude/projects/shop/s1.jsonl", chat("m1").records)
    log = CodexLog()
    log.say("assistant", "Hi")
    write_lines(tmp_path / "elsewhere/sessions/2027/01/15/rollout.jsonl", log.records)
    assert {conversation.agent for conversation in read()[0]} == {"claude-code", "codex"}


def test_a_path_that_is_not_there_is_named(tmp_path):
    with pytest.raises(BadOption, match="typo"):
        History([tmp_path / "typo"])
