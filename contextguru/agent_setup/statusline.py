"""The status line's figures and their wording. Reads are kept on disk, so most redraws ask the proxy nothing."""

import os
import threading
import time
import zlib
from collections.abc import Iterator, Set
from contextlib import suppress
from pathlib import Path

from contextguru.agent_setup.client import Client, Unreachable
from contextguru.agent_setup.printing import midnight_ms, usd
from contextguru.json_files import Json, encoded, read_object, replace_file
from proxy.errors import GuruError

PARTS = ("session", "today", "lifetime", "limit", "cache", "next", "agents", "context")
LAYOUTS = {
    "minimal": {"session", "cache"},
    "balanced": {"session", "today", "limit", "cache", "next"},
    "detailed": set(PARTS),
}
_DEADLINE_SECONDS = 0.6
_GREEN, _AMBER, _RED, _DIM = "32", "33", "31", "2"
Piece = tuple[str, str]
"""Text, and its colour."""


def status_line(url: str, session: Json, parts: Set[str], *, color: bool) -> str:
    reads = _Reads(url, str(session.get("session_id") or ""), parts)
    pieces = [(reads.fault, _RED)] if reads.fault else list(_pieces(reads.answers, session, parts))
    return " · ".join(f"\x1b[{tone}m{text}\x1b[0m" if color and tone else text for text, tone in pieces)


class _Reads:
    def __init__(self, url: str, session: str, parts: Set[str]) -> None:
        # A route, its query, and the seconds for which its answer is good.
        reads: dict[str, tuple[str, Json, float]] = {
            "cache": ("cachestate", {"session": session}, 2),
            "session": ("stats", {"lean": 1, "session": session}, 2),
            "today": ("stats", {"lean": 1, "since": midnight_ms()}, 30),
            "limit": ("me/limits", {}, 30),
            "lifetime": ("stats", {"lean": 1, "since": 1}, 300),
        }
        names = {"cache", "session", *parts} if session else {"today", *(parts & {"lifetime"})}
        self._reads = {name: read for name, read in reads.items() if name in names}
        self.fault, owner = "", f"{url} {session}"
        # Sessions share a few files, so that those never pile up.
        folder = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "context-guru").expanduser()
        path, self._kept = folder / f"statusline-{zlib.crc32(ascii(owner).encode()) % 256}.json", {}
        with suppress(GuruError):
            self._kept = read_object(path).get(owner, {})
        if due := [name for name, (*_, good_for) in self._reads.items() if not 0 <= self._age(name) < good_for]:
            self._refresh(url, due)
            with suppress(GuruError):
                replace_file(path, encoded({owner: dict(self._kept)}))
        self.answers: Json = {
            name: answer for name in self._reads if (answer := self._kept.get(name, {}).get("answer"))
        }

    def _age(self, name: str) -> float:
        return time.time() - float(self._kept.get(name, {}).get("at", 0))

    def _refresh(self, url: str, due: list[str]) -> None:
        def ask() -> None:
            try:
                for name in due:
                    route, query, _ = self._reads[name]
                    if name != due[0]:
                        # A total that is too slow must not be asked for again at every redraw.
                        self._kept[name] = self._kept.get(name, {}) | {"at": time.time()}
                    self._kept[name] = {"answer": Client(url).get(route, **query), "at": time.time()}
            except GuruError as error:
                self.fault = "context-guru is off" if isinstance(error, Unreachable) else f"context-guru: {error}"

        # A thread, because a socket's own timeout covers neither a name look-up nor a slow drip.
        asking = threading.Thread(target=ask, daemon=True)
        asking.start()
        asking.join(_DEADLINE_SECONDS)
        if asking.is_alive() and min(map(self._age, self._reads)) > 10:
            self.fault = "context-guru is not answering"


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
