"""`context-guru install`: Claude Code goes through the proxy from now on."""

import os
from pathlib import Path

from contextguru.agent_setup import claude_settings
from contextguru.agent_setup.claude_settings import BASE_URL, HEADERS, PING_HEADER, TOOL_SEARCH, Layers
from contextguru.agent_setup.client import TOKEN_HEADER, header_lines
from contextguru.agent_setup.command_lines import hook_command, shell_command
from contextguru.agent_setup.installation import Installation, backup_of, without_us
from contextguru.agent_setup.launch import Launched, add_launch_flags, launch
from contextguru.cli.flags import Parser
from contextguru.json_files import parse_object
from proxy.errors import BadOption


def main(arguments: list[str]) -> None:
    parser = Parser(
        prog="context-guru install",
        usage="%(prog)s [--global] [options]",
        description="Points Claude Code at the proxy for this project, with a hook that starts the proxy on demand. "
        "It backs the settings up, and writes no key. `context-guru uninstall` undoes it.",
        allow_abbrev=False,
    )
    parser.add_argument("--global", dest="everywhere", action="store_true", help="for every project")
    parser.add_argument("--no-status-line", action="store_true", help="add none; one of your own is always kept")
    add_launch_flags(parser)
    flags = parser.parse_flags(arguments)
    path = claude_settings.user_file() if flags.everywhere else claude_settings.project_file()
    layers = _users_own_settings(path, everywhere=flags.everywhere)

    launched = launch(flags, {"anthropic": layers.variable(BASE_URL).value})
    url, daemon = launched.client.url, launched.daemon
    installation = Installation(settings=path, url=url, env=_variables(launched, layers, path))
    installation.upstream = layers.variable(BASE_URL).value
    if daemon:
        # Each start takes the choices that are remembered by then.
        installation.variables = {name: value for name, value in daemon.variables.items() if "STARTING_" not in name}
        installation.upstream, installation.hook = daemon.options.anthropic_upstream, hook_command(path)
    has_own_line = any("statusLine" in settings for settings in layers.documents.values())
    if not flags.no_status_line and not has_own_line:
        installation.status_line = shell_command("statusline")
    installation.write()
    if daemon:
        daemon.registry.reserve(path, url, daemon.fingerprint)

    print(f"Claude Code now goes through {url} ({launched.description}).")
    print(f"  Changed    {path}")
    print(f"  Backup     {backup_of(path) if backup_of(path).exists() else 'none needed: the file is new'}")
    print(f"  Dashboard  {url}/dashboard/")
    print(f"  Undo       context-guru uninstall{' --global' * flags.everywhere}")
    print("It takes effect in the next session.", *claude_settings.side_effects(layers), sep="\n")
    now = Layers(claude_settings.settings_files()).variable(BASE_URL)
    if now.value != installation.base_url:
        print(f"Warning: {now.source} sets its own {BASE_URL}, which wins in this project.")


def _users_own_settings(path: Path, *, everywhere: bool) -> Layers:
    files = [claude_settings.MANAGED_FILE, path] if everywhere else claude_settings.settings_files()
    layers = Layers([])
    for file in files:
        try:
            layers.documents[str(file)] = claude_settings.checked(parse_object(without_us(file), file), file)
        except BadOption as error:
            raise BadOption(f"{error}. Nothing was changed: mend it, and install again") from None
    if switch := layers.other_cloud():
        raise BadOption(f"{switch} is set, so Claude Code would go round the proxy. Nothing was changed")
    if layers.variable(BASE_URL).source == str(claude_settings.MANAGED_FILE):
        raise BadOption(f"{claude_settings.MANAGED_FILE} sets {BASE_URL}, and beats your settings. Nothing was changed")
    return layers


def _variables(launched: Launched, layers: Layers, path: Path) -> dict[str, str]:
    client, headers = launched.client, layers.variable(HEADERS)
    if client.token and TOKEN_HEADER not in header_lines(headers.value):
        variable = "CONTEXT_GURU_TOKEN" if os.environ.get("CONTEXT_GURU_TOKEN") else "PROXY_TOKEN"
        raise BadOption(
            "Claude Code must send your token, and no secret is written to its settings. Add "
            f'`export {HEADERS}="{TOKEN_HEADER}: ${variable}"` to your shell\'s profile, and install again'
        )
    env = {BASE_URL: f"{client.url}/anthropic", "CONTEXT_GURU_URL": client.url}
    if layers.loses_tool_search():
        env[TOOL_SEARCH] = "true"
    # Headers that are set elsewhere may hold a key: they are neither copied nor shadowed.
    if headers.source in ("", str(path)) and PING_HEADER not in headers.value:
        env[HEADERS] = PING_HEADER
    return env
