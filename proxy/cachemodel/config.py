"""The `cache:` block of the YAML file, and the named strategies that fill it in."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, field_validator, model_validator

from proxy.options import Options


@dataclass(frozen=True)
class Strategy:
    summary: str
    settings: dict[str, Any] = field(default_factory=dict)


_PINGS = {"keepalive": True}
STRATEGIES = {
    "none": Strategy("Leaves the cache as the client set it."),
    "adaptive": Strategy(
        "Learns your pauses, and pings or asks for an hour only where that is expected to pay.",
        _PINGS
        | {"keepalive_idle_seconds": 280, "keepalive_min_prefix_tokens": 0, "keepalive_tool_wait_min_prefix_tokens": 0},
    ),
    "auto": Strategy("Pings a large idle thread a fixed number of times, by what it is waiting for.", _PINGS),
    "1-ping": Strategy("As auto, with one ping fewer.", _PINGS | {"keepalive_max_pings": 1}),
    "2-ping": Strategy("As auto, and two pings on a 1-hour cache.", _PINGS | {"keepalive_max_pings_1h": 2}),
    "1-hour-head": Strategy("Caches the tools and system prompt of large requests for an hour.", {"head_ttl_1h": True}),
    "1-hour-always": Strategy("Caches each main thread for an hour, with no pings.", {"one_hour_always": True}),
}
DEFAULT_STRATEGY = "adaptive"
"""Of `run`, `install` and a new hosted service. A bare proxy has none."""
WORTH_TURNING_OFF_PCT = 1
"""It loses a little where nobody paused, and one pause wins that back. Advice to turn it off needs this much."""
_SWITCHES = {"keepalive", "head_ttl_1h", "one_hour_always"}
MAX_PINGS = 24
MAX_PINGS_1H = 3
Pings = Annotated[int, Field(ge=0, le=MAX_PINGS)]


def known_strategy(name: object) -> str:
    if not isinstance(name, str) or name not in STRATEGIES:
        raise ValueError(f"unknown cache strategy {name!r}; choose from {', '.join(STRATEGIES)}")
    return name


class CacheConfig(Options):
    strategy: str = "none"
    """Fills in the keys that are left unset."""
    keepalive: bool = False
    """Ping idle threads."""
    keepalive_subscription: bool = False
    """Ping subscription logins too. Pings spend their quota."""
    keepalive_idle_seconds: float = Field(default=240, ge=1, lt=300)
    """The time between pings on a 5-minute cache."""
    keepalive_idle_seconds_1h: float = Field(default=3540, ge=1, lt=3600)
    """The same on a 1-hour cache."""
    keepalive_max_pings: Pings = 2
    """Pings in one pause. Waiting for a person adds one, and for background work three."""
    keepalive_max_pings_1h: int = Field(default=1, ge=0, le=MAX_PINGS_1H)
    """Pings in one pause on a 1-hour cache."""
    keepalive_min_prefix_tokens: NonNegativeInt = 80_000
    """A smaller thread is not pinged while it waits for a person, or for something unknown."""
    keepalive_tool_wait_min_prefix_tokens: NonNegativeInt = 20_000
    """The same while it waits for a tool or another agent."""
    keepalive_max_usd_per_ping: float = Field(default=0.5, gt=0, allow_inf_nan=False)
    """A ping that would cost more is not sent."""
    keepalive_wait_plan: bool = True
    """What the thread waits for sets the number of pings and the floor."""
    keepalive_tool_wait_max_pings: Pings = 8
    """Pings while a thread waits for its own tool."""
    keepalive_human_waits: bool = True
    """Off: a thread that waits for a person is not pinged."""
    keepalive_predictor: Literal["", "stop-reason-gated"] = ""
    """`stop-reason-gated` pings only once the model has ended its turn."""
    keepalive_terminal_tools: tuple[str, ...] = ("StructuredOutput",)
    """A call of one of these ends its thread."""
    one_hour_always: bool = False
    """Cache main threads for an hour. They are then pinged only with `keepalive_wait_plan` off."""
    head_ttl_1h: bool = False
    """Cache the tools and system prompt of large requests for an hour."""
    head_ttl_min_tokens: NonNegativeInt = 50_000
    """How large such a request must be."""

    _known = field_validator("strategy", mode="before")(known_strategy)

    @model_validator(mode="after")
    def _filled_in(self) -> Self:
        # Past `model_fields_set`, which goes on naming only what the user wrote.
        settings = STRATEGIES[self.strategy].settings
        vars(self).update({key: value for key, value in settings.items() if key not in self.model_fields_set})
        return self

    def with_strategy(self, name: str) -> "CacheConfig":
        """The strategy wins over the keys that it sets. The others, such as the cost ceiling, stay."""
        replaced = _SWITCHES | set(STRATEGIES[known_strategy(name)].settings)
        return CacheConfig.model_validate(self.model_dump(exclude_unset=True, exclude=replaced) | {"strategy": name})

    def or_strategy(self, name: str) -> "CacheConfig":
        """That strategy, unless the user named one or set a switch. Their other keys stay."""
        if self.model_fields_set & {"strategy", *_SWITCHES}:
            return self
        return CacheConfig.model_validate(self.model_dump(exclude_unset=True) | {"strategy": name})

    @property
    def in_use(self) -> bool:
        return self.keepalive or self.head_ttl_1h or self.one_hour_always

    @property
    def policy(self) -> str:
        """Its name in the registry."""
        return "adaptive" if self.strategy == "adaptive" else "auto"
