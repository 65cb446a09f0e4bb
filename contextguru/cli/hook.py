"""`context-guru hook`: Claude Code runs this before each session and prompt, to be sure that its proxy answers."""

import json
import os
from contextlib import suppress
from pathlib import Path

from contextguru.agent_setup import claude_settings
from contextguru.agent_setup.claude_settings import BASE_URL
from contextguru.agent_setup.client import Client
from contextguru.agent_setup.installation import Installation, is_ours
from contextguru.json_files import read_object
from proxy.errors import GuruError


def main(arguments: list[str]) -> None:
    try:
        # The project may have been moved since the argument was written.
        found = filter(None, map(Installation.load, [*map(Path, arguments[:1]), claude_settings.project_file()]))
        message = _see_to(installation) if (installation := next(found, None)) else ""
    except GuruError as error:
        message = f"{error}. `context-guru doctor` says more."
    if message:
        # Anything else on standard output would go into the model's context.
        print(json.dumps({"systemMessage": f"context-guru: {message}"}))


def _see_to(installation: Installation) -> str:
    if not installation.variables or os.environ.get("CONTEXT_GURU_URL", installation.url) != installation.url:
        # `run`, or a project's own installation, has sent this session to another proxy.
        return ""
    try:
        _have_running(installation)
    except GuruError as error:
        _point(installation, installation.upstream)
        return f"{error}. Until it does, Claude Code goes straight to {installation.upstream}."
    if installation.is_suspended:
        _point(installation, installation.base_url)
        return "the proxy is back."
    return ""


def _have_running(installation: Installation) -> None:
    with suppress(GuruError):
        if "preset" in Client(installation.url, timeout=3).get("adapt"):
            return
    # Slow to import, and seldom needed.
    from contextguru.agent_setup.daemon import Daemon

    Daemon(installation.variables).keep_at(installation.url)


def _point(installation: Installation, base_url: str) -> None:
    """A URL or a status line that the user has put there since is theirs."""
    settings = claude_settings.checked(read_object(installation.settings), installation.settings)
    if settings.get("env", {}).get(BASE_URL) == installation.env[BASE_URL] != base_url:
        if not is_ours(settings.get("statusLine")):
            installation.status_line = ""
        installation.env[BASE_URL] = base_url
        installation.write()
