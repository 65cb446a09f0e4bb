"""An agent's file that is given the login's token is its owner's alone, and stays out of git."""

import subprocess
from contextlib import suppress
from pathlib import Path

from contextguru.json_files import read_bytes, replace_file
from proxy.errors import BadOption
from proxy.private_files import make_private

_IGNORES_ITSELF = b"/.gitignore\n"


def refuse_if_tracked(path: Path) -> None:
    if _git_confirms(path, "ls-files", "--error-unmatch"):
        raise BadOption(
            f"git tracks {path.resolve()}, so your token is not written to it. Take the file out of git, "
            "or start the agent with `context-guru run`"
        )


def protect(path: Path) -> None:
    """Call it before the token is written."""
    refuse_if_tracked(path)
    make_private(path)
    # Also outside a repository, since the folder may become one.
    ignore, rule = _rule_for(path)
    if rule not in (own := read_bytes(ignore) or b"") and not _git_confirms(path, "check-ignore"):
        replace_file(ignore, (own or _IGNORES_ITSELF) + rule)


def unprotect(path: Path) -> None:
    ignore, rule = _rule_for(path)
    if (own := read_bytes(ignore) or b"") == _IGNORES_ITSELF + rule:
        ignore.unlink()
    elif rule in own:
        replace_file(ignore, own.replace(rule, b"" if own.endswith(rule) else b"\n"))


def _rule_for(path: Path) -> tuple[Path, bytes]:
    target = path.resolve()
    return target.with_name(".gitignore"), f"\n# It holds your context-guru token.\n/{target.name}\n".encode()


def _git_confirms(path: Path, *question: str) -> bool:
    target = path.resolve()
    with suppress(OSError):
        asked = subprocess.run(["git", *question, "--", target.name], cwd=target.parent, capture_output=True)
        return asked.returncode == 0
    return False
