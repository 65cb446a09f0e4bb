"""`context-guru install`: Claude Code goes through the proxy from now on."""

import os
from pathlib import Path

from contextguru.agent_setup import claude_settings, retirement
from contextguru.agent_setup.claude_settings import (
    BASE_URL,
    HEADERS,
    PING_HEADER,
    TOOL_SEARCH,
    WINDOW,
    Layers,
    window_line,
)
from contextguru.agent_setup.client import TOKEN_HEADER, header_lines
from contextguru.agent_setup.command_lines import hook_command, shell_command
from contextguru.agent_setup.daemon import Daemon
from contextguru.agent_setup.installation import Installation, backup_of, file_to_change, without_us
from contextguru.agent_setup.launch import Launched, add_launch_flags, launch
from contextguru.agent_setup.network import is_intercepted, loopback_exemption
from contextguru.agent_setup.server_settings import ask_before_switching_off
from contextguru.agent_setup.service import service_for
from contextguru.agent_setup.window import Window, add_window_flag, choose_window
from contextguru.cli.flags import Parser
from proxy.errors import BadOption

_IDLE_EXIT = "30d"
"""Where there is no service, a session without hooks depends on the proxy's being there still."""


def main(arguments: list[str]) -> None:
    parser = Parser(
        prog="context-guru install",
        usage="%(prog)s [--global] [options]",
        description="Points Claude Code at the proxy for this project, with a hook and a service that keep it running. "
        "It backs the settings up, and writes no key. `context-guru uninstall` undoes it.",
        allow_abbrev=False,
    )
    parser.add_argument("--global", dest="everywhere", action="store_true", help="for every project")
    parser.add_argument("--no-status-line", action="store_true", help="add none; one of your own is always kept")
    add_launch_flags(parser)
    add_window_flag(parser)
    flags = parser.parse_flags(arguments)
    path = file_to_change(everywhere=flags.everywhere)
    layers, earlier = _users_own_settings(everywhere=flags.everywhere), Installation.load(path)
    if not flags.without_server_settings:
        ask_before_switching_off(layers)
    if not flags.url and not os.environ.get("IDLE_EXIT"):
        vars(flags).setdefault("IDLE_EXIT", _IDLE_EXIT)

    gateways = {"anthropic": layers.variable(BASE_URL).value}
    launched = launch(flags, gateways, layers.environ(), subscription=layers.may_use_a_subscription())
    url, daemon = launched.client.url, launched.daemon
    window = choose_window(flags.compact_window, launched.client, "claude", layers.own_compaction())
    installation = Installation(settings=path, url=url, env=_variables(launched, layers, path, window.tokens))
    installation.upstream, installation.compact_window = layers.variable(BASE_URL).value, flags.compact_window or ""
    if daemon:
        # Each start takes the choices that are remembered by then.
        installation.variables = {name: value for name, value in daemon.variables.items() if "STARTING_" not in name}
        installation.upstream, installation.hook = daemon.server.base_urls["anthropic"], hook_command(path)
    has_own_line = any("statusLine" in settings for settings in layers.documents.values())
    if not flags.no_status_line and not has_own_line:
        installation.status_line = shell_command("statusline")
    installation.service_folders = earlier.service_folders if earlier else []
    installation.write()
    if daemon:
        daemon.registry.reserve(path, url, daemon.fingerprint)
        if earlier and earlier.url != url:
            retirement.hand_over(daemon.registry, earlier.url)
    service = _see_to_the_service(installation, daemon)

    print(f"Claude Code now goes through {url} ({launched.description}).")
    print(f"  Changed    {path}")
    print(f"  Backup     {backup_of(path) if backup_of(path).exists() else 'none needed: the file is new'}")
    print(f"  Service    {service}")
    print(f"  Dashboard  {url}/dashboard/")
    print(f"  Undo       context-guru uninstall{' --global' * flags.everywhere}")
    notes = [*launched.notices, *_window_notes(window, installation, layers), *claude_settings.side_effects(layers)]
    print("It takes effect in the next session.", *notes, sep="\n")
    now = Layers(claude_settings.settings_files())
    if (in_force := now.variable(BASE_URL)).value != installation.base_url:
        print(f"Warning: {in_force.source} sets its own {BASE_URL}, which wins in this project.")
    elif is_intercepted(now.environ(), url):
        print("Warning: this project sets its own NO_PROXY, without 127.0.0.1. Add that, or prompts will be stopped.")


def _users_own_settings(*, everywhere: bool) -> Layers:
    layers = Layers(claude_settings.settings_files(["user"] if everywhere else claude_settings.SOURCES), without_us)
    if layers.faults:
        raise BadOption(f"{layers.faults[0]}. Nothing was changed: mend it, and install again")
    if switch := layers.other_cloud():
        raise BadOption(f"{switch} is set, so Claude Code would go round the proxy. Nothing was changed")
    if layers.is_managed(BASE_URL):
        source = layers.variable(BASE_URL).source
        raise BadOption(f"{source} sets {BASE_URL}, and beats your settings. Nothing was changed")
    return layers


def _see_to_the_service(installation: Installation, daemon: Daemon | None) -> str:
    """Returns what to tell the user."""
    service, hook_only = (
        service_for(installation.settings),
        "after a reboot, `claude --bare` needs a plain `claude` first",
    )
    if not daemon or daemon.needs_a_secret() or not service.has_manager():
        service.remove(installation.service_folders)
        if not daemon:
            return "none needed"
        reason = "it would need a secret from your shell" if daemon.needs_a_secret() else "no service manager answers"
        return f"none, since {reason}; {hook_only}"
    installation.service_folders += service.missing_folders()
    installation.has_service, installation.network = True, daemon.network
    installation.write_record()
    if service.add():
        return str(service.file)
    installation.has_service = False
    installation.write_record()
    return f"none, since the service manager refused it; {hook_only}"


def _window_notes(window: Window, installation: Installation, layers: Layers) -> list[str]:
    notes, line = list(window.notes), window_line(window.tokens)
    if window.tokens and line not in (installation.env.get(HEADERS) or layers.variable(HEADERS).value):
        notes.append(f"To have that counted, add the line `{line}` to {HEADERS} in {layers.variable(HEADERS).source}.")
    if window.holdout:
        notes.append("The holdout does not measure that, since every session gets the window. Under `run` it does.")
    return notes


def _variables(launched: Launched, layers: Layers, path: Path, window: int) -> dict[str, str]:
    client, headers = launched.client, layers.variable(HEADERS)
    if client.token and TOKEN_HEADER not in header_lines(headers.value):
        variable = "CONTEXT_GURU_TOKEN" if os.environ.get("CONTEXT_GURU_TOKEN") else "PROXY_TOKEN"
        raise BadOption(
            "Claude Code must send your token, and no secret is written to its settings. Add "
            f'`export {HEADERS}="{TOKEN_HEADER}: ${variable}"` to your shell\'s profile, and install again'
        )
    env = {BASE_URL: f"{client.url}/anthropic", "CONTEXT_GURU_URL": client.url}
    # Even with no company proxy today: one may be exported in the shell of any later session.
    env |= loopback_exemption(layers.environ(), client.url)
    layers.refuse_a_managed_interception(env, client.url)
    if layers.loses_tool_search():
        env[TOOL_SEARCH] = "true"
    # Headers that are set elsewhere may hold a key: they are neither copied nor shadowed.
    lines = [line for line in (PING_HEADER, window and window_line(window)) if line and line not in headers.value]
    if headers.source in ("", str(path)) and lines:
        env[HEADERS] = "\n".join(lines)
    return env | ({WINDOW: str(window)} if window else {})
