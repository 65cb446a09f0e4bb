"""`context-guru` and `manage.py`."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from contextguru.cli.errors import one_line_errors

PLAIN_COMMANDS = {
    **{name: f"contextguru.cli.{name}" for name in ("run", "install", "uninstall", "hook", "stop", "statusline")},
    **{name: f"contextguru.cli.{name}" for name in ("status", "doctor", "insights", "adapt", "ping", "dashboard")},
    **{name: f"contextguru.cli.{name}" for name in ("login", "logout")},
    "demo": "contextguru.cli.demo",
    "import": "contextguru.cli.importing",
    "presets": "contextguru.cli.presets",
    "replay": "contextguru.cli.replay",
    "report": "contextguru.cli.report",
    "serve": "contextguru.cli.serve",
    "strategies": "contextguru.cli.strategies",
}
"""Subcommands that start without Django. Each module has a `main(arguments)`."""
_WITHOUT_DATABASE = {"help", "version", "check", "makemigrations", "migrate", "showmigrations", "sqlmigrate"}
_USAGE = """usage: context-guru COMMAND [--help]

Start
  run -- AGENT   run claude, codex, opencode or any command behind the proxy
  install        put Claude Code or Codex behind it from now on; `uninstall` undoes that
  login URL      use your company's service from now on; `logout` undoes that
  replay         what it would have saved on your past sessions
  demo           the dashboard, on simulated traffic
See
  status         routing, health and savings
  report         what you spent, by day, month or session
  doctor         what is wrong, and the fix
  insights       findings, ranked by money
  dashboard      open the dashboard
  statusline     Claude Code's status line
Change
  adapt          the preset, the cache strategy or the tool filter; `presets` and `strategies` explain them
  ping           keep a session's cache warm
  import         put past sessions on the dashboard
  serve, stop    run a proxy in the foreground; stop those in the background

`context-guru help` also lists the administration commands."""


def main() -> None:
    name, *arguments = sys.argv[1:] or ["--help"]
    with one_line_errors("context-guru"):
        if name in PLAIN_COMMANDS:
            with _loading():
                command = import_module(PLAIN_COMMANDS[name])
            command.main(arguments)
        elif name in ("-h", "--help"):
            print(_USAGE)
        elif name in ("--version", "version"):
            from importlib.metadata import version

            print("context-guru", version("context-guru"))
        else:
            _manage(name, arguments)


@contextmanager
def _loading() -> Iterator[None]:
    """Imports make next to no garbage, and looking for it among them, then and at the exit, takes a sixth longer."""
    gc.disable()
    yield
    gc.freeze()
    gc.enable()


def _manage(name: str, arguments: list[str]) -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "contextguru.settings.commands")
    os.environ.setdefault("DASHBOARD", "true")
    with _loading():
        from django.core.management import execute_from_command_line, get_commands

        from contextguru.startup import set_up

        set_up()
        # Only now: importing it reads the settings.
        from contextguru.databases.migrate import migrate_all, refuse_foreign_database

    if name in get_commands() and name not in _WITHOUT_DATABASE and not {"-h", "--help"} & set(arguments):
        refuse_foreign_database()
        migrate_all()
    execute_from_command_line()
    if name == "help" and not arguments:
        print("\n[context-guru]", *sorted(PLAIN_COMMANDS), sep="\n    ")
