"""The command lines that an agent is given to run."""

import json
import shlex
import sys
from pathlib import Path

from contextguru.agent_setup.installation import backup_of, codex_hooks_file

THIS_PROGRAM = (Path(sys.executable).as_posix(), "-P", "-m", "contextguru")
"""-P, or a project's own `proxy` or `dashboard` package would be imported in place of ours."""


def shell_command(*arguments: str) -> str:
    return shlex.join([*THIS_PROGRAM, *arguments])


def hook_command(settings: Path) -> str:
    """It still says what to do if context-guru itself has been removed."""
    gone = f"context-guru is gone. Remove its entries from {settings}; any original is {backup_of(settings)}."
    if settings == codex_hooks_file():
        gone += " The same goes for config.toml beside it."
    return (
        f"{shell_command('hook', settings.as_posix())} || printf %s {shlex.quote(json.dumps({'systemMessage': gone}))}"
    )
