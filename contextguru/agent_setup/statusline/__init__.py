"""The status line's wording. All that it imports is paid for at each redraw, once a second."""

import time
from collections.abc import Iterator, Set

from contextguru.agent_setup.printing import usd
from contextguru.agent_setup.statusline.readings import Readings
from contextguru.json_files import Json

PARTS = ("session", "today", "lifetime", "limit", "cache", "next", "agents", "context")
LAYOUTS = {
    "minimal": {"session", "cache"},
    "balanced": {"session", "today", "limit", "cache", "next"},
    "detailed": set(PARTS),
}
_GREEN, _AMBER, _RED, _DIM = "32", "33", "31", "2"
Piece = tuple[str, str]
"""Text, and its colour."""


def status_line(url: str, session: Json, parts: Set[str], *, color: bool) -> str:
    readings = Readings(url, str(session.get("session_id") or ""), parts)
    pieces = [(readings.fault, _RED)] if readings.fault else list(_pieces(readings.answers, session, parts))
    return " · ".join(f"\x1b[{tone}m{text}\x1b[0m" if color and tone else text for text, tone in pieces)


def _pieces(answers: Json, session: Json, parts: Set[str]) -> Iterator[Piece]:
    label = "saved "
    for part, period in (("session", ""), ("today", " today"), ("lifetime", " in all")):
        if part in answers and (part in parts or "session" not in answers):
            saved = answers[part]["total_saved_usd"]
            yield f"{label}{usd(saved)}{period}", _DIM if not saved else _GREEN if saved > 0 else _RED
            label = ""
    if window := answers.get("limit", {}).get("five_hour"):
        yield f"5h limit {window['used_pct']:.0f}%, {answers.get('session', {}).get('saved', 0):,} tokens spared", ""
    state = answers.get("cache", {})
    if "cache" in parts and state.get("ttl_s") and state.get("prefix_tokens"):
        yield _countdown("cache", state)
    if "next" in parts and state.get("next_warm_usd") is not None:
        yield f"next {usd(state['next_warm_usd'])} warm, {usd(state['next_cold_usd'])} cold", ""
    for thread in state.get("threads", ()) if "agents" in parts else ():
        if not thread["main"] and _seconds_left(thread) > 0:
            yield _countdown("agent", thread)
    context = session.get("context_window")
    if "context" in parts and isinstance(context, dict) and isinstance(context.get("used_percentage"), int | float):
        yield f"context {context['used_percentage']:.0f}%", ""


def _seconds_left(thread: Json) -> int:
    return round(float(thread.get("warm_until_ms", 0)) / 1000 - time.time())


def _countdown(label: str, thread: Json) -> Piece:
    left = _seconds_left(thread)
    clock = f"{abs(left) // 60}:{abs(left) % 60:02}" if abs(left) < 3600 else f"{abs(left) // 3600}h"
    if left <= 0:
        return f"{label} cold for {clock}", _DIM
    if thread.get("pings_left"):
        return f"{label} {clock}, kept warm", _GREEN
    return f"{label} {clock}", _RED if left <= 15 else _AMBER if left <= 60 else _GREEN
