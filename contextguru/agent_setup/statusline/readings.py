"""What the status line reads from the proxy. Answers are kept on disk, so that many redraws ask nothing."""

import json
import os
import time
import zlib
from collections.abc import Set
from contextlib import suppress

from contextguru.agent_setup.printing import midnight_ms
from contextguru.json_files import Json
from proxy.errors import GuruError

_DEADLINE_SECONDS = 0.6
_STALE_SECONDS = 10


class Readings:
    def __init__(self, url: str, session: str, parts: Set[str]) -> None:
        # A route, its query, and the seconds for which its answer is good.
        requests: dict[str, tuple[str, Json, float]] = {
            "cache": ("cachestate", {"session": session}, 2),
            "session": ("stats", {"lean": 1, "session": session}, 2),
            "today": ("stats", {"lean": 1, "since": midnight_ms()}, 30),
            "limit": ("me/limits", {}, 30),
            "lifetime": ("stats", {"lean": 1, "since": 1}, 300),
        }
        names = {"cache", "session", *parts} if session else {"today", *(parts & {"lifetime"})}
        self._requests = {name: request for name, request in requests.items() if name in names}
        self.fault, owner = "", f"{url} {session}"
        self._kept = _load(owner)
        if due := [name for name, (*_, good_for) in self._requests.items() if not 0 <= self._age(name) < good_for]:
            self._refresh(url, due)
            _save(owner, dict(self._kept))
        self.answers: Json = {
            name: answer for name in self._requests if (answer := self._kept.get(name, {}).get("answer"))
        }

    def _age(self, name: str) -> float:
        return time.time() - float(self._kept.get(name, {}).get("at", 0))

    def _refresh(self, url: str, due: list[str]) -> None:
        import threading

        from contextguru.agent_setup.client import ProxyClient, Unreachable, proxy_url

        def ask() -> None:
            try:
                client = ProxyClient(proxy_url(url))
                for name in due:
                    route, query, _ = self._requests[name]
                    if name != due[0]:
                        # A total that is too slow must not be asked for again at every redraw.
                        self._kept[name] = self._kept.get(name, {}) | {"at": time.time()}
                    self._kept[name] = {"answer": client.get(route, **query), "at": time.time()}
            except GuruError as error:
                self.fault = "context-guru is off" if isinstance(error, Unreachable) else f"context-guru: {error}"

        # A thread, because a socket's own timeout covers neither a name look-up nor a slow drip.
        asking = threading.Thread(target=ask, daemon=True)
        asking.start()
        asking.join(_DEADLINE_SECONDS)
        if asking.is_alive() and min(map(self._age, self._requests)) > _STALE_SECONDS:
            self.fault = "context-guru is not answering"


def _file_of(owner: str) -> str:
    """Sessions share a few files, so that those never pile up."""
    cache = os.path.expanduser(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
    return os.path.join(cache, "context-guru", f"statusline-{zlib.crc32(ascii(owner).encode()) % 256}.json")


def _load(owner: str) -> Json:
    with suppress(OSError, ValueError, LookupError, TypeError), open(_file_of(owner), "rb") as file:
        return dict(json.load(file)[owner])
    return {}


def _save(owner: str, kept: Json) -> None:
    """A redraw that finds the file half written only asks the proxy again."""
    path = _file_of(owner)
    with suppress(OSError):
        os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
        with open(path, "w") as file:
            json.dump({owner: kept}, file)
