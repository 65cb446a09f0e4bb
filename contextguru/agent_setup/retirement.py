"""Stops a proxy that another has replaced, once no agent uses it.

Only proxies that a command started in the background are ever stopped.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil
from pydantic import BaseModel, ValidationError

from contextguru.agent_setup.registry import Registry, RunningProxy, stop
from contextguru.json_files import encoded, replace_file


class _Use(BaseModel):
    pid: int
    """The proxy's."""
    users: dict[int, float] = {}
    """When each process that needs it started, by pid."""


def note_started(registry: Registry, entry: RunningProxy) -> None:
    _write(registry, entry, _Use(pid=entry.pid))


def note_users(registry: Registry, entry: RunningProxy, processes: Iterable[psutil.Process]) -> None:
    if use := _read(registry, entry):
        use.users = {pid: started for pid, started in use.users.items() if _is_alive(pid, started)}
        for process in processes:
            with suppress(psutil.Error):
                use.users[process.pid] = process.create_time()
        _write(registry, entry, use)


def replace_others(registry: Registry, wanted: RunningProxy | None) -> None:
    for entry in registry.running():
        if entry == wanted:
            _file(registry, entry, "replaced").unlink(missing_ok=True)
        elif _read(registry, entry):
            _file(registry, entry, "replaced").touch()
    stop_replaced(registry)


def stop_replaced(registry: Registry) -> None:
    """An installation's proxy stays, since its agent may start at any time."""
    reserved = registry.reserved()
    for entry in registry.entries():
        if not (mark := _file(registry, entry, "replaced")).exists():
            continue
        use = _read(registry, entry) if entry.process() else None
        if use and entry.url not in reserved:
            if _is_in_use(entry, use):
                continue
            stop(entry)
        mark.unlink(missing_ok=True)


def hand_over(registry: Registry, url: str) -> None:
    """An installation has left this proxy. Any agent that is open may still use it, and shows no sign of that."""
    with registry.lock():
        if (entry := registry.at(url)) and _read(registry, entry):
            note_users(registry, entry, filter(_is_an_agent, psutil.process_iter(["cmdline"])))
            _file(registry, entry, "replaced").touch()
            stop_replaced(registry)


def _is_an_agent(process: psutil.Process) -> bool:
    """Its own program, or a script that Node runs."""
    words = (process.info["cmdline"] or ())[:2]
    parts = [part.lower() for word in words for part in Path(word).parts[-3:] if not part.startswith(".")]
    return any(name in part for part in parts for name in ("claude", "codex"))


def _is_in_use(entry: RunningProxy, use: _Use) -> bool:
    """This process is done with it. What `run` started may have outlived it, and carries the proxy's address."""
    if any(pid != os.getpid() and _is_alive(pid, started) for pid, started in use.users.items()):
        return True
    return any(
        (process.info["environ"] or {}).get("CONTEXT_GURU_URL") == entry.url and process.pid != entry.pid
        for process in psutil.process_iter(["environ"])
    )


def _is_alive(pid: int, started: float) -> bool:
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        return abs(process.create_time() - started) < 2 and process.status() != psutil.STATUS_ZOMBIE
    return False


def _file(registry: Registry, entry: RunningProxy, ending: str) -> Path:
    return registry.folder / f"{entry.url.rpartition(':')[2]}.{ending}"


def _read(registry: Registry, entry: RunningProxy) -> _Use | None:
    with suppress(OSError, ValidationError):
        use = _Use.model_validate_json(_file(registry, entry, "use").read_bytes())
        return use if use.pid == entry.pid else None
    return None


def _write(registry: Registry, entry: RunningProxy, use: _Use) -> None:
    replace_file(_file(registry, entry, "use"), encoded(use.model_dump(mode="json")))
