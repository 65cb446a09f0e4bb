"""`context-guru run`: one command behind the proxy, and nothing left behind."""

import argparse
import secrets
import shutil
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from contextguru.agent_setup.agents import agent_for
from contextguru.agent_setup.agents.base import Agent, Route
from contextguru.agent_setup.child import run_child
from contextguru.agent_setup.client import TOKEN_HEADER, ProxyClient
from contextguru.agent_setup.daemon import Daemon
from contextguru.agent_setup.launch import add_launch_flags, launch
from contextguru.agent_setup.printing import cost_and_saving, say
from contextguru.agent_setup.window import add_window_flag, check_window, choose_window, with_arm
from contextguru.cli.flags import Parser
from proxy.cachemodel.compaction import WINDOW_HEADER
from proxy.errors import GuruError

_NOT_EXECUTABLE, _NOT_FOUND = 126, 127
_RECORDING_SECONDS = 5


def main(arguments: list[str]) -> None:
    parser = Parser(
        prog="context-guru run",
        usage="%(prog)s [options] -- COMMAND [ARGUMENT ...]",
        description="Runs claude, codex, opencode or any other command behind the proxy, which it starts if need be. "
        "It edits no file of yours.",
        allow_abbrev=False,
    )
    add_launch_flags(parser)
    add_window_flag(parser)
    parser.add_argument("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    flags = parser.parse_flags(arguments)
    command = flags.command[1:] if flags.command[:1] == ["--"] else flags.command
    if not command:
        parser.error("name a command, as in `context-guru run -- claude`")
    if not (program := shutil.which(command[0])):
        say(f"{command[0]}: command not found")
        sys.exit(_NOT_FOUND)

    with closing(agent_for(command[0], command[1:])) as agent:
        check_window(flags.compact_window, agent.name)
        if not flags.without_server_settings:
            agent.ask_for_consent()
        launched = launch(flags, agent.gateways(), agent.variables(), subscription=agent.may_use_a_subscription())
        client, run_id, since = launched.client, secrets.token_hex(8), launched.client.get("adapt")["now_ms"]
        window, headers = with_arm(choose_window(flags.compact_window, client, agent.name, agent.own_compaction()))
        headers |= {"x-context-guru-run": run_id, "x-context-guru-ping": "1"}
        headers |= {WINDOW_HEADER: str(window.tokens)} if window.tokens else {}
        agent.environ["CONTEXT_GURU_URL"] = client.url
        headers |= {TOKEN_HEADER: client.token} if client.token else {}
        agent.point_at(Route(client.url, headers, window.tokens, launched.server_keys))
        say(
            f"{client.url} ({launched.description})",
            *launched.notices,
            *window.notes,
            *agent.warnings,
            *(agent.notes() if launched.is_new else ()),
        )
        with _kept_running(launched.daemon, client.url) as incidents:
            try:
                status = run_child([program, *agent.arguments], agent.environ)
            except OSError as error:
                say(f"{command[0]}: {error.strerror}")
                sys.exit(_NOT_EXECUTABLE)
    with suppress(GuruError):
        # Nobody comes back to an agent that has exited, so its pings would be wasted.
        client.signal("SessionEnd", run=run_id)
    # The terminal may be gone by now.
    with suppress(OSError, GuruError, KeyboardInterrupt):
        say(*dict.fromkeys(incidents), *_summary(client, agent, run_id, since))
        if launched.daemon:
            launched.daemon.stop_replaced()
    sys.exit(status)


@contextmanager
def _kept_running(daemon: Daemon | None, url: str) -> Iterator[list[str]]:
    """Yields what happened, to be told afterwards: the screen is the agent's."""
    incidents: list[str] = []
    done = threading.Event()

    def watch(daemon: Daemon) -> None:
        entry, pause = daemon.registry.at(url), 0.1
        while not done.wait(pause):
            if entry and entry.process():
                continue
            try:
                entry, pause = daemon.keep_at(url), 0.1
                incidents.append(f"The proxy stopped and was started again; see {daemon.log_of(url)}")
            except GuruError as error:
                pause = 5
                incidents.append(f"The proxy stopped, and {str(error).replace('the proxy', 'it', 1)}")

    watcher = threading.Thread(target=watch, args=[daemon], daemon=True)
    if daemon:
        watcher.start()
    yield incidents
    done.set()
    if daemon:
        watcher.join()


def _summary(client: ProxyClient, agent: Agent, run_id: str, since: int) -> list[str]:
    try:
        _wait_for_the_rows(client)
        scope, label = {"run": run_id}, ""
        if not agent.sends_headers and not client.get("stats", lean=1, since=since, **scope)["requests"]:
            scope, label = {"q": agent.name}, "through the proxy while it ran: "
        totals = client.get("stats", since=since, **scope)
        costliest = client.get("spend/explain", since=since, top=1, **scope)["sessions"]
    except GuruError as error:
        return [f"There are no figures: {error}"]
    if not totals["requests"]:
        return ["No request came through the proxy. If one should have, `context-guru doctor` says why.", client.link()]
    is_one = totals["sessions"] == 1 and costliest
    link = client.link("sessions", **({"diff": costliest[0]["session"]} if is_one else scope | {"from": str(since)}))
    return [link, label + cost_and_saving(totals)]


def _wait_for_the_rows(client: ProxyClient) -> None:
    """Rows are written in the background, soon after each reply."""
    deadline = time.monotonic() + _RECORDING_SECONDS
    while client.get("adapt")["unrecorded"] and time.monotonic() < deadline:
        time.sleep(0.05)
