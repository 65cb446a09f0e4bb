"""Requests and replies that are valid but unusual, or not valid at all."""

import json
import tracemalloc
from dataclasses import replace

import pytest
from anthropic.lib.streaming._beta_messages import accumulate_event

from bench.simulator.exchange import encode
from bench.simulator.replies import Thinking
from proxy.accounting.queue import AccountingQueue
from proxy.dialects import sse
from proxy.dialects.responses import ResponsesCompaction
from tests.support.agent import DIALECTS, bash, long_log
from tests.support.offline import PRICES, Rig, answer, begin, repeats
from tests.support.provider import BOUND_MODEL
from tests.support.samples import SEARCH_HITS, expand


def offloaded(dialect="anthropic", **settings):
    """A client whose log was cut a turn ago, and the call that asks for it."""
    rig = Rig("codesafe")
    client = rig.client(dialect, **settings)
    rig.turn(client, bash("./build"))
    call = rig.answer(client, long_log(400))
    ask = expand(rig.turn(client).results[call])
    rig.answer(client, "ok")
    return rig, client, ask


def test_a_call_whose_input_is_no_object_goes_upstream_as_it_came():
    rig = Rig("safe")
    client = rig.client()
    client.messages.append(
        {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "x", "input": "{}"}]}
    )
    client.say("Go on.")
    assert begin(rig, client).body == encode(client.body())


def test_a_blank_text_before_thinking_does_not_move_it_past_a_hidden_call():
    rig, client, ask = offloaded(model=BOUND_MODEL)
    recovery = rig.turn(client, ["\n\n", Thinking(), ask], bash())
    rig.answer(client, "ok")
    assert repeats(rig.turn(client).forwarded, recovery.forwarded)


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("failure", [b'{"error":{"message":"Overloaded."}}', b"<html>"])
def test_a_hidden_round_that_fails_under_status_200_reaches_the_client_as_it_is(dialect, failure):
    rig, client, ask = offloaded(dialect, stream=False)
    exchange = begin(rig, client)
    exchange.take_whole(answer(rig, client, exchange, ask))
    assert exchange.next_round()
    exchange.take_whole(failure)
    assert not exchange.next_round()
    assert exchange.conclude() == failure


def block(index, content, *deltas, **stop):
    return [
        {"type": "content_block_start", "index": index, "content_block": content},
        *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": index, **stop},
    ]


def test_a_block_that_the_provider_withdraws_is_no_part_of_a_reply_with_a_hidden_round():
    rig, client, ask = offloaded()
    exchange = begin(rig, client)
    exchange.open_stream()
    seen = exchange.feed(answer(rig, client, exchange, ["Let me look.", ask]))
    assert exchange.next_round()
    text = {"type": "text", "text": ""}
    events = [
        {"type": "message_start", "message": {"id": "msg_2", "content": []}},
        *block(0, text, {"type": "text_delta", "text": "I will n"}, incomplete=True),
        *block(0, text, {"type": "text_delta", "text": "Found it."}),
        *block(1, {"type": "tool_use", "id": "cut", "name": "Bash", "input": {}}, incomplete=True),
        {"type": "message_delta", "delta": {"stop_reason": "max_tokens"}, "usage": {"output_tokens": 9}},
        {"type": "message_stop"},
    ]
    exchange.open_stream()
    seen += exchange.feed(b"".join(map(sse.encode, events)))
    assert not exchange.next_round()
    message, arguments = None, {}
    for event in sse.Splitter().feed(seen + exchange.conclude()):
        if (data := event.json())["type"] != "ping":
            message = accumulate_event(event=data, current_snapshot=message, json_bufs=arguments, request_headers={})
    assert [each.text for each in message.content] == ["Let me look.", "Found it."]
    client.messages.append({"role": "assistant", "content": [text | {"text": each.text} for each in message.content]})
    client.say("Go on.")
    assert repeats(rig.turn(client).forwarded, json.loads(exchange.body))


def test_a_reference_to_a_stored_reply_is_a_turn_so_that_what_was_sent_before_it_is_not_new():
    rig = Rig("safe")
    client = rig.client("responses")
    client.messages += [
        {"type": "item_reference", "id": "fc_1"},
        {"type": "function_call_output", "call_id": "1", "output": SEARCH_HITS},
        {"type": "item_reference", "id": "msg_1"},
    ]
    client.say("Go on.")
    assert begin(rig, client).body == encode(client.body())


@pytest.mark.parametrize(
    "item",
    [
        {"type": "tool_search_output", "execution": "server", "tools": []},
        {"type": "mcp_list_tools", "server_label": "docs", "tools": []},
        {"type": "program", "call_id": "p", "code": "", "fingerprint": "f"},
    ],
)
def test_what_the_provider_ran_itself_does_not_part_a_reply_from_its_hidden_round(item):
    rig, client, ask = offloaded("responses", stream=False)
    exchange = begin(rig, client)
    for reply in (ask, bash()):
        document = json.loads(answer(rig, client, exchange, reply))
        document["output"][:0] = [] if reply is ask else [item]
        exchange.take_whole(encode(document))
        exchange.next_round()
    client.keep(exchange.conclude(), streamed=False)
    rig.answer(client, "ok")
    assert repeats(json.loads(begin(rig, client).body), json.loads(exchange.body))


@pytest.mark.parametrize("keeps_id", [True, False])
def test_a_hidden_call_keeps_its_item_id_only_if_the_reasoning_before_it_does(keeps_id):
    rig, client, ask = offloaded("responses")
    rig.turn(client, [Thinking(), ask], bash())
    client.messages[-2] |= {"id": "rs_1"} if keeps_id else {}
    rig.answer(client, "ok")
    (call,) = (item for item in rig.turn(client).messages if item.get("name") == ask.name)
    assert ("id" in call) is keeps_id


def test_a_breakpoint_that_moves_on_from_an_image_changes_no_history():
    rig = Rig("safe")
    client = rig.client("responses")
    image = {"type": "input_image", "image_url": "data:image/png;base64,AAAA"}
    client.messages[0]["content"].append(image)
    unmarked = begin(rig, client).prepared.conversation.chain
    image["prompt_cache_breakpoint"] = {"mode": "explicit"}
    assert begin(rig, client).prepared.conversation.chain == unmarked


def test_a_turn_of_many_calls_takes_memory_in_proportion():
    rig = Rig("off")
    client = rig.client("responses")
    client.messages += [{"type": "function_call", "call_id": str(n), "name": "x", "arguments": ""} for n in range(1000)]
    conversation = begin(rig, client).prepared.conversation
    tracemalloc.start()
    calls = conversation.callers
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(calls[-1]) == 1000
    assert peak < 2 << 20


def test_a_request_whose_saving_cannot_be_worked_out_keeps_its_cost(monkeypatch):
    rig, outcomes = Rig("safe"), []
    client = rig.client(stream=False)
    exchange = begin(rig, client)
    exchange.take_whole(answer(rig, client, exchange, "Done."))
    monkeypatch.setattr("proxy.accounting.accountant.measure", lambda *_: 1 / 0)
    with AccountingQueue(PRICES, rig.store, [outcomes.append]) as accounting:
        accounting.submit(exchange.completed())
    (outcome,) = outcomes
    assert outcome.money.cost_usd == outcome.money.baseline_cost_usd == pytest.approx(rig.provider.bill)


@pytest.mark.parametrize("recoveries", [(True, False), (False, True), (True, True)])
def test_hidden_rounds_before_and_after_a_pause_are_replayed(recoveries):
    rig, client, ask = offloaded(model=BOUND_MODEL)
    for number, (recovers, reply) in enumerate(zip(recoveries, ("Searching.", bash()), strict=True)):
        step = rig.turn(client, *[replace(ask, id=f"ask{number}")] * recovers, reply)
    rig.answer(client, "ok")
    rig.restart()
    assert repeats(rig.turn(client).forwarded, step.forwarded)


@pytest.mark.parametrize("by_reference", [False, True])
def test_a_client_that_leaves_store_unset_gets_markers_only_if_it_resends_its_history(by_reference):
    rig = Rig("codesafe")
    client = rig.client("responses", options={"store": None})
    rig.turn(client, ["Building.", bash("./build")])
    rig.answer(client, long_log(400))
    if by_reference:
        client.messages[1] = {"type": "item_reference", "id": "msg_1"}
    assert (b"<<cg:" in begin(rig, client).body) is not by_reference


@pytest.mark.parametrize("thread", [{"type": "create"}, {"type": "continue", "previous_message_id": "msg_1"}])
def test_a_thread_that_anthropic_holds_goes_as_it_came_and_is_billed(thread):
    rig = Rig("codesafe")
    step = rig.turn(rig.client(options={"thread": thread}))
    assert step.rounds[0].content == step.sent
    assert step.outcome.money.cost_usd == pytest.approx(rig.provider.bill)


def test_openais_compaction_route_is_sent_what_was_cached_and_is_billed():
    rig, client, ask = offloaded("responses", stream=False)
    earlier = rig.turn(client, ask, bash("./build again"))
    rig.answer(client, long_log(400, 1))
    exchange = begin(rig, client, ResponsesCompaction())
    sent = json.loads(exchange.body)
    assert repeats(sent, earlier.forwarded)
    assert sent["input"][-1] == client.messages[-1]
    usage = json.loads(answer(rig, client, exchange, "A summary."))["usage"]
    compacted = encode({"object": "response.compaction", "output": sent["input"][-4:], "usage": usage})
    exchange.take_whole(compacted)
    assert not exchange.next_round()
    assert exchange.conclude() == compacted
    outcome = rig.accountant.outcome(exchange.completed())
    assert (outcome.route, outcome.waiting_for, outcome.tools_called) == ("/v1/responses/compact", "done", ())
    assert outcome.money.cost_usd == pytest.approx(rig.provider.charges[-1].usd)
