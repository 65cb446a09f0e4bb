"""`context-guru strategies`: the choices for --cache-strategy."""

import json

from contextguru.cli.flags import Parser
from proxy.cachemodel.config import STRATEGIES


def main(arguments: list[str]) -> None:
    parser = Parser(prog="context-guru strategies", description="Lists the choices for --cache-strategy.")
    parser.add_argument("--json", action="store_true", help="print them as JSON, with the `cache:` keys that each sets")
    if parser.parse_flags(arguments).json:
        print(json.dumps([{"name": name, **vars(strategy)} for name, strategy in STRATEGIES.items()], indent=2))
    else:
        print(*(f"{name:15}{strategy.summary}" for name, strategy in STRATEGIES.items()), sep="\n")
