"""The lifetime that each request really had."""

from proxy.cachemodel.policies.base import Arrival, Policy


class Observed(Policy):
    def lifetime(self, arrival: Arrival) -> int:
        return arrival.recorded
