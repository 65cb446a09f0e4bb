"""One lifetime for every request."""

from dataclasses import dataclass

from proxy.cachemodel.policies.base import Arrival, Policy


@dataclass(frozen=True)
class Fixed(Policy):
    seconds: int

    def lifetime(self, arrival: Arrival) -> int:
        return self.seconds
