import threading
from queue import SimpleQueue

import pytest

from proxy.accounting import queue
from proxy.accounting.queue import AccountingQueue
from tests.support.agent import bash, long_log
from tests.support.idle import Idle
from tests.support.offline import PRICES, Rig, answer, begin
from tests.support.samples import SEARCH_HITS


def saved(outcome):
    return outcome.money.baseline_cost_usd - outcome.money.cost_usd


def reports(rig, count, client=None):
    client = client or rig.client(stream=False)
    for _ in range(count):
        exchange = begin(rig, client)
        exchange.take_whole(answer(rig, client, exchange, bash()))
        client.keep(exchange.conclude(), streamed=False)
        rig.answer(client, SEARCH_HITS)
        yield exchange.completed()


@pytest.mark.parametrize("limit", ["BEHIND_BYTES", "MAX_WAITING_BYTES", "_STOP_SECONDS"])
def test_a_queue_that_is_behind_keeps_every_cost_and_counts_what_it_skipped(monkeypatch, limit):
    monkeypatch.setattr(queue, limit, 0)
    rig, outcomes, submitted = Rig("safe"), [], threading.Event()
    with AccountingQueue(PRICES, rig.store, [lambda outcome: submitted.wait(), outcomes.append]) as accounting:
        for report in reports(rig, 8):
            accounting.submit(report)
        threading.Timer(0.1, submitted.set).start()

    skipped = [each for each in outcomes if not each.tokens_before]
    assert sum(each.money.cost_usd for each in outcomes) == pytest.approx(rig.provider.bill)
    assert len(skipped) >= 6
    assert accounting.counts() == {"bytes": 0, "unaccounted": 0, "unmeasured": len(skipped)}
    assert all(each.money.baseline_cost_usd == pytest.approx(each.money.cost_usd) for each in skipped)
    assert [each.cache_miss_reason for each in outcomes] == ["cold_start", *["hit"] * 7]


def test_requests_after_a_skipped_one_are_measured_as_if_it_had_been():
    whole, gapped = Rig("safe"), Rig("safe")
    expected = [whole.accountant.outcome(report) for report in reports(whole, 6)]
    ways = [gapped.accountant.outcome, *[gapped.accountant.without_recount] * 3, *[gapped.accountant.outcome] * 2]
    found = [account(report) for account, report in zip(ways, reports(gapped, 6), strict=True)]

    assert found[2].inventory.uses == expected[2].inventory.uses != ()
    for ours, theirs in zip(found[4:], expected[4:], strict=True):
        assert ours.saved_unique == theirs.saved_unique
        assert saved(ours) == pytest.approx(saved(theirs), rel=0.05)


@pytest.mark.parametrize(
    ("preset", "cache", "line"),
    [("economy", {}, "rewrite_usd"), ("off", {"strategy": "1-hour-always"}, "keepalive_saved_usd")],
)
def test_a_skipped_recount_hides_no_cost_of_ours(monkeypatch, preset, cache, line):
    def cost():
        idle = Idle(preset, **cache)
        agent = idle.agent()
        for turn in range(50):
            idle.turn(agent, bash(f"cat file{turn}"), long_log(60, turn))
        return abs(sum(getattr(each.money, line) for each in idle.requests))

    measured = cost()
    monkeypatch.setattr(queue.Accountant, "outcome", queue.Accountant.without_recount)

    assert cost() >= 0.999 * measured > 0


def test_a_request_for_a_summary_is_counted_however_far_behind_the_queue_is(monkeypatch):
    monkeypatch.setattr(queue, "BEHIND_BYTES", -1)
    rig, outcomes = Rig("safe"), []
    client = rig.client(stream=False)
    with AccountingQueue(PRICES, rig.store, [outcomes.append]) as accounting:
        for kind in ("main", "compaction"):
            exchange = begin(rig, client, headers={"x-claude-code-request-class": kind})
            exchange.take_whole(answer(rig, client, exchange, "Done."))
            accounting.submit(exchange.completed())
    assert [bool(each.tokens_before) for each in outcomes] == [False, True]


def test_in_a_rush_a_long_thread_that_is_new_to_the_worker_is_measured_by_a_sample_until_it_is_calm(monkeypatch):
    def outcomes(rush):
        rig, found = Rig("safe"), SimpleQueue()
        client = rig.client(stream=False)
        for turn in range(40):
            rig.turn(client, bash(f"cat file{turn}"))
            rig.answer(client, long_log(60, turn))
        rig.restart()
        with AccountingQueue(PRICES, rig.store, [found.put]) as accounting:
            for turn, report in enumerate(reports(rig, 6, client)):
                monkeypatch.setattr(queue, "_RUSH_WAITING", 0 if rush and turn < 5 else 2)
                accounting.submit(report)
                yield found.get(timeout=30), sum(each.tokens is None for each in report.prepared.conversation.facts)

    (exact, uncounted_when_calm), (sampled, uncounted) = (zip(*outcomes(rush), strict=True) for rush in (False, True))
    assert not any(uncounted_when_calm)
    assert uncounted[-2] > 60 and uncounted[-1] == 0
    assert sampled[-1].tokens_before == pytest.approx(exact[-1].tokens_before, rel=0.002)
    for ours, theirs in zip(sampled[1:], exact[1:], strict=True):
        assert ours.saved_unique == theirs.saved_unique > 0
        assert ours.tokens_before == pytest.approx(theirs.tokens_before, rel=0.1)
        assert saved(ours) == pytest.approx(saved(theirs), rel=0.02)
