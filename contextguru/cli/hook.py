"""`context-guru hook`: Claude Code runs this before each session and prompt, to be sure that its proxy answers.
It also runs after each session, whose cache need then be kept warm no longer.

With --watch the user's service manager runs it all the time, since `claude --bare` runs no hook.
"""

import json
import os
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from contextguru.agent_setup import claude_settings
from contextguru.agent_setup.claude_settings import BASE_URL, HEADERS, WINDOW, Layers
from contextguru.agent_setup.client import ProxyClient
from contextguru.agent_setup.installation import Installation, is_ours
from contextguru.agent_setup.network import (
    NO_PROXY,
    has_password,
    is_intercepted,
    loopback_exemption,
    network_of,
    way_out,
)
from contextguru.json_files import Json, read_object
from proxy.errors import GuruError

_WATCH_SECONDS, _RETRY_SECONDS = 2, 30
_SMALLEST_CHANGE_OF_WINDOW = 30_000


def main(arguments: list[str]) -> None:
    if arguments[:-1] == ["--watch"]:
        _watch(Path(arguments[-1]))
        return
    try:
        # The project may have been moved since the argument was written.
        found = filter(None, map(Installation.load, [*map(Path, arguments[:1]), *claude_settings.local_files()]))
        installation, event = next(found, None), _event()
        if installation and event.get("hook_event_name") == "SessionEnd":
            _after_a_session(installation, str(event.get("session_id")))
            return
        answer = _before_a_prompt(installation) if installation else {}
    except GuruError as error:
        answer = {"systemMessage": f"context-guru: {error}. `context-guru doctor` says more."}
    if answer:
        # Anything else on standard output would go into the model's context.
        print(json.dumps(answer))


def _event() -> Json:
    with suppress(ValueError, TypeError):
        return {} if sys.stdin.isatty() else dict(json.load(sys.stdin.buffer))
    return {}


def _after_a_session(installation: Installation, session: str) -> None:
    with suppress(GuruError):
        ProxyClient(os.environ.get("CONTEXT_GURU_URL", installation.url), timeout=1).signal(
            "SessionEnd", session=session
        )


def _before_a_prompt(installation: Installation) -> Json:
    if not installation.variables or os.environ.get("CONTEXT_GURU_URL", installation.url) != installation.url:
        # `run`, or a project's own installation, has sent this session to another proxy.
        return {}
    network = network_of(os.environ)
    if installation.has_service and way_out(network) != way_out(installation.network) and not has_password(network):
        installation.network = network
        installation.write_record()
    message = _see_to(installation, network) or _see_to_the_window(installation)
    _stop_replaced(installation)
    if is_intercepted(os.environ, installation.url) and os.environ.get(BASE_URL) == installation.base_url:
        return {"continue": False, "stopReason": f"context-guru: {_exempt_loopback(installation)}"}
    return {"systemMessage": f"context-guru: {message}"} if message else {}


def _see_to_the_window(installation: Installation) -> str:
    """Ours beats what the user sets later, and may have been chosen before their threads were known."""
    if not (WINDOW in installation.env and HEADERS in installation.env):
        return ""
    tokens, asked = int(installation.env[WINDOW]), installation.compact_window
    wanted = 0 if Layers(claude_settings.settings_files()).own_compaction() else tokens
    if wanted and not asked.isdigit():
        with suppress(GuruError):
            choice = ProxyClient(installation.url, timeout=3).get("compact-window")
            wanted = (choice["tokens"] or 0) if asked or choice["in_preset"] else 0
    if abs(wanted - tokens) < _SMALLEST_CHANGE_OF_WINDOW:
        return ""
    installation.set_window(wanted)
    _rewrite(installation)
    return f"new sessions are compacted {f'in a window of {wanted:,} tokens' if wanted else 'as without the proxy'}."


def _exempt_loopback(installation: Installation) -> str:
    if "NO_PROXY" not in installation.env:
        installation.env |= loopback_exemption(os.environ, installation.url)
        _rewrite(installation)
    layers, danger = Layers(claude_settings.settings_files()), "your key would have gone to your company's proxy"
    if is_intercepted(layers.environ(), installation.url):
        return f"{danger}. `context-guru doctor` says which NO_PROXY must name 127.0.0.1."
    return f"{danger}. Loopback is now exempt in {installation.settings}; start Claude Code again."


def _watch(settings: Path) -> None:
    while installation := Installation.load(settings):
        if message := _see_to(installation, installation.network):
            print(message, flush=True)
        time.sleep(_RETRY_SECONDS if installation.is_suspended else _WATCH_SECONDS)


def _see_to(installation: Installation, network: Mapping[str, str]) -> str:
    try:
        _have_running(installation, network)
    except GuruError as error:
        _point(installation, installation.upstream)
        return f"{error}. Until it does, Claude Code goes straight to {installation.upstream}."
    if installation.is_suspended:
        _point(installation, installation.base_url)
        return "the proxy is back."
    return ""


def _stop_replaced(installation: Installation) -> None:
    data_dir = Path(installation.variables["DATA_DIR"])
    if any(data_dir.glob("proxies/*.replaced")):
        # Slow to import, and seldom needed.
        from contextguru.agent_setup import retirement
        from contextguru.agent_setup.registry import Registry

        with suppress(OSError), (registry := Registry(data_dir)).lock():
            retirement.stop_replaced(registry)


def _have_running(installation: Installation, network: Mapping[str, str]) -> None:
    with suppress(GuruError):
        if "preset" in ProxyClient(installation.url, timeout=3).get("adapt"):
            return
    # Slow to import, and seldom needed.
    from contextguru.agent_setup.daemon import Daemon

    Daemon(installation.variables, network).keep_at(installation.url)


def _point(installation: Installation, base_url: str) -> None:
    if _settings(installation).get("env", {}).get(BASE_URL) == installation.env[BASE_URL] != base_url:
        installation.env[BASE_URL] = base_url
        _rewrite(installation)


def _rewrite(installation: Installation) -> None:
    """What the user has put in place of our entries since is theirs."""
    settings, written = _settings(installation), Installation.load(installation.settings)
    if not is_ours(settings.get("statusLine")):
        installation.status_line = ""
    for name in (*NO_PROXY, WINDOW):
        if written and name in written.env and settings.get("env", {}).get(name) != written.env[name]:
            installation.env.pop(name, None)
    installation.write()


def _settings(installation: Installation) -> Json:
    return claude_settings.checked(read_object(installation.settings), installation.settings)
