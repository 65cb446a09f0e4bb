"""`context-guru hook`: an agent runs this before each session and prompt, to be sure that its proxy answers.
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
from contextguru.agent_setup.aws import aws_digest, aws_of, has_aws_secret
from contextguru.agent_setup.claude_settings import HEADERS, WINDOW, Layers
from contextguru.agent_setup.client import ProxyClient
from contextguru.agent_setup.clouds import BEDROCK, MANTLE, destinations, is_on
from contextguru.agent_setup.codex_installation import CodexConfigChange
from contextguru.agent_setup.installation import Installation
from contextguru.agent_setup.network import (
    has_password,
    is_intercepted,
    loopback_exemption,
    network_of,
    way_out,
)
from contextguru.agent_setup.stored_login import Login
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
    if installation.has_login and (reason := _stray_token()):
        return {"continue": False, "stopReason": f"context-guru: {reason}"}
    if not installation.variables or os.environ.get("CONTEXT_GURU_URL", installation.url) != installation.url:
        # `run`, or a project's own installation, has sent this session to another proxy.
        return {}
    network = network_of(os.environ)
    if installation.fallbacks.keys() & {BEDROCK.route, MANTLE.route}:
        network |= aws_of(os.environ) or aws_of(installation.network)
    is_new = way_out(network) != way_out(installation.network) or aws_of(network) != aws_of(installation.network)
    if installation.has_service and is_new and not (has_password(network) or has_aws_secret(network)):
        installation.network = network
        installation.write_record()
    message = _see_to(installation, network) or _see_to_the_window(installation)
    _stop_replaced(installation)
    if all(os.environ.get(name) == url for name, url in installation.routed.items()) and not installation.is_codex:
        if is_intercepted(os.environ, installation.url):
            return {"continue": False, "stopReason": f"context-guru: {_exempt_loopback(installation)}"}
        if reason := _other_credentials(installation, network):
            return {"continue": False, "stopReason": f"context-guru: {reason}"}
    return {"systemMessage": f"context-guru: {message}"} if message else {}


def _stray_token() -> str:
    """A project's own base URL beats that of a global installation, and leaves its headers in force."""
    login = Login()
    if not (login.token and login.token in os.environ.get(HEADERS, "")):
        return ""
    for each in destinations(os.environ):
        if not os.environ.get(each.variable, "").startswith(f"{login.url}/"):
            return (
                f"your token for {login.url} would have gone elsewhere, since {each.variable} does not lead there. "
                f'Run `context-guru install` in this project, or set {HEADERS} to "" beside that setting.'
            )
    return ""


def _other_credentials(installation: Installation, network: Mapping[str, str]) -> str:
    """The proxy signs for every session, and another may be open, so its account is never changed unasked."""
    # With that switch, Claude Code hides its keys from a hook.
    if not aws_of(network) or is_on(os.environ, "CLAUDE_CODE_SUBPROCESS_ENV_SCRUB"):
        return ""
    # Slow to import.
    from contextguru.agent_setup.registry import Registry

    entry = Registry(Path(installation.variables["DATA_DIR"])).at(installation.url)
    if not entry or entry.aws == aws_digest(network):
        return ""
    is_kept = installation.has_service and has_aws_secret(network)
    return (
        "the proxy was started with another AWS region or credentials than this session has. To change to this "
        f"session's, run `context-guru {f'install{installation.arguments}' if is_kept else 'stop'}`; "
        "to have both, `context-guru run -- claude`."
    )


def _see_to_the_window(installation: Installation) -> str:
    """Ours beats what the user sets later, and may have been chosen before their threads were known."""
    if not (WINDOW in installation.env and HEADERS in installation.env):
        return ""
    tokens, asked = int(installation.env[WINDOW]), installation.compact_window
    wanted = 0 if Layers(claude_settings.settings_files()).own_compaction() else tokens
    if wanted and not asked.isdigit():
        with suppress(GuruError):
            choice = ProxyClient(installation.url, timeout=3).get("compact-window")
            wanted = (choice["tokens"] or 0) if asked or choice["is_on"] else 0
    if abs(wanted - tokens) < _SMALLEST_CHANGE_OF_WINDOW:
        return ""
    installation.set_window(wanted)
    installation.rewrite()
    return f"new sessions are compacted {f'in a window of {wanted:,} tokens' if wanted else 'as without the proxy'}."


def _exempt_loopback(installation: Installation) -> str:
    if "NO_PROXY" not in installation.env:
        installation.env |= loopback_exemption(os.environ, installation.url)
        installation.rewrite()
    layers, danger = Layers(claude_settings.settings_files()), "your key would have gone to your company's proxy"
    if is_intercepted(layers.environ(), installation.url):
        return f"{danger}. `context-guru doctor` says which NO_PROXY must name 127.0.0.1."
    return f"{danger}. Loopback is now exempt in {installation.settings}; start Claude Code again."


def _watch(settings: Path) -> None:
    while installation := Installation.load(settings):
        if message := _see_to(installation, installation.network):
            print(message, flush=True)
        time.sleep(_RETRY_SECONDS if _is_suspended(installation) else _WATCH_SECONDS)


def _see_to(installation: Installation, network: Mapping[str, str]) -> str:
    try:
        _have_running(installation, network)
    except GuruError as error:
        if installation.is_codex:
            CodexConfigChange.load(installation.settings.parent).suspend()
            return f"{error}. Until it does, new Codex sessions go straight to their provider."
        _point(installation, installation.direct)
        return f"{error}. Until it does, Claude Code goes straight to {' and '.join(installation.direct.values())}."
    if not _is_suspended(installation):
        return ""
    if installation.is_codex:
        CodexConfigChange.load(installation.settings.parent).resume()
    else:
        _point(installation, installation.routed)
    return "the proxy is back."


def _is_suspended(installation: Installation) -> bool:
    if installation.is_codex:
        return CodexConfigChange.load(installation.settings.parent).is_suspended
    return installation.is_suspended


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


def _point(installation: Installation, base_urls: dict[str, str]) -> None:
    now, ours = _settings(installation).get("env", {}), installation.env
    if changed := {name: url for name, url in base_urls.items() if now.get(name) == ours[name] != url}:
        installation.env |= changed
        installation.rewrite()


def _settings(installation: Installation) -> Json:
    return claude_settings.checked(read_object(installation.settings), installation.settings)
