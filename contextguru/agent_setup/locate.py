"""Which proxy a command that only asks is meant for."""

import argparse
import os
from pathlib import Path

from contextguru.agent_setup.claude_settings import HEADERS, Layers, managed_files, settings_files
from contextguru.agent_setup.client import ProxyClient, Unreachable, proxy_url, token_for
from contextguru.agent_setup.clouds import DESTINATIONS, destinations
from contextguru.agent_setup.installation import installations
from contextguru.agent_setup.registry import Registry
from contextguru.agent_setup.stored_login import Login
from contextguru.cli.flags import Parser
from contextguru.options import from_environment
from proxy.options import ProxyOptions


def add_data_dir(parser: Parser) -> None:
    parser.add_argument("--data-dir", type=Path, help="as for context-guru-proxy")


def add_proxy_flags(parser: Parser) -> None:
    parser.add_argument(
        "--url",
        help="the proxy to ask, with any token in CONTEXT_GURU_TOKEN; default: CONTEXT_GURU_URL, "
        "the one installed here, the one that you are logged in to, or the newest that is running",
    )
    add_data_dir(parser)


def data_dir(flags: argparse.Namespace) -> Path:
    installed = (each.variables.get("DATA_DIR") for each in installations())
    given = flags.data_dir or os.environ.get("DATA_DIR") or next(filter(None, installed), "")
    return from_environment(ProxyOptions, {"DATA_DIR": str(given)}).data_dir


def fleet_url() -> str:
    """The service that this machine's managed settings name, if they do."""
    layers = Layers(managed_files())
    named = layers.variable("CONTEXT_GURU_URL")
    return proxy_url(named.value, named.source) if named.value and layers.is_managed("CONTEXT_GURU_URL") else ""


def hosted_url(flags: argparse.Namespace) -> str:
    """The service that `run` and `install` use. Empty if they are to start a proxy."""
    return "" if flags.local else proxy_url(flags.url) if flags.url else fleet_url() or Login().url


def find_proxy(flags: argparse.Namespace) -> ProxyClient | None:
    layers, registry = Layers(settings_files()), Registry(data_dir(flags))
    variable = destinations(layers.environ())[0].variable
    routed = (os.environ.get(variable, ""), layers.variable(variable).value)
    urls = (
        flags.url,
        os.environ.get("CONTEXT_GURU_URL"),
        fleet_url(),
        *(each.url for each in installations()),
        *(entry.url for entry in registry.entries() if any(leads_to(url, entry.url) for url in routed)),
        Login().url,
        *(entry.url for entry in registry.running()),
    )
    environ = {HEADERS: layers.variable(HEADERS).value, **os.environ}
    return next((ProxyClient(url, token_for(url, environ)) for url in map(proxy_url, filter(None, urls))), None)


def require_proxy(flags: argparse.Namespace) -> ProxyClient:
    if client := find_proxy(flags):
        return client
    raise Unreachable("no proxy is running; `context-guru run -- claude` starts one, and --url names another")


def leads_to(base_url: str, proxy: str) -> bool:
    one, other = (url.replace("//localhost:", "//127.0.0.1:") for url in (base_url, proxy))
    return one.startswith(tuple(f"{other}/{route}" for route in (*DESTINATIONS, "openai", "azure")))
