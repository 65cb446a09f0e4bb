"""The one list of ways in which a request saves money beyond its baseline.

    spent   = the provider's bill + pings + our model calls
    without = the baseline + every line below
    saved   = without - spent

To add a line, add a field to `Savings` and run `manage.py makemigrations`. Its column, its totals, its place on the
Overview and in the waterfall, the exports, the holdout and /metrics all follow from that field.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal

Basis = Literal["estimated", "upper_bound"]


@dataclass(frozen=True)
class Line:
    label: str
    description: str
    part_of: Literal["cache", "preset", "tools"] | None = None
    """The row of the Overview that it adds to. With none it gets a row of its own."""
    basis: Basis = "estimated"


def _usd(line: Line) -> Any:
    return field(default=0.0, metadata={"line": line})


@dataclass(frozen=True, kw_only=True)
class Savings:
    """Dollars, on rows of kind `request` only."""

    cachesplit_saved_usd: float = _usd(
        Line("Prefix split", "System prompt that was read from the cache because we split it.", part_of="preset")
    )
    compact_window_saved_usd: float = _usd(
        Line(
            "Earlier compaction",
            "History that was not carried, less each summary, each rewrite and an allowance for reading again.",
            part_of="preset",
        )
    )
    keepalive_saved_usd: float = _usd(
        Line(
            "Cache kept warm",
            "Cache rewrites that the cache strategy avoided, less the premium of its 1-hour lifetime.",
            part_of="cache",
            basis="upper_bound",
        )
    )
    decl_filter_usd: float = _usd(
        Line("Tools and skills filter", "Declarations that were not sent.", part_of="tools"),
    )


LINES: Mapping[str, Line] = {each.name: each.metadata["line"] for each in fields(Savings)}
"""By the name that each has in `Money`, in the database and in the API."""


def lines_usd(figures: Mapping[str, Any], part_of: str | None = None) -> float:
    """The sum of every line, or of those in one row of the Overview. An unknown figure adds nothing."""
    return sum((figures.get(name) or 0.0 for name, line in LINES.items() if part_of in (None, line.part_of)), 0.0)
