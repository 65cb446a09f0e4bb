"""`context-guru-proxy`: the proxy and its dashboard, served by uvicorn."""

import argparse
import errno
import gc
import os
import socket
import textwrap
from collections.abc import Callable
from importlib.metadata import version

from contextguru.cli.errors import exit_on_signals, one_line_errors
from contextguru.cli.flags import Parser, add_flags, variables_from, variables_without_flags
from contextguru.options import GROUPS, Address, ServerOptions, from_environment
from proxy.errors import BadOption

PROGRAM = "context-guru-proxy"


def main(arguments: list[str] | None = None) -> None:
    with one_line_errors(PROGRAM):
        os.environ |= variables_from(_parser().parse_flags(arguments))
        serve()


def serve(prepare: Callable[[], None] = lambda: None) -> None:
    """Serves with the options in the environment, until told to stop. `prepare` runs once the databases are ready."""
    exit_on_signals()
    # A start makes next to no garbage, and looking for it takes a sixth of the time. The server resumes the search.
    gc.disable()
    for model in GROUPS.values():
        from_environment(model, os.environ)
    address = from_environment(ServerOptions, os.environ).listen
    # Listening first makes a client wait through the start instead of being refused.
    with listen(address) as listener:
        os.environ["LISTEN_ADDR"] = str(Address(address.host, listener.getsockname()[1]))
        os.environ["DJANGO_SETTINGS_MODULE"] = "contextguru.settings"
        from contextguru.cli.server import run

        run(listener, prepare)


def listen(address: Address) -> socket.socket:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        listener = socket.create_server((address.host, address.port), family=family, backlog=2048)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise BadOption(
                f"port {address.port} is already in use on {address.host}; set another with --listen (LISTEN_ADDR)"
            ) from None
        raise BadOption(f"cannot listen on {address}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _parser() -> Parser:
    variables = (
        f"  {name}\n{textwrap.indent(textwrap.fill(text, 55), ' ' * 24)}"
        for name, text in variables_without_flags().items()
    )
    parser = Parser(
        prog=PROGRAM,
        usage="%(prog)s [options]",
        description="Lowers a coding agent's bill, and shows by how much.\n\n"
        "The word after a flag is also its environment variable; the flag wins.\n"
        "A switch stands alone or takes on/off, yes/no or 1/0. Durations: 90s, 15m, 7d.",
        epilog="\n".join(["environment only:", *variables]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {version('context-guru')}")
    add_flags(parser)
    return parser
