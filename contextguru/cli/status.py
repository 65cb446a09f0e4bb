"""`context-guru status`: routing, health, savings, and the next step."""

import json
import sys
import time
from collections.abc import Iterator
from dataclasses import asdict

from contextguru.agent_setup.checks import WEEK_MS, Examination, described
from contextguru.agent_setup.client import ProxyClient
from contextguru.agent_setup.insights import insights
from contextguru.agent_setup.locate import add_proxy_flags, data_dir, find_proxy
from contextguru.agent_setup.printing import cost_and_saving, midnight_ms
from contextguru.cli.flags import Parser
from contextguru.cli.stored import stored_client
from contextguru.json_files import Json

_PERIODS = {"today": "Today", "week": "7 days", "total": "In all"}
_FIGURES = ("requests", "unpriced_requests", "subscription_requests", "spent_usd", "total_saved_usd", "total_saved_pct")


def main(arguments: list[str]) -> None:
    parser = Parser(
        prog="context-guru status",
        description="Says whether the proxy is up and in use, what it saved, and what to do next. "
        "It exits with 1 if the proxy is off.",
    )
    add_proxy_flags(parser)
    parser.add_argument("--json", action="store_true", help="print the status as JSON")
    flags = parser.parse_flags(arguments)
    examined = Examination(client := find_proxy(flags), data_dir(flags))
    findings = examined.findings(ask_upstreams=False)
    faults = [finding for finding in findings if finding.level != "ok"]
    routes = [finding.message for finding in findings if finding.check == "routing" and finding.level == "ok"]
    status: Json = {
        "running": bool(examined.in_force),
        "url": client and client.url,
        "routed": bool(routes),
        "findings": [asdict(finding) for finding in faults],
    }
    if client and examined.in_force:
        status |= {name: examined.in_force[name] for name in ("version", "hosted", "preset", "cache_strategy", "mode")}
        if theirs := examined.in_force.get("managers_strategy"):
            status["managers_strategy"] = theirs["sentence"]
        status |= _figures(client, examined.week) | {"dashboard": f"{client.url}/dashboard/"}
    elif stored := stored_client(flags, client):
        status |= _figures(stored, stored.get("stats", since=round(time.time() * 1000) - WEEK_MS))
    print(json.dumps(status, indent=2) if flags.json else "\n".join([*_lines(status, routes), *described(faults)]))
    sys.exit(0 if status["running"] else 1)


def _figures(client: ProxyClient, week: Json) -> Json:
    periods = {"today": client.get("stats", since=midnight_ms()), "week": week, "total": client.get("stats")}
    figures = {period: {name: stats[name] for name in _FIGURES} for period, stats in periods.items()}
    return figures | {"next_step": next(map(asdict, insights(client)), None)}


def _lines(status: Json, routes: list[str]) -> Iterator[str]:
    if "total" not in status:
        return
    rows = {
        "Proxy": status["running"]
        and f"{status['url']} (preset {status['preset']}, cache strategy {status['cache_strategy']})",
        "Cache": status.get("managers_strategy"),
        "Routing": status["running"] and " ".join(routes),
        **{label: cost_and_saving(status[period]) for period, label in _PERIODS.items()},
        "Details": status.get("dashboard", "context-guru dashboard"),
        "Next": (step := status["next_step"]) and f"{step['title']}: {step['command']}",
    }
    yield from (f"{label:<8} {text}" for label, text in rows.items() if text)
