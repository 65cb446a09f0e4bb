"""The options of a deployment that is more than one process on its user's own machine."""

import math
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, IPvAnyNetwork, PositiveInt, SecretStr, model_validator

from proxy.options import BaseUrl, CommaList, Duration, Options, Secret


def _with_scheme(*schemes: str) -> AfterValidator:
    def check(url: SecretStr | None) -> SecretStr | None:
        if url and url.get_secret_value().partition("://")[0] not in schemes:
            raise ValueError(f"write a URL that starts with {' or '.join(f'{each}://' for each in schemes)}")
        return url

    return AfterValidator(check)


def _origin(url: str) -> str:
    if urlsplit(url).path:
        raise ValueError("write a scheme and a host alone; the service cannot be served under a path")
    return url


class DeploymentOptions(Options):
    workers: PositiveInt = 1
    """Processes that serve. More than one needs REDIS_URL."""
    public_url: Annotated[BaseUrl, AfterValidator(_origin)] | None = None
    """The URL by which users reach this server. It is an allowed host and origin, and what Setup shows."""
    trusted_proxies: Annotated[tuple[IPvAnyNetwork, ...], CommaList] = ()
    """Networks of the front proxies whose X-Forwarded-For is believed."""
    shutdown_delay: Duration | None = None
    """How long the server goes on serving after SIGTERM, with /readyz failing, so that a load balancer can turn away.
    Unset: 10s with --public-url, and otherwise none."""
    trace_requests: bool = False
    """Send an OpenTelemetry span for each request, as the OTEL_* variables say. It needs the `otel` extra."""
    database_url: Annotated[Secret, _with_scheme("postgresql", "postgres")] = None
    """A PostgreSQL database, in place of the SQLite files."""
    redis_url: Annotated[Secret, _with_scheme("redis", "rediss", "unix")] = None
    """A Redis server, through which workers share live events, limits and counters."""
    cg_secret_key: Secret = None
    """Signs sessions and codes. Servers that share a database need the same. Unset: one in the data directory."""

    @model_validator(mode="after")
    def _workers_can_talk(self) -> Self:
        if self.workers > 1 and not self.redis_url:
            raise ValueError("--workers above 1 needs REDIS_URL, through which they share live events and limits")
        return self

    @property
    def shutdown_delay_seconds(self) -> int:
        return math.ceil((10 if self.public_url else 0) if self.shutdown_delay is None else self.shutdown_delay)

    @property
    def is_https(self) -> bool:
        return (self.public_url or "").startswith("https:")
