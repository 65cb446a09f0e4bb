"""`context-guru doctor`: why is nothing happening?"""

import json
import sys
from dataclasses import asdict

from contextguru.agent_setup.checks import Examination, described
from contextguru.agent_setup.locate import add_proxy_flags, data_dir, find_proxy
from contextguru.cli.flags import Parser


def main(arguments: list[str]) -> None:
    parser = Parser(
        prog="context-guru doctor",
        description="Checks that the agent is routed to the proxy, that the upstream answers, that the models have "
        "prices, and why nothing was saved. It exits with 1 if there is a problem.",
    )
    add_proxy_flags(parser)
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")
    flags = parser.parse_flags(arguments)
    findings = Examination(find_proxy(flags), data_dir(flags)).findings(ask_upstreams=True)
    is_ok = all(finding.level != "problem" for finding in findings)
    if flags.json:
        print(json.dumps({"ok": is_ok, "findings": [asdict(finding) for finding in findings]}, indent=2))
    else:
        print(*described(findings), sep="\n")
    sys.exit(0 if is_ok else 1)
