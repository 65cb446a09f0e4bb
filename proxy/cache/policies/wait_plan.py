"""What the `cache:` keys say: a number of pings and a floor for each kind of wait."""

from proxy.cache.policies.base import Arrival, Policy, Rest, Schedule
from proxy.cache.terms import FIVE_MINUTES, HOUR


class WaitPlan(Policy):
    def lifetime(self, arrival: Arrival) -> int:
        lengthened = arrival.config.one_hour_always and arrival.main and arrival.asked
        return max(arrival.asked, HOUR) if lengthened else arrival.asked

    def schedule(self, rest: Rest) -> Schedule:
        config = rest.config
        pings = _pings(rest)
        covered = config.keepalive_wait_plan and config.one_hour_always and rest.main
        if not pings or rest.is_barred or rest.prefix < floor_of(rest) or covered:
            return Schedule()
        if rest.lifetime >= HOUR:
            return Schedule(config.keepalive_max_pings_1h if rest.lifetime == HOUR else 0)
        return Schedule(pings if rest.lifetime <= FIVE_MINUTES else min(pings, config.keepalive_max_pings))


def floor_of(rest: Rest) -> int:
    """A machine comes back more surely than a person, so a smaller prefix is worth holding for it."""
    config = rest.config
    for_a_machine = not rest.main or rest.waiting_for in ("own_tool", "background", "teammate")
    if config.keepalive_wait_plan and for_a_machine:
        return min(config.keepalive_tool_wait_min_prefix_tokens, config.keepalive_min_prefix_tokens)
    return config.keepalive_min_prefix_tokens


def _pings(rest: Rest) -> int:
    config, usual = rest.config, rest.config.keepalive_max_pings
    if not config.keepalive_wait_plan or not usual:
        return usual
    if rest.waiting_for in ("done", "retry", "no_tool_yet"):
        return 0
    if rest.waiting_for == "own_tool":
        return config.keepalive_tool_wait_max_pings
    extra = {"background": config.keepalive_background_extra_pings, "human": config.keepalive_human_extra_pings}
    return usual + (extra.get(rest.waiting_for, 0) if rest.main else 0)
