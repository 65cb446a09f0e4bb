"""`context-guru dashboard`: opens the dashboard."""

import argparse

from contextguru.agent_setup.client import ProxyClient
from contextguru.agent_setup.daemon import Daemon
from contextguru.agent_setup.installation import installations
from contextguru.agent_setup.launch import proxy_variables
from contextguru.agent_setup.locate import add_proxy_flags, find_proxy
from contextguru.agent_setup.printing import open_in_browser, say
from contextguru.cli.flags import Parser
from contextguru.cli.stored import has_database, local_variables, nothing_to_show

_KEEP_ALL = {"DASHBOARD_RETENTION": "0", "DASHBOARD_MAX_BYTES": "0", "SESSION_STATE_RETENTION": "3650d"}
"""Looking must delete nothing: the user's own proxy may run with longer limits than the defaults."""


def main(arguments: list[str]) -> None:
    parser = Parser(prog="context-guru dashboard", description="Prints the dashboard's address, and opens it.")
    parser.add_argument("--no-open", action="store_true", help="only print the address")
    add_proxy_flags(parser)
    flags = parser.parse_flags(arguments)
    client = find_proxy(flags) or _start(flags)
    for installation in installations():
        if installation.url == client.url and installation.variables:
            Daemon(installation.variables).keep_at(client.url)
    client.get("whoami")
    print(link := f"{client.url}/dashboard/")
    if not flags.no_open:
        open_in_browser(link)


def _start(flags: argparse.Namespace) -> ProxyClient:
    if not has_database(variables := local_variables(flags)):
        raise nothing_to_show()
    entry = Daemon(proxy_variables(_KEEP_ALL | variables, {})).reuse_or_start()
    say("Started a proxy to serve the dashboard; `context-guru stop` ends it.")
    return ProxyClient(entry.url)
