"""A finished exchange, as the keep-alive and the accountant get it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from proxy.dialects.replies import Reply
from proxy.dialects.rounds import Round
from proxy.pipeline.request import Prepared


@dataclass(frozen=True, kw_only=True)
class Delivery:
    """How it went on the wire."""

    status: int = 200
    whole: bool = True
    """The last round's reply was received to its end."""
    limits: Mapping[str, str] = field(default_factory=dict)
    cg_latency_ms: float = 0.0
    upstream_ms: float = 0.0
    ttfb_ms: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Completed(Delivery):
    prepared: Prepared
    body: bytes = field(repr=False)
    """What the last round sent."""
    replies: tuple[Reply, ...]
    rounds: tuple[Round, ...]
    recovered: tuple[str, ...] = field(repr=False)

    @property
    def failed(self) -> bool:
        return self.status >= 300 or not self.whole
