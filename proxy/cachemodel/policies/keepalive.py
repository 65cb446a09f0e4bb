"""One lifetime, and the same number of pings in every pause."""

from dataclasses import dataclass

from proxy.cachemodel.policies.base import IdleThread
from proxy.cachemodel.policies.fixed import Fixed
from proxy.cachemodel.waits import TURN_ENDS


@dataclass(frozen=True, kw_only=True)
class PingEveryPause(Fixed):
    once: bool = False
    after_turns_only: bool = False

    def pings(self, thread: IdleThread) -> int:
        if self.after_turns_only and thread.stop_reason not in TURN_ENDS:
            return 0
        return 1 if self.once else thread.config.keepalive_max_pings
