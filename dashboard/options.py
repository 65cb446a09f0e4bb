"""The dashboard's options."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import IPvAnyNetwork, NonNegativeInt, PositiveInt

from proxy.options import CommaList, Duration, EnvironmentOnly, Options

_HOSTED_MAX_BYTES = 200 << 30
"""Ninety days of 600,000 requests, at up to 3.9 kB each."""


class DashboardOptions(Options):
    dashboard: bool = False
    """Record requests, and serve /dashboard/ and /api/."""
    dashboard_db: str | None = None
    """The metrics database: a file, or :memory:. By default it is in the data directory."""
    dashboard_retention: Duration = 90 * 86400
    """How long requests are kept; 0 is for ever."""
    dashboard_max_bytes: NonNegativeInt = 512 << 20
    """How large the metrics database may grow; 0 is unbounded. In a hosted service the default is 200 GiB."""
    dashboard_content: bool = False
    """Store the text before and after each rewrite, redacted, for the diff view."""
    dashboard_content_cap: PositiveInt = 16384
    """Bytes kept of each stored text."""
    dashboard_queue: PositiveInt = 4096
    """Requests that may wait in memory to be written. Those beyond wait on disk, without their text."""
    dashboard_trusted_cidrs: Annotated[tuple[IPvAnyNetwork, ...], CommaList] = ()
    """Networks that, like loopback, may read content, prompt text and the configuration."""
    dashboard_bench_dirs: Annotated[tuple[Path, ...], CommaList] = ()
    """Benchmark runs, or folders of them, to read into the Benchmarks tab at every start."""
    dashboard_simulated: Annotated[bool, EnvironmentOnly] = False
    """The page says that its data is simulated. `context-guru demo` sets it."""

    def hosted(self) -> Self:
        size = self.dashboard_max_bytes if "dashboard_max_bytes" in self.model_fields_set else _HOSTED_MAX_BYTES
        return self.model_copy(update={"dashboard": True, "dashboard_max_bytes": size})
