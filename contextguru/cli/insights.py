"""`context-guru insights`: where money is left on the table."""

import json
from dataclasses import asdict

from contextguru.agent_setup.insights import TOPICS, insights
from contextguru.agent_setup.locate import add_proxy_flags
from contextguru.agent_setup.printing import usd
from contextguru.cli.flags import Parser
from contextguru.cli.stored import proxy_or_stored

_NEXT_LINE = "\n" + " " * 11


def main(arguments: list[str]) -> None:
    parser = Parser(
        prog="context-guru insights",
        description="Lists findings, the most money first, each with its evidence and a command. It changes nothing.",
    )
    parser.add_argument("topic", nargs="?", choices=TOPICS)
    add_proxy_flags(parser)
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")
    flags = parser.parse_flags(arguments)
    client, topics = proxy_or_stored(flags), [flags.topic] if flags.topic else TOPICS
    found = insights(client, topics)
    habits = [] if flags.topic else client.get("spend/habits")["habits"]
    if flags.json:
        print(json.dumps({"findings": [asdict(insight) for insight in found], "habits": habits}, indent=2))
        return
    for insight in found:
        print(f"{usd(insight.usd):>9}  {insight.title}", insight.evidence, insight.command, sep=_NEXT_LINE)
    if not found:
        print("No findings.", *(client.get(f"adapt/{topic}")["note"] for topic in topics), sep="\n")
    if habits:
        print("\nOnly you can change these. They overlap, so they do not add up.")
    for habit in habits:
        title = f"{usd(habit['usd']):>9}  {'at most: ' * habit['at_most']}{habit['title']}"
        print(title, habit["evidence"], f"The trade-off: {habit['trade_off']}", habit["how"], sep=_NEXT_LINE)
