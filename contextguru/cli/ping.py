"""`context-guru ping`: keep one session's cache warm for another lifetime."""

import time

from contextguru.agent_setup.locate import add_proxy_flags, require_proxy
from contextguru.agent_setup.printing import usd
from contextguru.cli.flags import Parser
from proxy.errors import GuruError


def main(arguments: list[str]) -> None:
    parser = Parser(
        prog="context-guru ping",
        description="Renews a session's cache now. It costs one cache read, and spares a rewrite if you come back.",
    )
    parser.add_argument("--session", help="default: your newest whose cache is warm")
    add_proxy_flags(parser)
    flags = parser.parse_flags(arguments)
    client, session = require_proxy(flags), flags.session
    if not session:
        if not (warm := client.get("spend/explain", since=round((time.time() - 7200) * 1000))["live"]):
            raise GuruError("no session has a warm cache")
        session = max(warm, key=lambda each: each["last_ts"])["session"]
    pinged = client.post("me/cache/ping", session=session)
    until = time.strftime("%X", time.localtime(pinged["warm_until_ms"] / 1000))
    print(
        f"The cache is warm until {until}. The ping cost {usd(pinged['ping_usd'])}; "
        f"writing it again would cost {usd(pinged['rewrite_usd'])}."
    )
