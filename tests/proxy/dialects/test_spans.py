import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proxy.dialects import spans
from proxy.dialects.conversation import Conversation
from proxy.dialects.memo import Memo
from proxy.dialects.registry import DIALECTS
from proxy.dialects.spans import Unparsable, dumps, items, members, with_member
from proxy.dialects.sse import Splitter

TEXT = st.text(st.sampled_from('a"\\/\n {}[],:ué😀\ud83d'), max_size=8)
KEYS = st.lists(st.sampled_from([*'ab"\\ :é😀', "\\ud"]), max_size=4).map("".join)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=12,
)
FIELDS = ("role", "content", "type", "text", "id", "name", "input", "tool_use_id", "tool_calls", "function", "tools")
WORDS = (
    "user",
    "assistant",
    "tool",
    "text",
    "tool_use",
    "tool_result",
    "thinking",
    "function_call",
    "additional_tools",
)
NEAR_MESSAGES = st.recursive(
    st.none() | st.integers(0, 3) | st.sampled_from(WORDS),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(FIELDS), inner, max_size=5),
    max_leaves=15,
)


def parsed(raw, span):
    return json.loads(raw[span[0] : span[1]])


@given(st.dictionaries(KEYS, VALUES, max_size=5), st.sampled_from([None, 0, 2, "\t"]))
def test_every_span_holds_exactly_its_value(value, indent):
    raw = f" {json.dumps(value, indent=indent)}\n".encode()
    assert {name: parsed(raw, span) for name, span in members(raw).items()} == value
    listed = json.dumps(list(value.values()), indent=indent).encode()
    assert [parsed(listed, span) for span in items(listed)] == list(value.values())


def test_a_name_is_read_as_written_beside_half_an_emoji():
    value = {"😀": "\ud83d", "C:\\udp": 1}
    raw = json.dumps([0, value]).encode()
    assert {name: parsed(raw, span) for name, span in members(raw, items(raw)[1]).items()} == value


def test_finding_every_text_of_a_wide_message_reads_it_once_a_level(monkeypatch):
    results = [{"type": "tool_result", "tool_use_id": str(n), "content": f"{n} \ud83d"} for n in range(200)]
    raw, read, split = json.dumps({"role": "user", "content": results}).encode(), [], spans._split
    monkeypatch.setattr(spans, "_split", lambda *given: read.append(given[2][1] - given[2][0]) or split(*given))
    message = DIALECTS["anthropic"].read_raw_message(raw)
    assert [parsed(raw, message.span_of(n, raw)) for n in range(200)] == [each["content"] for each in results]
    assert sum(read) < 3 * len(raw)


@given(st.dictionaries(KEYS, VALUES, max_size=4), KEYS, VALUES)
def test_a_member_is_set_and_taken_out_without_touching_the_others(value, name, member):
    raw = json.dumps(value, indent=1).encode()
    assert json.loads(with_member(raw, name, dumps(member))) == value | {name: member}
    assert json.loads(with_member(raw, name, None)) == {key: kept for key, kept in value.items() if key != name}


@pytest.mark.parametrize(
    "raw", [b'{"a":1,"a":1}', b'{"a":1,"b":2,"a":12}', b"[1]", b"", b'{"a":' + b"[" * 9000 + b"]" * 9000 + b"}"]
)
def test_what_two_parsers_could_read_differently_is_refused(raw):
    with pytest.raises(Unparsable):
        members(raw)


@pytest.mark.parametrize("dialect", DIALECTS.values())
@given(messages=st.lists(NEAR_MESSAGES, max_size=3), tools=NEAR_MESSAGES, system=NEAR_MESSAGES)
def test_a_malformed_request_is_read_whole_or_refused(dialect, messages, tools, system):
    body = dumps({dialect.messages_key: messages, "tools": tools, "system": system, "instructions": system})
    try:
        conversation = Conversation(dialect, body, Memo())
    except Unparsable:
        return
    assert len(conversation.chain) == len(conversation.messages) + 1
    assert all(message.tokens >= 0 <= message.estimate for message in conversation.messages)
    assert dialect.parameters(conversation).tools == len(conversation.tools.declared)


@given(st.lists(st.text("ab😀:", min_size=1, max_size=5), max_size=5), st.sampled_from(["\n", "\r\n"]), st.data())
def test_events_are_the_same_wherever_the_stream_is_cut(payloads, newline, data):
    raw = "".join(f"event: x{newline}data: {payload}{newline}{newline}" for payload in payloads).encode()
    cuts = sorted(data.draw(st.lists(st.integers(0, len(raw)), max_size=20)))
    splitter = Splitter()
    events = [
        event
        for start, end in zip([0, *cuts], [*cuts, len(raw)], strict=True)
        for event in splitter.feed(raw[start:end])
    ]
    assert [event.data.decode() for event in events] == payloads
    assert b"".join(event.raw for event in events) == raw
