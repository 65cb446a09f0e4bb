"""Chat streams as providers other than OpenAI send them."""

import json

import pytest

from proxy.dialects import sse
from proxy.dialects.registry import DIALECTS
from proxy.markers import EXPAND_TOOL
from proxy.usage import Usage

CHAT = DIALECTS["chat"]
USAGE = {"prompt_tokens": 800, "completion_tokens": 30}


def chunk(delta, **choice):
    return {"id": "c", "choices": [{"index": 0, "delta": delta} | choice]}


def fragment(name, arguments, **more):
    return chunk({"tool_calls": [{"function": {"name": name, "arguments": arguments}} | more]})


def relayed(*chunks):
    """The provider's bytes, those that the client got, and the reply."""
    raw = b"".join(sse.encode(each, named=False) for each in chunks) + b"data: [DONE]\n\n"
    stream = CHAT.stream(hide=True)
    seen = b"".join(map(stream.forward, sse.Splitter().feed(raw))) + stream.held()
    return raw, seen, CHAT.read_reply(stream.document(), hide=True)


def calls_in(seen):
    """As a client puts them together: by index."""
    calls = {}
    for event in sse.Splitter().feed(seen):
        for choice in event.json().get("choices", []):
            for each in choice["delta"].get("tool_calls", []):
                calls[each["index"]] = calls.get(each["index"], "") + each["function"]["arguments"]
    return calls


@pytest.mark.parametrize("index", [{}, {"index": 0}, {"index": None}])
@pytest.mark.parametrize("ids", ["abc", "aaa", ["", "", ""]])
def test_calls_stay_apart_whatever_their_indices_and_ids(index, ids):
    _, seen, reply = relayed(
        fragment(EXPAND_TOOL, '{"id":', id=ids[0], **index),
        fragment(None, '"m1"}', **index),
        fragment("bash", '{"command":"ls"}', id=ids[1], **index),
        fragment("bash", '{"command":', id=ids[2], **index),
        fragment(None, '"pwd"}', **index),
    )
    assert [part.call.input for part in reply.of_kind("hidden")] == [{"id": "m1"}]
    assert calls_in(seen) == {0: '{"command":"ls"}', 1: '{"command":"pwd"}'}


def test_interleaved_calls_that_repeat_their_name_are_told_apart_by_id():
    pieces = [("a", '{"x":'), ("b", '{"x":'), ("a", "1}"), ("b", "2}")]
    raw, seen, reply = relayed(*(fragment("bash", piece, id=call_id) for call_id, piece in pieces))
    assert [(part.call.name, part.call.input) for part in reply.of_kind("call")] == [("bash", {"x": n}) for n in (1, 2)]
    assert seen == raw


@pytest.mark.parametrize("names", [("", EXPAND_TOOL), (EXPAND_TOOL[:7], EXPAND_TOOL[7:])])
def test_a_recovery_call_whose_name_comes_late_stays_hidden(names):
    _, seen, reply = relayed(fragment(names[0], "", id="a", index=0), fragment(names[1], '{"id":"m1"}', index=0))
    assert (calls_in(seen), len(reply.of_kind("hidden"))) == ({}, 1)


def test_a_hidden_call_keeps_the_signature_that_gemini_wants_back():
    signed = {"google": {"thought_signature": "c2ln"}}
    _, _, reply = relayed(fragment(EXPAND_TOOL, "{}", id="a", extra_content=signed))
    assert reply.of_kind("hidden")[0].value["extra_content"] == signed


THINKING = {"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}


def test_content_in_parts_is_relayed_as_it_came_and_read():
    parts = [THINKING, {"type": "text", "text": "Do"}]
    raw, seen, reply = relayed(chunk({"content": parts}), chunk({"content": "ne"}) | {"usage": USAGE})
    assert (seen, reply.visible, reply.usage) == (raw, [{"text": "Done"}], Usage(800, output_tokens=30))


def test_whole_replies_in_parts_are_joined_with_their_text():
    def reply(text):
        message = {"role": "assistant", "content": [THINKING, {"type": "text", "text": text}]}
        return CHAT.read_reply({"choices": [{"message": message}]})

    joined = CHAT.join([reply("Looking. "), reply("Found.")], "")
    assert joined["choices"][0]["message"]["content"] == [THINKING, {"type": "text", "text": "Looking. Found."}]


@pytest.mark.parametrize(
    "closing",
    [
        [{"usage": USAGE}],
        [{"choices": None, "usage": USAGE}],
        [chunk({}, finish_reason="stop", usage=USAGE)],
        [chunk({}, finish_reason="stop") | {"x_groq": {"id": "req_1", "usage": USAGE}}],
        [chunk({}) | {"usage": USAGE}, {"choices": [], "usage": dict.fromkeys(USAGE, 0)}],
    ],
    ids=json.dumps,
)
def test_usage_is_found_wherever_it_stands(closing):
    raw, seen, reply = relayed(chunk({"content": "Hi"}), *closing)
    assert (seen, reply.usage) == (raw, Usage(800, output_tokens=30))
