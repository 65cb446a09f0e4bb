import itertools
import threading
from types import SimpleNamespace

import pytest

from proxy.components.textclean import TextClean
from proxy.errors import Refused
from proxy.markers import EXPAND_TOOL
from proxy.pipeline import watchdog
from tests.support.agent import bash
from tests.support.offline import Rig, repeats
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
    call = rig.answer(client, "\x1b[32mgreen\x1b[0m and plain\n" * 40)
    assert "\x1b" not in rig.turn(client).results[call]
    released.set()


def test_a_component_that_is_slow_on_every_output_is_given_five_deadlines_in_all(monkeypatch):
    rig, client, _ = edited_thread()
    rig.answer(client, "ok")
    rig.turn(client, [bash(f"job {number}") for number in range(20)])
    rig.answer(client, *["\x1b[32mgreen\x1b[0m and plain\n" * 40] * 20)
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


def test_without_ledger_or_memory_a_bound_thread_is_asked_to_wait_for_a_minute_at_most():
    rig, client, _ = edited_thread()
    rig.restart()
    rig.store.readable = False
    rig.answer(client, "ok")
    for _ in range(2):
        with pytest.raises(Refused) as refusal:
            rig.turn(client)
        assert (refusal.value.status, refusal.value.retry_after) == (503, 5)
        rig.clock.advance(30)
    with pytest.raises(AssertionError, match="bound to a different conversation"):
        rig.turn(client)
