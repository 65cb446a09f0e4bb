"""A worker remembers little of a thread, and what it remembers never changes what it reads."""

import gc
import json
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.simulator.exchange import encode
from proxy import tokens
from proxy.dialects.conversation import Conversation
from proxy.dialects.memo import Memo
from proxy.dialects.registry import DIALECTS
from proxy.dialects.spans import Unparsable
from proxy.dialects.transcripts import Transcripts
from tests.support.agent import bash, prose
from tests.support.offline import Rig, begin

ANTHROPIC = DIALECTS["anthropic"]


def long_thread(rig, dialect, turns):
    client = rig.client(dialect)
    for turn in range(turns):
        rig.turn(client, bash(f"./job {turn}"))
        rig.answer(client, "\n".join(f"{client.session} {turn} {line} is done" for line in range(12)))
    return client


@pytest.mark.parametrize("preset", ["conservative", "economy", "codesafe"])
@pytest.mark.parametrize("dialect", ["anthropic", "responses"])
def test_a_request_parses_only_the_end_of_its_thread(preset, dialect):
    rig = Rig(preset)
    client = long_thread(rig, dialect, turns=16)
    exchange = begin(rig, client)
    rig.accountant.outcome(exchange.completed())
    messages = exchange.prepared.conversation.messages
    assert len(messages) > 30
    assert [index for index in messages.parsed if 8 <= index < len(messages) - 4] == []


def test_no_text_of_a_thread_stays_in_memory():
    messages = [{"role": role, "content": f"{n} {prose(5000)}"} for n in range(50) for role in ("user", "assistant")]
    body, transcripts = encode({"model": "m", "messages": messages}), Transcripts()
    tokens.warm_up()
    tracemalloc.start()
    Conversation(ANTHROPIC, body, Memo(), transcripts).messages.token_counts()
    gc.collect()
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert len(body) > 2_000_000
    assert kept < 1000 * len(messages)


def test_a_forgotten_thread_is_not_counted_again(monkeypatch):
    body = encode({"model": "m", "messages": [{"role": "user", "content": prose(300)}]})
    counts = Conversation(ANTHROPIC, body, Memo()).messages.token_counts()
    assert counts[0] >= 300
    monkeypatch.delattr(tokens, "count_tokens")
    assert Conversation(ANTHROPIC, body, Memo()).messages.token_counts() == counts


def test_a_forgotten_thread_gets_the_same_edits():
    remembering, forgetting = Rig("economy"), Rig("economy")
    sent = []
    for rig in (remembering, forgetting):
        client = rig.client()
        for turn in range(14):
            if rig is forgetting:
                rig.restart()
            step = rig.turn(client, bash(f"./job {turn}"))
            rig.answer(client, "\n".join(f"line {line} of the listing is here" for line in range(turn % 3, 60)))
        sent.append(list(step.results.values()))
    assert sent[0] == sent[1]
    assert any("<<cg:" in text for text in sent[0])


CHANGES = st.lists(st.tuples(st.sampled_from(["add", "add", "change", "drop", "cut"]), st.integers(0, 30)), max_size=20)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(CHANGES, st.sampled_from([None, 1]))
def test_a_thread_reads_the_same_however_it_changed_since_it_was_remembered(changes, indent):
    transcripts, texts = Transcripts(), [prose(600), *"abcdefgh"]
    for step, (change, number) in enumerate(changes):
        at = 1 + number % len(texts)
        texts = {
            "add": [*texts, *(f"{step}.{n}" for n in range(number % 8))],
            "change": [*texts[:at], "z", *texts[at + 1 :]],
            "drop": [*texts[:at], *texts[at + 1 :]],
            "cut": texts[:at],
        }[change]
        messages = [{"role": "user", "content": text} for text in texts]
        body = json.dumps({"model": "m" * (step // 8), "messages": messages, "n": step}, indent=indent).encode()
        known, fresh = Conversation(ANTHROPIC, body, Memo(), transcripts), Conversation(ANTHROPIC, body, Memo())
        assert (known.chain, known.spans, known.fields) == (fresh.chain, fresh.spans, fresh.fields)
        assert [message.words for message in known.messages] == texts


@pytest.mark.parametrize("ending", [b'],"model":"other"}', b'],"messages":[]}', b",]}", b"]", b"5]}", b".5]}", b"]} x"])
def test_a_bad_ending_is_refused_after_a_start_that_is_known(ending):
    transcripts, message = Transcripts(), b'{"role":"user","content":"a"}'
    start = b'{"model":"m","messages":[' + b",".join([message] * 3)
    Conversation(ANTHROPIC, start + b",".join([b"", *[message] * 3]) + b"]}", Memo(), transcripts)
    with pytest.raises(Unparsable):
        Conversation(ANTHROPIC, start + ending, Memo(), transcripts)
