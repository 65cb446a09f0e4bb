"""`context-guru uninstall`: Claude Code's settings as they were."""

from pathlib import Path

from contextguru.agent_setup import claude_settings
from contextguru.agent_setup.installation import Installation, backup_of, file_to_change, installations, uninstall
from contextguru.agent_setup.registry import Registry, stop
from contextguru.agent_setup.service import service_for
from contextguru.cli.flags import Parser
from proxy.errors import BadOption

_COST_OF_LEAVING = (
    "Restart any open session. If you resume a session that the proxy edited, its next request sends the full "
    "originals: that costs one rewrite of its cache and, on the newest Claude models, its earlier thinking. "
    "`context-guru run -- claude --resume` avoids both."
)


def main(arguments: list[str]) -> None:
    parser = Parser(
        prog="context-guru uninstall",
        description="Undoes `context-guru install`, and keeps whatever else has changed in the settings since. "
        "It needs no running proxy, and leaves the dashboard's data alone.",
    )
    parser.add_argument("--global", dest="everywhere", action="store_true", help="undo `install --global`")
    flags = parser.parse_flags(arguments)
    path = file_to_change(everywhere=flags.everywhere)
    installation = Installation.load(path)
    try:
        undone = uninstall(path)
    except BadOption as error:
        backup = f", or copy {backup_of(path)} over it" if backup_of(path).exists() else ""
        raise BadOption(f"{error}. It was left alone: mend it{backup}, and uninstall again") from None

    service_for(path).remove(installation.service_folders if installation else ())
    if undone:
        print(f"Restored {path}." if path.exists() else f"Removed {path}, which `install` had made.")
        if installation and installation.variables:
            _release_the_proxy(installation)
        print(_COST_OF_LEAVING)
    else:
        print(f"Nothing is installed in {path}.")
    for other in installations():
        flag = " --global" if other.settings == claude_settings.user_file() else ""
        print(f"{other.settings} still points at the proxy; `context-guru uninstall{flag}` undoes that.")


def _release_the_proxy(installation: Installation) -> None:
    registry = Registry(Path(installation.variables["DATA_DIR"]))
    registry.release(installation.settings)
    entry = registry.at(installation.url)
    if entry and entry.on_demand and entry.url not in registry.reserved():
        stop(entry)
        print(f"Stopped the proxy at {entry.url}. Its data stays in {registry.folder.parent}.")
