"""`context-guru dashboard`: opens the dashboard."""

import os
import sys
import webbrowser

from contextguru.agent_setup.daemon import Daemon
from contextguru.agent_setup.installation import installations
from contextguru.agent_setup.locate import add_proxy_flags, require_proxy
from contextguru.cli.flags import Parser


def main(arguments: list[str]) -> None:
    parser = Parser(prog="context-guru dashboard", description="Prints the dashboard's address, and opens it.")
    parser.add_argument("--no-open", action="store_true", help="only print the address")
    add_proxy_flags(parser)
    flags = parser.parse_flags(arguments)
    client = require_proxy(flags)
    for installation in installations():
        if installation.url == client.url and installation.variables:
            Daemon(installation.variables).keep_at(client.url)
    client.get("whoami")
    print(link := f"{client.url}/dashboard/")
    # With no display, a text browser would take over the terminal.
    has_display = sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & set(os.environ)
    if has_display and not flags.no_open:
        webbrowser.open(link)
