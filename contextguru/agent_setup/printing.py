"""Figures as the commands print them."""

import os
import sys
import time
from collections.abc import Iterator

from contextguru.json_files import Json

_SAVED_BY = {"cache": "the cache strategy", "preset": "the preset's edits", "tools": "the tool filter"}


def usd(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    size = round(abs(amount), 4)
    return f"{'-' if amount < 0 and size else ''}${size:,.{4 if 0 < size < 0.01 else 2}f}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def cost_and_saving(totals: Json) -> str:
    """One line about an answer of /api/stats."""
    requests = plural(totals["requests"], "request")
    if totals["spent_usd"] is None:
        return f"{requests}; cost and net saving unknown, because none has a price"
    share = "" if totals["total_saved_pct"] is None else f" ({totals['total_saved_pct']:.1f}%)"
    line = f"{requests}, cost {usd(totals['spent_usd'])}, net saving {usd(totals['total_saved_usd'])}{share}"
    if parts := list(_parts_of_saving(totals)):
        line += f": {', '.join(parts)}"
    if totals["unpriced_requests"]:
        line += f"; {totals['unpriced_requests']:,} without a price left out"
    return line + ("; API-equivalent, on a subscription" if totals.get("subscription_requests") else "")


def _parts_of_saving(totals: Json) -> Iterator[str]:
    """The Overview's rows, with earlier compaction taken out of the preset's."""
    parts = {_SAVED_BY.get(row["key"], row["label"].lower()): row["usd"] or 0.0 for row in totals.get("savings", ())}
    if parts and (window := totals.get("compact_window_saved_usd")):
        parts |= {"earlier compaction": window, _SAVED_BY["preset"]: parts[_SAVED_BY["preset"]] - window}
    for name, amount in sorted(parts.items(), key=lambda part: -part[1]):
        if round(amount, 4):
            yield f"{usd(amount)} from {name}"


def say(*lines: str) -> None:
    """Standard output belongs to the agent."""
    for line in lines:
        print(f"context-guru: {line}", file=sys.stderr, flush=True)


def open_in_browser(link: str) -> None:
    # With no display, a text browser would take over the terminal.
    if sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & set(os.environ):
        # The status line has no time to import it.
        import webbrowser

        webbrowser.open(link)


def midnight_ms() -> int:
    """When today began, on this machine's clock."""
    return round(time.mktime((*time.localtime()[:3], 0, 0, 0, 0, 0, -1)) * 1000)
