"""`context-guru uninstall`: an agent's settings as they were."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from contextguru.agent_setup.codex_installation import CodexConfigChange
from contextguru.agent_setup.installation import (
    Installation,
    backup_of,
    codex_hooks_file,
    file_to_change,
    installations,
    uninstall,
)
from contextguru.agent_setup.locate import fleet_url
from contextguru.agent_setup.registry import Registry, stop
from contextguru.agent_setup.service import service_for
from contextguru.cli.flags import Parser
from proxy.errors import BadOption

_COST_OF_LEAVING = (
    "Restart any open session. If you resume a session that the proxy edited, its next request sends the full "
    "originals: that costs one rewrite of its cache and, on the newest Claude models, its earlier thinking. "
    "`context-guru run -- claude --resume` avoids both."
)
_COST_OF_LEAVING_CODEX = (
    "Restart any open session. `codex resume` goes on with the full originals, which costs one rewrite of its cache. "
    "`context-guru run -- codex resume` avoids that."
)


def main(arguments: list[str]) -> None:
    parser = Parser(
        prog="context-guru uninstall",
        description="Undoes `context-guru install`, and keeps whatever else has changed in the settings since. "
        "It needs no running proxy, and leaves the dashboard's data alone.",
    )
    parser.add_argument("agent", nargs="?", choices=("claude", "codex"), default="claude", help="default: claude")
    parser.add_argument("--global", dest="everywhere", action="store_true", help="undo `install --global`")
    flags = parser.parse_flags(arguments)
    is_codex = flags.agent == "codex"
    settings = path = codex_hooks_file() if is_codex else file_to_change(everywhere=flags.everywhere)
    installation, undone = Installation.load(settings), False
    if is_codex:
        change = CodexConfigChange.load(settings.parent)
        with _advising(path := change.config):
            undone = change.undo()
    with _advising(settings):
        undone |= uninstall(settings)

    service_for(settings).remove(installation.service_folders if installation else ())
    if undone:
        print(f"Restored {path}." if path.exists() else f"Removed {path}, which `install` had made.")
        if installation and installation.variables:
            _release_the_proxy(installation)
        if is_codex and "model_provider" in change.values:
            print("Resume its sessions with `-c model_provider=context-guru`, which stays as a name for OpenAI.")
        if not is_codex and (fleet := fleet_url()):
            print(f"Managed settings still send Claude Code to {fleet}, which refuses it without a token.")
        print(_COST_OF_LEAVING_CODEX if is_codex else _COST_OF_LEAVING)
    else:
        print(f"Nothing is installed in {path}.")
    for other in installations():
        name = "Codex" if other.is_codex else other.settings
        print(f"{name} still points at the proxy; `context-guru uninstall{other.arguments}` undoes that.")


@contextmanager
def _advising(path: Path) -> Iterator[None]:
    try:
        yield
    except BadOption as error:
        backup = f", or copy {backup_of(path)} over it" if backup_of(path).exists() else ""
        fault = str(error).removesuffix("; it was left alone")
        raise BadOption(f"{fault}. It was left alone: mend it{backup}, and uninstall again") from None


def _release_the_proxy(installation: Installation) -> None:
    registry = Registry(Path(installation.variables["DATA_DIR"]))
    registry.release(installation.settings)
    entry = registry.at(installation.url)
    if entry and entry.on_demand and entry.url not in registry.reserved():
        stop(entry)
        print(f"Stopped the proxy at {entry.url}. Its data stays in {registry.folder.parent}.")
