"""What the `cache:` keys say: a number of pings and a floor for each kind of wait."""

from proxy.cachemodel.lifetimes import FIVE_MINUTES, HOUR
from proxy.cachemodel.policies.base import Arrival, IdleThread, Policy

_EXTRA_PINGS = {"background": 3, "human": 1}


class WaitPlan(Policy):
    def lifetime(self, arrival: Arrival) -> int:
        lengthened = arrival.config.one_hour_always and arrival.main and arrival.asked
        return max(arrival.asked, HOUR) if lengthened else arrival.asked

    def pings(self, thread: IdleThread) -> int:
        config = thread.config
        pings = _pings(thread)
        covered = config.keepalive_wait_plan and config.one_hour_always and thread.main
        if not pings or thread.is_barred or thread.prefix < floor_of(thread) or covered:
            return 0
        if thread.lifetime >= HOUR:
            return config.keepalive_max_pings_1h if thread.lifetime == HOUR else 0
        return pings if thread.lifetime <= FIVE_MINUTES else min(pings, config.keepalive_max_pings)


def floor_of(thread: IdleThread) -> int:
    """A machine comes back more surely than a person, so a smaller prefix is worth holding for it."""
    config = thread.config
    for_a_machine = not thread.main or thread.waiting_for in ("own_tool", "background", "teammate")
    if config.keepalive_wait_plan and for_a_machine:
        return min(config.keepalive_tool_wait_min_prefix_tokens, config.keepalive_min_prefix_tokens)
    return config.keepalive_min_prefix_tokens


def _pings(thread: IdleThread) -> int:
    config, usual = thread.config, thread.config.keepalive_max_pings
    if not config.keepalive_wait_plan or not usual:
        return usual
    if thread.waiting_for in ("done", "retry", "no_tool_yet"):
        return 0
    if thread.waiting_for == "own_tool":
        return config.keepalive_tool_wait_max_pings
    return usual + (_EXTRA_PINGS.get(thread.waiting_for, 0) if thread.main else 0)
