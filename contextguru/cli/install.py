"""`context-guru install`: Claude Code or Codex goes through the proxy from now on."""

import argparse
import os
from pathlib import Path

from contextguru.agent_setup import claude_settings, clouds, retirement, secret_files
from contextguru.agent_setup.agents.base import Route
from contextguru.agent_setup.agents.codex import UNCOUNTED_WINDOW, CodexSetup
from contextguru.agent_setup.aws import region_of
from contextguru.agent_setup.claude_settings import (
    HEADERS,
    PING_HEADER,
    TOOL_SEARCH,
    WINDOW,
    Layers,
    window_line,
)
from contextguru.agent_setup.client import TOKEN_HEADER, header_lines
from contextguru.agent_setup.codex_installation import LOGIN_VARIABLE, CodexConfigChange
from contextguru.agent_setup.command_lines import hook_command, shell_command
from contextguru.agent_setup.daemon import Daemon
from contextguru.agent_setup.installation import Installation, backup_of, codex_hooks_file, file_to_change, without_us
from contextguru.agent_setup.launch import Launched, add_launch_flags, launch
from contextguru.agent_setup.locate import hosted_url, leads_to
from contextguru.agent_setup.network import is_intercepted, loopback_exemption
from contextguru.agent_setup.regions import vertex_region
from contextguru.agent_setup.server_settings import ask_before_switching_off
from contextguru.agent_setup.service import service_for
from contextguru.agent_setup.stored_login import Login
from contextguru.agent_setup.window import Window, add_window_flag, check_window, choose_window
from contextguru.cli.flags import Parser
from contextguru.json_files import read_bytes
from proxy.errors import BadOption, GuruError
from proxy.routes.aws import Bedrock, Mantle
from proxy.routes.registry import ROUTES
from proxy.routes.vertex import host_of

_IDLE_EXIT = "30d"
"""Where there is no service, a session without hooks depends on the proxy's being there still."""


def main(arguments: list[str]) -> None:
    parser = Parser(
        prog="context-guru install",
        usage="%(prog)s [claude|codex] [--global] [options]",
        description="Points Claude Code at the proxy for this project, or Codex for every project, with a hook and a "
        "service that keep it running. "
        "It backs the settings up, and writes no key but the token from `login`. `context-guru uninstall` undoes it.",
        allow_abbrev=False,
    )
    parser.add_argument("agent", nargs="?", choices=("claude", "codex"), default="claude", help="default: claude")
    parser.add_argument("--global", dest="everywhere", action="store_true", help="for every project")
    parser.add_argument("--no-status-line", action="store_true", help="add none; one of your own is always kept")
    add_launch_flags(parser)
    add_window_flag(parser)
    flags = parser.parse_flags(arguments)
    check_window(flags.compact_window, flags.agent)
    if not hosted_url(flags) and not os.environ.get("IDLE_EXIT"):
        vars(flags).setdefault("IDLE_EXIT", _IDLE_EXIT)
    (_install_codex if flags.agent == "codex" else _install_claude_code)(flags)


def _install_claude_code(flags: argparse.Namespace) -> None:
    path = file_to_change(everywhere=flags.everywhere)
    layers = _users_own_settings(hosted_url(flags), everywhere=flags.everywhere)
    if not flags.without_server_settings:
        ask_before_switching_off(layers)

    gateways = clouds.gateways(layers.environ())
    launched = launch(flags, gateways, layers.environ(), subscription=layers.may_use_a_subscription())
    window = choose_window(flags.compact_window, launched.client, "claude", layers.own_compaction())
    installation = _installation(path, launched, gateways)
    installation.env = _variables(launched, layers, window.tokens)
    _add_headers(installation, launched, layers, window.tokens)
    installation.compact_window = flags.compact_window or ""
    for name, gateway in installation.gateways.items():
        installation.fallbacks[name] = gateway.removesuffix("/.") or _public_url(name, layers.environ())
    has_own_line = any("statusLine" in settings for settings in layers.documents.values())
    if not flags.no_status_line and not has_own_line:
        installation.status_line = shell_command("statusline")
    _write(installation, launched, "Claude Code", path)
    notes = [*launched.notices, *_window_notes(window, installation, layers), *claude_settings.side_effects(layers)]
    print("It takes effect in the next session.", *notes, sep="\n")
    now = Layers(claude_settings.settings_files())
    if beaten := [name for name, url in installation.routed.items() if now.variable(name).value != url]:
        print(f"Warning: {now.variable(beaten[0]).source} sets its own {beaten[0]}, which wins in this project.")
    elif installation.has_login and launched.client.token not in now.variable(HEADERS).value:
        print(f"Warning: {now.variable(HEADERS).source} sets its own {HEADERS}. Run `context-guru install` here too.")
    elif is_intercepted(now.environ(), installation.url):
        print("Warning: this project sets its own NO_PROXY, without 127.0.0.1. Add that, or prompts will be stopped.")


def _install_codex(flags: argparse.Namespace) -> None:
    hooks = codex_hooks_file()
    change = CodexConfigChange.load(hooks.parent)
    codex = CodexSetup([], change.without_us())
    if codex.obstacle:
        raise BadOption(f"{codex.obstacle}, so Codex would go round the proxy. Nothing was changed")
    without_us(hooks)  # Raises if it cannot be parsed.

    launched = launch(flags, codex.gateways(), codex.variables(), subscription=False)
    client = launched.client
    window = choose_window(flags.compact_window, client, codex.name, codex.own_compaction())
    headers = {TOKEN_HEADER: client.token} if client.token else {}
    values = codex.settings_for(Route(client.url, headers, window.tokens, launched.server_keys))
    if "model_provider" in values and launched.daemon:
        raise BadOption(
            "Codex's built-in provider cannot send your token, and sessions on a provider of ours could not be resumed "
            "while the proxy is off. Nothing was changed: use `context-guru run -- codex`"
        )
    if not leads_to(CodexSetup([], change.with_values(values)).gateways()[codex.route], client.url):
        raise BadOption(f"The profile that {change.config} names sets the provider's address. Nothing was changed")
    installation = _installation(hooks, launched, codex.gateways())
    installation.made_folder = not hooks.parent.exists()
    if installation.has_login:
        secret_files.refuse_if_tracked(change.dotenv)
        values |= {key: LOGIN_VARIABLE for key in values if key.endswith(TOKEN_HEADER)}
    try:
        change.write(values)
        change.set_token(client.token if installation.has_login else "")
        _write(installation, launched, "Codex", change.config)
    except GuruError:
        if not Installation.load(hooks):
            change.undo()
        raise
    notes = [*launched.notices, *window.notes, *([UNCOUNTED_WINDOW] if window.tokens else [])]
    if installation.hook:
        notes.append("Codex runs the hooks that start the proxy only once you trust them: type /hooks in Codex.")
    if "model_provider" in values:
        notes.append(
            "A session that began earlier is resumed with `-c model_provider=openai`, and goes round the proxy."
        )
    if client.token and not installation.has_login:
        notes.append("Codex reads your token from CONTEXT_GURU_TOKEN, so export that in your shell's profile.")
    print("It takes effect in the next session.", *notes, sep="\n")


def _installation(path: Path, launched: Launched, gateways: dict[str, str]) -> Installation:
    installation, daemon = Installation(settings=path, url=launched.client.url), launched.daemon
    login = Login()
    installation.has_login = (launched.client.url, launched.client.token) == (login.url, login.token)
    if installation.has_login and not installation.is_codex:
        installation.hook = hook_command(path)
    if daemon:
        # Each start takes the choices that are remembered by then.
        installation.variables = {name: value for name, value in daemon.variables.items() if "STARTING_" not in name}
        installation.hook = hook_command(path)
    upstreams = {
        name: daemon.server.base_urls[name] if daemon else ROUTES[name].upstream_for(url)
        for name, url in gateways.items()
    }
    installation.upstream = upstreams.pop("anthropic", "")
    installation.gateways = upstreams
    return installation


def _public_url(cloud: str, environ: dict[str, str]) -> str:
    if cloud == "vertex":
        return f"https://{host_of(vertex_region(environ))}/v1"
    regional = {"bedrock": Bedrock.regional_url, "mantle": Mantle.regional_url}
    return regional.get(cloud, "").format(region_of(environ))


def _write(installation: Installation, launched: Launched, agent: str, changed: Path) -> None:
    daemon, url, earlier = launched.daemon, installation.url, Installation.load(installation.settings)
    installation.service_folders = earlier.service_folders if earlier else []
    installation.write()
    if installation.has_login:
        login = Login()
        login.installations = sorted({*login.installations, str(installation.settings)})
        login.save()
    if daemon:
        daemon.registry.reserve(installation.settings, url, daemon.fingerprint)
        if earlier and earlier.url != url:
            retirement.hand_over(daemon.registry, earlier.url)
    service, has_backup = _see_to_the_service(installation, daemon), read_bytes(backup_of(changed))

    print(f"{agent} now goes through {url} ({launched.description}).")
    print(f"  Changed    {changed}{', and hooks.json and .env beside it' * installation.is_codex}")
    print(f"  Backup     {backup_of(changed) if has_backup else 'none needed: the file is new'}")
    if installation.has_login:
        print(
            f"  Token      in {'.env' if installation.is_codex else 'that file'}, which is private and ignored by git"
        )
    print(f"  Service    {service}")
    print(f"  Dashboard  {url}/dashboard/")
    print(f"  Undo       context-guru uninstall{installation.arguments}")


def _users_own_settings(url: str, *, everywhere: bool) -> Layers:
    def read(path: Path) -> bytes | None:
        # A fleet's managed settings look like an installation that lost its record.
        return read_bytes(path) if path in claude_settings.managed_files() else without_us(path)

    layers = Layers(claude_settings.settings_files(["user"] if everywhere else claude_settings.SOURCES), read)
    if layers.faults:
        raise BadOption(f"{layers.faults[0]}. Nothing was changed: mend it, and install again")
    if obstacle := layers.obstacle() or layers.managed_address(url):
        raise BadOption(f"{obstacle}, so Claude Code would go round the proxy. Nothing was changed")
    return layers


def _see_to_the_service(installation: Installation, daemon: Daemon | None) -> str:
    """Returns what to tell the user."""
    service, hook_only = service_for(installation.settings), "after a reboot, only the hook starts the proxy"
    if not installation.is_codex:
        hook_only = "after a reboot, `claude --bare` needs a plain `claude` first"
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


def _variables(launched: Launched, layers: Layers, window: int) -> dict[str, str]:
    url = launched.client.url
    env = clouds.pointed_at(url, layers.environ()) | {"CONTEXT_GURU_URL": url}
    env |= layers.without_own_key(launched.server_keys)
    # Even with no company proxy today: one may be exported in the shell of any later session.
    env |= loopback_exemption(layers.environ(), url)
    layers.refuse_a_managed_interception(env, url)
    if layers.loses_tool_search():
        env[TOOL_SEARCH] = "true"
    return env | ({WINDOW: str(window)} if window else {})


def _add_headers(installation: Installation, launched: Launched, layers: Layers, window: int) -> None:
    """Those that are set elsewhere may hold a key. They are never shadowed, and copied only to a private file."""
    client, headers = launched.client, layers.variable(HEADERS)
    is_elsewhere = headers.source not in ("", str(installation.settings))
    ours = [PING_HEADER, *([window_line(window)] if window else [])]
    missing = [line for line in ours if line not in headers.value]
    if installation.has_login:
        layers.refuse_managed_headers()
        secret_files.refuse_if_tracked(installation.settings)
        theirs = [line for line in headers.value.splitlines() if not line.lower().startswith("x-context-guru-")]
        installation.env[HEADERS] = "\n".join([*theirs, *ours] if is_elsewhere else missing)
        installation.set_token(client.token)
    elif client.token and TOKEN_HEADER not in header_lines(headers.value):
        variable = "CONTEXT_GURU_TOKEN" if os.environ.get("CONTEXT_GURU_TOKEN") else "PROXY_TOKEN"
        other_way = "" if launched.daemon else f"unset {variable} and run `context-guru login {client.url}`, or "
        raise BadOption(
            f"Claude Code must send your token, and one from your shell is not written to its settings: {other_way}add "
            f'`export {HEADERS}="{TOKEN_HEADER}: ${variable}"` to your shell\'s profile. Then install again'
        )
    elif missing and not is_elsewhere:
        installation.env[HEADERS] = "\n".join(missing)
