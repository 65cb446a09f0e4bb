"""What the ledger forgets, and how a thread goes on afterwards. These use the real store, on a virtual clock."""

import asyncio
import copy
from dataclasses import replace
from types import SimpleNamespace

import pytest

from proxy.ledger import expiry
from proxy.ledger.database import DatabaseStore
from proxy.ledger.sealing import row_id
from proxy.models import SealedRecord
from proxy.pipeline.experiments import ARM_HEADER
from proxy.relay import engine
from tests.support.agent import bash, long_log
from tests.support.offline import Rig, begin, repeats
from tests.support.provider import BOUND_MODEL
from tests.support.samples import search_hits

DAY, RETENTION = 86_400, 30 * 86_400
pytestmark = pytest.mark.django_db(databases=["ledger"], transaction=True)


def stored_rig(preset="conservative", **settings):
    rig = Rig(preset, **settings)
    rig.store = DatabaseStore()
    rig.restart()
    return rig


def work(rig, client, turns=3, **more):
    """The last step. Every result is one that the default preset can shrink."""
    for _ in range(turns):
        step = rig.turn(client, bash("grep -rn value src"), **more)
        rig.answer(client, search_hits(f"name{len(client.messages)}"))
    return step


def rows_after(rig, days):
    rig.clock.advance(days * DAY)
    sum(expiry.expire(rig.clock.now(), RETENTION))
    return SealedRecord.objects.count()


def shrunk(step):
    return [len(result) < len(search_hits()) for result in step.results.values()]


@pytest.mark.parametrize(
    ("preset", "model", "whole_for"),
    [
        ("conservative", BOUND_MODEL, 3),
        ("conservative", "claude-sonnet-4-5", 3),
        ("economy", "claude-sonnet-4-5", 30),
        ("cache", "claude-sonnet-4-5", 30),
        ("safe", BOUND_MODEL, 365),
        ("economy", BOUND_MODEL, 365),
    ],
)
def test_a_thread_is_kept_for_as_long_as_forgetting_it_could_do_harm(preset, model, whole_for):
    rig = stored_rig(preset)
    work(rig, rig.client(model=model))
    whole = SealedRecord.objects.count()
    assert rows_after(rig, whole_for - 0.1) == whole > 1
    assert rows_after(rig, 0.2) == (1 if whole_for == 3 else 0)
    assert rows_after(rig, 27) == 0


def test_a_tool_filter_is_kept_like_an_edit():
    rig = stored_rig(caller={"excluded_tools": ("Read",)})
    work(rig, client := rig.client(model=BOUND_MODEL))
    rows_after(rig, 300)
    rig.restart()
    assert work(rig, client, 1).tools == ["Bash"]


@pytest.mark.parametrize("days", [5, 40])
def test_a_bound_thread_with_no_edit_goes_on_with_the_same_bytes(days):
    rig = stored_rig()
    before = work(rig, client := rig.client(model=BOUND_MODEL))
    assert rows_after(rig, days) <= 1
    rig.restart("economy")
    assert repeats(work(rig, client, 2).forwarded, before.forwarded)


def test_a_late_first_edit_keeps_the_whole_path():
    rig = stored_rig()
    work(rig, client := rig.client(model=BOUND_MODEL))
    rig.restart("safe")
    before, whole = work(rig, client, 1), SealedRecord.objects.count()
    rig.restart("conservative")
    rig.clock.advance(300 * DAY)
    work(rig, client, 1)
    assert rows_after(rig, 300) == whole + 1
    rig.restart()
    assert shrunk(before) == [False, False, True] and repeats(work(rig, client, 1).forwarded, before.forwarded)


def test_lossless_edits_last_once_a_bound_model_has_signed_them():
    rig = stored_rig()
    work(rig, client := rig.client(model="claude-sonnet-4-5"))
    client.model = BOUND_MODEL
    before = work(rig, client, 1)
    rows_after(rig, 300)
    rig.restart()
    assert any(shrunk(before)) and repeats(work(rig, client, 1).forwarded, before.forwarded)


@pytest.mark.parametrize("preset", ["conservative", "economy"])
def test_edits_last_once_a_bound_model_has_answered_a_retry(preset):
    rig = stored_rig(preset)
    work(rig, client := rig.client(model="claude-sonnet-4-5"))
    rig.turn(client, keep=False)
    client.model = BOUND_MODEL
    before = work(rig, client, 1)
    rows_after(rig, 300)
    rig.restart()
    assert all(shrunk(before)) and repeats(work(rig, client, 1).forwarded, before.forwarded)


def test_a_thread_is_bound_by_its_answer_to_one_retry():
    rig = stored_rig()
    work(rig, client := rig.client(model="claude-sonnet-4-5"))
    rig.turn(client, keep=False)
    client.model = BOUND_MODEL
    work(rig, client, 1)
    client.model = "claude-sonnet-4-5"
    rig.restart()
    assert shrunk(work(rig, client, 1)) == [True, True, True, False]


def test_a_thread_with_a_cut_is_kept_from_its_last_retry():
    rig = stored_rig("economy")
    work(rig, client := rig.client(model="claude-sonnet-4-5"))
    rig.turn(client, keep=False)
    whole = rows_after(rig, 20)
    work(rig, client, 1)
    assert (rows_after(rig, 29), rows_after(rig, 2)) == (whole, 0)


@pytest.mark.parametrize("days", [5, 40])
@pytest.mark.parametrize(("first", "then"), [("conservative", "economy"), ("economy", "off"), ("safe", "conservative")])
def test_forks_sub_agents_and_compacted_threads_that_are_bound_go_on_with_the_same_bytes(first, then, days):
    rig = stored_rig(first)
    work(rig, main := rig.client(model=BOUND_MODEL), 2)
    fork = replace(copy.deepcopy(main), session="forked")
    helper = rig.client(model=BOUND_MODEL, prompt="Look around.", session=main.session, subagent="helper")
    compacted = rig.client(
        model=BOUND_MODEL, prompt="This is being continued from a previous conversation.", session=main.session
    )
    clients = (main, fork, helper, compacted)
    steps = [work(rig, client, 2) for client in clients]
    for preset in (then, first):
        rows_after(rig, days)
        rig.restart(preset)
        earlier, steps = steps, [work(rig, client, 1) for client in clients]
        assert all(repeats(new.forwarded, old.forwarded) for new, old in zip(steps, earlier, strict=True))


def test_thinking_stays_bound_when_the_record_that_said_so_has_expired():
    rig = stored_rig()
    work(rig, client := rig.client(model=BOUND_MODEL))
    client.model = "claude-sonnet-4-5"
    work(rig, client)
    assert rows_after(rig, 5) == 1
    assert not any(shrunk(work(rig, client, 2)))


@pytest.mark.parametrize("dialect", ["anthropic", "responses"])
def test_workers_agree_on_a_thread_whose_lossless_edits_expired_though_one_remembers_them(dialect):
    rig = stored_rig()
    client = rig.client(dialect)
    assert all(shrunk(work(rig, client, 4)))
    assert rows_after(rig, 5) == 1
    remembering = rig.pipeline
    rig.restart()
    forgetting, steps = rig.pipeline, []
    for rig.pipeline in (forgetting, remembering, forgetting):
        steps.append(work(rig, client, 1))
    assert shrunk(steps[-1]) == [False, False, True, True, True, True]
    assert repeats(steps[1].forwarded, steps[0].forwarded) and repeats(steps[2].forwarded, steps[1].forwarded)


def test_a_thread_that_comes_back_while_expiry_is_under_way_stays_whole():
    rig = stored_rig()
    before, whole = work(rig, client := rig.client()), SealedRecord.objects.count()
    rig.clock.advance(5 * DAY)
    next(steps := expiry.expire(rig.clock.now(), RETENTION))
    # Counting tokens reads the thread's records, and writes none.
    rig.pipeline.preview(begin(Rig(), client).prepared.request)
    assert (sum(steps), SealedRecord.objects.count()) == (0, whole)
    assert repeats(work(rig, client, 1).forwarded, before.forwarded)


def test_an_expired_request_that_is_sent_again_and_edited_does_not_join_the_old_path():
    rig = stored_rig()
    work(rig, client := rig.client(model=BOUND_MODEL), 2)
    rewound = copy.deepcopy(client)
    before = work(rig, client, 2)
    rows_after(rig, 5)
    rig.restart("safe")
    assert shrunk(work(rig, rewound, 1))[-1]
    assert repeats(work(rig, client, 1).forwarded, before.forwarded)


def test_a_session_keeps_its_arm_its_baseline_and_its_past_after_a_long_pause():
    rig = stored_rig("economy", caller={"holdout": 0.5})
    before = work(rig, client := rig.client(), 1, headers={ARM_HEADER: "control"})
    shaped = begin(rig, client).prepared.shaped
    rig.store.note_baseline(row_id(shaped.entry.secret), baseline := b"\x92\xa0\x81\xa7carried\xcd\x27\x10")
    work(rig, client)
    assert rows_after(rig, 29) == 1
    rig.restart()
    rig.turn(client)
    rig.answer(client, long_log(400))
    after = rig.turn(client)
    assert (after.outcome.arm, after.outcome.experiment) == ("control", before.outcome.experiment)
    assert after.rounds[0].raw == after.sent
    assert rig.outcomes[-2].cache_miss_reason == "ttl_expiry"
    [(row, kept)] = rig.store.baselines(row_id(shaped.keys.session_key))
    assert kept == baseline and row in {row_id(each.secret) for each in begin(rig, client).prepared.shaped.entry.path()}


def test_a_ping_or_a_retry_puts_expiry_off():
    rig = stored_rig()
    work(rig, client := rig.client(model=BOUND_MODEL))
    row = row_id(begin(rig, client).prepared.shaped.entry.secret)
    whole, now = rows_after(rig, 1), rig.clock.now()
    begin(rig, client)
    assert rows_after(rig, 2.5) == whole
    assert rig.store.claim_ping(row, sent_at=now, after=0, at=rig.clock.now(), warm_until=rig.clock.now())
    assert (rows_after(rig, 2.5), rows_after(rig, 1)) == (whole, 1)


async def test_threads_expire_when_their_time_has_passed_and_not_when_the_clock_is_set_forward(monkeypatch):
    for name in ("_FIRST_EXPIRY_SECONDS", "_EXPIRY_SECONDS", "_EXPIRY_PAUSE_SECONDS"):
        monkeypatch.setattr(engine, name, 0)
    monkeypatch.setattr(expiry, "_THREADS_PER_QUERY", 2)
    rig, left = stored_rig(), []
    for number in range(5):
        await asyncio.to_thread(work, rig, rig.client(prompt=f"Task {number}"), 2)
    moves = [
        lambda: rig.clock.jump(3650 * DAY),
        lambda: rig.clock.advance(4 * DAY),
        lambda: rig.clock.advance(27 * DAY),
    ]

    async def off_loop(call, *arguments):
        if (step := await asyncio.to_thread(call, *arguments)) is None:
            left.append(await SealedRecord.objects.acount())
            moves.pop(0)()
        return step

    with pytest.raises(IndexError):
        await engine._expire_threads(SimpleNamespace(off_loop=off_loop), rig.clock, RETENTION)
    assert left == [20, 20, 5, 0]
