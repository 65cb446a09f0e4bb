"""Every policy, by name. The live keep-alive, `replay` and the simulation of a history all take theirs from here."""

from proxy.cachemodel.lifetimes import FIVE_MINUTES, HOUR
from proxy.cachemodel.policies.adaptive import Adaptive
from proxy.cachemodel.policies.base import Policy
from proxy.cachemodel.policies.fixed import Fixed
from proxy.cachemodel.policies.keepalive import PingEveryPause
from proxy.cachemodel.policies.observed import Observed
from proxy.cachemodel.policies.wait_plan import WaitPlan

OPTIMAL = Policy("optimal", "The least that any policy could have cost, knowing when each request would come.")
"""It needs hindsight, so only `simulation.simulate` can run it."""

POLICIES: dict[str, Policy] = {
    policy.name: policy
    for policy in (
        Fixed("no-cache", "Every token is billed as fresh input.", 0),
        Fixed("fixed-5m", "A 5-minute cache.", FIVE_MINUTES),
        Fixed("fixed-1h", "A 1-hour cache.", HOUR),
        PingEveryPause("keepalive-5m", "A 5-minute cache, and pings in every pause.", FIVE_MINUTES),
        PingEveryPause("keepalive-5m-once", "A 5-minute cache, and one ping a pause.", FIVE_MINUTES, once=True),
        PingEveryPause("keepalive-1h", "A 1-hour cache, and pings in every pause.", HOUR),
        PingEveryPause("keepalive-1h-once", "A 1-hour cache, and one ping a pause.", HOUR, once=True),
        PingEveryPause(
            "stop-reason-gated", "A 5-minute cache, pinged once a turn has ended.", FIVE_MINUTES, after_turns_only=True
        ),
        Observed("observed-policy", "The lifetime that each request had, with no pings."),
        WaitPlan("auto", "The client's lifetime, and pings by what the thread is waiting for."),
        Adaptive("adaptive", "Pings and lifetime fitted to the account's earlier pauses."),
        OPTIMAL,
    )
}
