"""`context-guru statusline`: Claude Code runs this every second, so it imports next to nothing."""

import os
import sys
from contextlib import suppress

from contextguru.agent_setup.statusline import LAYOUTS, PARTS, status_line
from contextguru.json_files import Json, parse_object
from proxy.errors import BadOption


def main(arguments: list[str]) -> None:
    if arguments:
        _with_flags(arguments)
    else:
        _draw(_routed_to(), _layout())


def _layout(name: str | None = None) -> set[str]:
    return LAYOUTS.get(name or os.environ.get("CG_STATUSLINE_LAYOUT", ""), LAYOUTS["balanced"])


def _draw(url: str, parts: set[str]) -> None:
    if url:
        line = status_line(url, _session(), parts, color=not os.environ.get("NO_COLOR"))
        sys.stdout.buffer.write(f"{line}\n".encode())


def _with_flags(arguments: list[str]) -> None:
    import argparse

    parser = argparse.ArgumentParser(
        prog="context-guru statusline",
        description="Prints Claude Code's status line, for the session that is described on standard input.",
    )
    parser.add_argument("switch", nargs="?", choices=("on", "off"), help="add it to the installation, or take it out")
    parser.add_argument("--url", help="default: the proxy that the session is routed to")
    parser.add_argument("--layout", choices=list(LAYOUTS), help="default: CG_STATUSLINE_LAYOUT, or balanced")
    for flag in ("--show", "--hide"):
        parser.add_argument(
            flag, type=lambda text: {*text.split(",")}, default=set(), metavar="PARTS", help=f"of {','.join(PARTS)}"
        )
    flags = parser.parse_args(arguments)
    if unknown := (flags.show | flags.hide) - set(PARTS):
        parser.error(f"unknown part {min(unknown)!r}; choose from {', '.join(PARTS)}")
    if flags.switch:
        _switch([word for word in arguments if word != flags.switch] if flags.switch == "on" else None)
    else:
        _draw(flags.url or _routed_to(), (_layout(flags.layout) | flags.show) - flags.hide)


def _routed_to() -> str:
    if url := os.environ.get("CONTEXT_GURU_URL"):
        return url
    base_url = os.environ.get("ANTHROPIC_BASE_URL", "").rstrip("/")
    if base_url.startswith(("http://127.0.0.1:", "http://localhost:")) and base_url.endswith("/anthropic"):
        return base_url
    from contextguru.agent_setup.installation import installations

    return next((installation.url for installation in installations() if not installation.is_codex), "")


def _session() -> Json:
    with suppress(BadOption):
        return {} if sys.stdin.isatty() else parse_object(sys.stdin.buffer.read(), "standard input")
    return {}


def _switch(arguments: list[str] | None) -> None:
    from contextguru.agent_setup.command_lines import shell_command
    from contextguru.agent_setup.installation import installations

    if not (installation := next((each for each in installations() if not each.is_codex), None)):
        raise BadOption("nothing is installed here; `context-guru install` adds the status line too")
    installation.status_line = "" if arguments is None else shell_command("statusline", *arguments)
    installation.write()
    print(f"The status line is {'off' if arguments is None else 'on'} in {installation.settings}.")
