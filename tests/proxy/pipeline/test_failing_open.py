import itertools
import threading
from types import SimpleNamespace

import pytest

from proxy.components.textclean import TextClean
from proxy.errors import Refused
from proxy.markers import EXPAND_TOOL
from proxy.pipeline import watchdog
from tests.support.agent import bash
from tests.support.offline import Rig, begin, repeats
from tests.support.provider import BOUND_MODEL
from tests.support.samples import SEARCH_HITS, search_hits


def edited_thread(model=BOUND_MODEL):
    rig = Rig("safe")
    client = rig.client(model=model)
    rig.turn(client)
    rig.answer(client, SEARCH_HITS)
    return rig, client, rig.turn(client)


def test_a_component_that_fails_loses_only_its_own_edit(monkeypatch):
    rig, client, _ = edited_thread()
    monkeypatch.setattr(TextClean, "reduce", lambda *_: 1 / 0)
    call = rig.answer(client, search_hits("other"))
    step = rig.turn(client)
    assert len(step.results[call]) < len(SEARCH_HITS)
    assert [(run.component, run.err) for run in step.outcome.components if run.reverted] == [
        ("textclean", "ZeroDivisionError")
    ]


def test_a_component_that_stalls_is_left_behind_and_the_next_request_is_shrunk_as_usual(monkeypatch):
    rig, client, before = edited_thread()
    released = threading.Event()
    with monkeypatch.context() as patch:
        patch.setattr(TextClean, "reduce", lambda *_: released.wait())
        patch.setattr(TextClean, "deadline", 0.01)
        call = rig.answer(client, search_hits("other"))
        step = rig.turn(client)
    assert repeats(step.forwarded, before.forwarded)
    assert len(step.results[call]) < len(SEARCH_HITS)
    assert step.gates("textclean") == {"deadline": 1}
    call = rig.answer(client, "\x1b[32mPASSED\x1b[0m and plain\n" * 40)
    assert "\x1b" not in rig.turn(client).results[call]
    released.set()


def test_a_component_that_is_slow_on_every_output_is_given_five_deadlines_in_all(monkeypatch):
    rig, client, _ = edited_thread()
    rig.answer(client, "ok")
    rig.turn(client, [bash(f"job {number}") for number in range(20)])
    rig.answer(client, *["\x1b[32mPASSED\x1b[0m and plain\n" * 40] * 20)
    seconds = SimpleNamespace(perf_counter=itertools.count(step=0.9).__next__, monotonic=lambda: 0)
    monkeypatch.setattr(watchdog, "time", seconds)
    step = rig.turn(client)
    assert sum("\x1b" in text for text in step.results.values()) == step.gates("textclean")["deadline"] == 14


def test_a_ledger_that_cannot_be_written_means_no_new_edits_and_loses_no_old_one():
    rig, client, before = edited_thread()
    rig.store.writable = False
    call = rig.answer(client, search_hits("other"))
    during = rig.turn(client)
    assert during.results[call] == search_hits("other")
    assert [run.component for run in during.outcome.components if run.discarded] == ["searchfold"]
    rig.store.writable = True
    rig.answer(client, search_hits("third"))
    after = rig.turn(client)
    rig.restart()
    rig.answer(client, "ok")
    assert repeats(rig.turn(client).forwarded, after.forwarded)
    assert repeats(after.forwarded, during.forwarded)
    assert repeats(during.forwarded, before.forwarded)


def test_a_thread_that_opens_while_the_ledger_cannot_be_written_never_gets_the_tool():
    rig = Rig("codesafe")
    client = rig.client(model=BOUND_MODEL)
    rig.store.writable = False
    assert EXPAND_TOOL not in rig.turn(client).tools
    rig.store.writable = True
    rig.restart()
    rig.answer(client, "ok")
    assert EXPAND_TOOL not in rig.turn(client).tools


def test_memory_stands_in_for_a_ledger_that_cannot_be_read():
    rig, client, before = edited_thread()
    rig.store.readable = False
    rig.answer(client, "ok")
    assert repeats(rig.turn(client).forwarded, before.forwarded)


def test_without_ledger_or_memory_a_plain_thread_goes_as_the_client_sent_it():
    rig, client, _ = edited_thread("claude-sonnet-4-5")
    rig.restart()
    rig.store.readable = False
    rig.answer(client, "ok")
    step = rig.turn(client)
    assert step.rounds[0].raw == step.sent


def bound_thread_with_a_new_edit():
    rig = Rig("codesafe")
    client = rig.client(model=BOUND_MODEL)
    rig.turn(client)
    return rig, client, rig.answer(client, SEARCH_HITS)


def assert_asked_to_retry(rig, client):
    with pytest.raises(Refused) as refusal:
        rig.turn(client)
    assert (refusal.value.status, refusal.value.retry_after) == (503, 5)


@pytest.mark.parametrize("retry_reaches", ["the same worker", "a worker that knows the thread", "a new worker"])
def test_a_bound_thread_waits_until_it_is_known_whether_its_edit_was_stored(retry_reaches):
    rig, client, call = bound_thread_with_a_new_edit()
    rig.store.confirms = False
    assert_asked_to_retry(rig, client)
    rig.store.readable = rig.store.writable = False
    if retry_reaches != "the same worker":
        first = rig.pipeline.ledger
        rig.restart()
        rig.pipeline.ledger._salts = first._salts
        if retry_reaches != "a new worker":
            rig.pipeline.ledger._entries = first._entries
    rig.clock.advance(600)
    assert_asked_to_retry(rig, client)
    rig.store.readable = rig.store.writable = rig.store.confirms = True
    retried = rig.turn(client)
    assert len(retried.results[call]) < len(SEARCH_HITS)
    rig.restart()
    rig.answer(client, "ok")
    assert repeats(rig.turn(client).forwarded, retried.forwarded)


def test_an_unconfirmed_opening_that_adds_the_tool_waits_too():
    rig = Rig("codesafe")
    rig.store.confirms = False
    assert_asked_to_retry(rig, rig.client(model=BOUND_MODEL))


@pytest.mark.parametrize(("model", "output"), [(BOUND_MODEL, "ok"), ("claude-sonnet-4-5", SEARCH_HITS)])
def test_an_unconfirmed_write_holds_up_no_request_that_it_cannot_harm(model, output):
    rig = Rig("codesafe")
    rig.turn(client := rig.client(model=model))
    call = rig.answer(client, output)
    rig.store.confirms = False
    assert rig.turn(client).results[call] == output


def test_a_worker_that_missed_a_turn_records_nothing_over_it_during_an_outage():
    rig, client, _ = bound_thread_with_a_new_edit()
    behind = rig.pipeline
    rig.restart()
    before = rig.turn(client)
    rig.answer(client, "ok")
    rig.pipeline, rig.store.readable, rig.store.writable = behind, False, False
    prepared = begin(rig, client).prepared
    assert prepared.edits_unknown
    assert prepared.body is prepared.request.body
    rig.store.readable = rig.store.writable = True
    assert repeats(rig.turn(client).forwarded, before.forwarded)


def test_records_held_in_an_outage_are_saved_without_another_request():
    rig, client, call = bound_thread_with_a_new_edit()
    rig.store.writable = False
    rig.turn(client, keep=False)
    rig.store.writable = True
    rig.pipeline.ledger.save_held()
    rig.restart()
    assert rig.turn(client).results[call] == SEARCH_HITS
