"""`context-guru demo`: the proxy and its dashboard on simulated traffic, with no key and no network."""

import os
import tempfile
import threading
import time
from pathlib import Path

from bench import demo
from bench.history.terminal import console
from bench.simulator.provider import Provider
from bench.simulator.ratecard import price_file
from bench.simulator.server import ProviderServer
from contextguru.cli.flags import Parser
from contextguru.cli.serve import serve
from contextguru.options import GROUPS, LogOptions, variable_of
from dashboard.adapt.in_force import server_config
from proxy.presets import PRESETS


def main(arguments: list[str]) -> None:
    parser = Parser(
        prog="context-guru demo",
        description="Shows the dashboard on made-up sessions, sent through the real proxy to a simulated provider. "
        "It needs no key and no network, and leaves your own data alone.",
    )
    parser.add_argument("--listen", default="127.0.0.1:4000", metavar="HOST:PORT", help="default: %(default)s")
    parser.add_argument("--preset", default="economy", choices=list(PRESETS), metavar="NAME", help="default: economy")
    flags = parser.parse_flags(arguments)
    stop = threading.Event()
    with tempfile.TemporaryDirectory(prefix="context-guru-demo-") as folder, ProviderServer(Provider()) as upstream:
        _forget_the_users_options()
        prices = Path(folder, "prices.yaml")
        prices.write_text(price_file())
        os.environ |= {
            "LISTEN_ADDR": flags.listen,
            "STARTING_PRESET": flags.preset,
            "STARTING_CACHE_STRATEGY": "adaptive",
            "DATA_DIR": folder,
            "MODEL_PRICES": str(prices),
            "ANTHROPIC_UPSTREAM": upstream.url,
            "OPENAI_UPSTREAM": upstream.url,
            "DASHBOARD": "on",
            "DASHBOARD_CONTENT": "on",
            "DASHBOARD_SIMULATED": "on",
        }
        try:
            serve(prepare=lambda: _begin(upstream.provider, stop))
        finally:
            stop.set()


def _forget_the_users_options() -> None:
    """They may name a real database, archive, model or network proxy."""
    groups = [model for model in GROUPS.values() if model is not LogOptions]
    variables = {variable_of(model, name) for model in groups for name in model.model_fields}
    for name in list(os.environ):
        if name in variables or name.upper().endswith("_PROXY"):
            del os.environ[name]


def _begin(provider: Provider, stop: threading.Event) -> None:
    from django.conf import settings

    from dashboard.capture.writer import write

    screen = console()
    screen.print("The sessions and the provider are simulated. Ctrl-C deletes the demo's data.", style="bold")
    screen.print("They save more than real ones do: `context-guru replay` gives your own figure.")
    with screen.status("Playing the last few days"):
        write(demo.past(server_config(), settings.PRICES, time.time()))
    arguments = (settings.SERVER.listen.url, provider, stop)
    threading.Thread(target=demo.play_live, args=arguments, name="demo-agent", daemon=True).start()
