"""What `run` and `install` share: their flags, and the way from those to a proxy that answers."""

import argparse
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from contextguru.agent_setup.client import ProxyClient
from contextguru.agent_setup.daemon import Daemon
from contextguru.agent_setup.installation import installations
from contextguru.agent_setup.locate import hosted_url, leads_to
from contextguru.agent_setup.offer import offer
from contextguru.agent_setup.printing import say
from contextguru.agent_setup.regions import region_fault
from contextguru.agent_setup.registry import OPTION_VARIABLES, SERVICE_VARIABLES, Registry
from contextguru.agent_setup.server_settings import CONSENT_FLAG
from contextguru.agent_setup.warm_cache import SUBSCRIPTION_FLAG, ask_about_subscription, notice
from contextguru.cli.flags import Parser, add_flags, variables_from
from contextguru.json_files import Json
from contextguru.options import GROUPS, ServerOptions, from_environment, variable_of
from contextguru.remembered import remembering
from proxy.cachemodel.config import DEFAULT_STRATEGY
from proxy.errors import BadOption
from proxy.routes.registry import ROUTES

_CHOICES = {"PRESET": "compaction", "CACHE_STRATEGY": "cache"}
_DEFAULTS = {"IDLE_EXIT": "24h", "DEFAULT_CACHE_STRATEGY": DEFAULT_STRATEGY}
_HELP = {
    "PRESET": "what is done to tool output; `context-guru presets` lists the choices. It is remembered",
    "CACHE_STRATEGY": "how the provider's cache is kept warm through pauses; default: adaptive. It is remembered",
    "ANTHROPIC_UPSTREAM": "default: the gateway that the agent uses now, or Anthropic",
    "OPENAI_UPSTREAM": "default: the gateway that the agent uses now, or OpenAI",
    "LISTEN_ADDR": "default: the first free port from 8787 up, on loopback",
    "IDLE_EXIT": "the proxy stops after this long without a request; default: 24h, or 30d after `install`",
    "DATA_DIR": "where the databases and your choices are kept",
}


@dataclass(frozen=True)
class Launched:
    client: ProxyClient
    description: str
    notices: list[str]
    daemon: Daemon | None = None
    """None for a proxy that someone else runs."""
    is_new: bool = False
    """It was started just now."""
    server_keys: tuple[str, ...] = ()
    """The providers for which a hosted service has its own key."""


def add_launch_flags(parser: Parser) -> None:
    parser.epilog = "Every other option of context-guru-proxy is taken too."
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--url", help="use this hosted proxy, and start none; default: the one you are logged in to")
    where.add_argument("--local", action="store_true", help="use a proxy on this machine, though you are logged in")
    parser.add_argument(
        CONSENT_FLAG, action="store_true", help="go on though Claude Code will skip your organisation's server settings"
    )
    parser.add_argument(
        SUBSCRIPTION_FLAG, choices=("on", "off"), help="whether a Claude subscription is pinged too. It is remembered"
    )
    add_flags(parser, helps=_HELP)


def launch(
    flags: argparse.Namespace, gateways: Mapping[str, str], agent_environ: Mapping[str, str], *, subscription: bool
) -> Launched:
    """`gateways` are the base URLs that the agent uses now, by provider. `subscription`: it may be on one."""
    given = variables_from(flags)
    if url := hosted_url(flags):
        if flags.subscription_pings:
            raise BadOption(f"{SUBSCRIPTION_FLAG}: a hosted account chooses that on its Settings page")
        if others := sorted(set(given) - {*_CHOICES, "DATA_DIR"}):
            why = "--url starts no proxy, so it" if flags.url else f"without --local this uses {url}, so it"
            raise BadOption(f"{why} cannot take {', '.join(others)}")
        launched = _use_hosted(client := ProxyClient(url), given, gateways)
        return replace(launched, server_keys=tuple(client.get("whoami").get("server_keys", ())))

    variables = proxy_variables(given, gateways)
    for route in gateways:
        if f"{route.upper()}_UPSTREAM" not in variables and (fault := region_fault(route, agent_environ)):
            raise BadOption(fault)
    data_dir, daemon = Path(variables["DATA_DIR"]), _daemon(variables, agent_environ)
    chosen = {name: given[name] for name in _CHOICES if name in given}
    if not {*_CHOICES, "CONFIG"} & set(variables):
        chosen = offer(data_dir, _choices_of(daemon))
    if "CONFIG" not in variables:
        # Naming both keeps a restart the same, whatever is remembered by then.
        variables |= _choices_of(daemon) | chosen
        _settle_subscription_pings(flags.subscription_pings, _daemon(variables, agent_environ), asks=subscription)
        daemon = _daemon(variables, agent_environ)
    elif flags.subscription_pings:
        raise BadOption(f"{SUBSCRIPTION_FLAG}: with --config, set cache.keepalive_subscription in the file")
    earlier = daemon.registry.running()
    entry, in_force = daemon.reuse_or_start(replacing=True), _choices_of(daemon)
    if chosen and "CONFIG" not in variables:
        with remembering(data_dir) as choices:
            for name in chosen:
                setattr(choices, name.lower(), in_force[name])
    description = f"preset {in_force['PRESET']}, cache strategy {in_force['CACHE_STRATEGY']}"
    if own := {entry.upstreams[each] for each in gateways if f"{each.upper()}_UPSTREAM" in variables}:
        description += f", in front of {' and '.join(sorted(own))}"
    notices = notice(in_force["CACHE_STRATEGY"], daemon.config.mode)
    return Launched(ProxyClient(entry.url), description, notices, daemon, is_new=entry not in earlier)


def _settle_subscription_pings(given: str | None, daemon: Daemon, *, asks: bool) -> None:
    config, data_dir = daemon.config, daemon.options.data_dir
    allowed = given == "on" if given else None
    if not given and asks and config.cache.keepalive and config.mode != "observe":
        allowed = ask_about_subscription(data_dir)
    if allowed is not None:
        # The lock makes the data directory, or says why it cannot.
        with daemon.lock(), remembering(data_dir) as choices:
            choices.subscription_pings = allowed


def _choices_of(daemon: Daemon) -> dict[str, str]:
    return {"PRESET": daemon.config.preset, "CACHE_STRATEGY": daemon.config.cache.strategy}


def proxy_variables(given: Mapping[str, str], gateways: Mapping[str, str]) -> dict[str, str]:
    """The options of the proxy to start: flags, then exported variables, then the agent's own gateway."""
    inherited = OPTION_VARIABLES - SERVICE_VARIABLES
    variables = {name: value for name, value in os.environ.items() if name in inherited and value.strip()} | {**given}
    variables = _DEFAULTS | variables | _absolute_paths(variables) | {"DASHBOARD": "on"}
    for provider, gateway in gateways.items():
        name = f"{provider.upper()}_UPSTREAM"
        if name not in variables and (url := _behind_us(gateway, provider, Path(variables["DATA_DIR"]))):
            variables[name] = _usable(name, url)
    return variables


def _use_hosted(client: ProxyClient, given: Mapping[str, str], gateways: Mapping[str, str]) -> Launched:
    in_force = client.get("adapt")
    for name, kind in _CHOICES.items():
        if name not in given or given[name] == _hosted_choices(in_force)[name]:
            continue
        if why := in_force["locked"].get(kind):
            say(f"--{name.lower().replace('_', '-')} {given[name]} was not applied. {why}")
        else:
            client.post(f"adapt/{kind}/apply", option=given[name], basis=client.get(f"adapt/{kind}")["basis"])
            in_force = client.get("adapt")
    if any(url and not url.startswith(client.url) for url in gateways.values()):
        say(f"{client.url} has its own upstream, which takes the place of the agent's gateway.")
    preset, strategy = _hosted_choices(in_force).values()
    if theirs := in_force.get("managers_strategy"):
        return Launched(client, f"preset {preset}, a manager's cache strategy {theirs['name']}", [theirs["sentence"]])
    notices = notice(strategy, in_force["mode"], is_locked="cache" in in_force["locked"])
    return Launched(client, f"preset {preset}, cache strategy {strategy}", notices)


def _hosted_choices(in_force: Json) -> dict[str, str]:
    preset = "custom" if in_force.get("custom_steps") else in_force["preset"]
    return {"PRESET": preset, "CACHE_STRATEGY": in_force["cache_strategy"]}


def _daemon(variables: Mapping[str, str], agent_environ: Mapping[str, str]) -> Daemon:
    """PRESET itself would beat a later choice on the dashboard."""
    renamed = () if "CONFIG" in variables else _CHOICES
    named = {f"STARTING_{name}" if name in renamed else name: value for name, value in variables.items()}
    return Daemon(named, agent_environ)


def _absolute_paths(variables: Mapping[str, str]) -> dict[str, str]:
    """The proxy runs in another folder."""
    return {
        variable_of(model, name): str(value.expanduser().absolute())
        for model in GROUPS.values()
        for name, value in from_environment(model, variables)
        if isinstance(value, Path)
    }


def _behind_us(gateway: str, provider: str, data_dir: Path) -> str:
    """One of our own proxies is nobody's gateway: what counts is where it leads."""
    for installation in installations():
        if leads_to(gateway, installation.url) and provider in installation.upstreams:
            return installation.upstreams[provider]
    ours = (entry for entry in Registry(data_dir).entries() if leads_to(gateway, entry.url))
    return next((entry.upstreams.get(provider, "") for entry in ours), ROUTES[provider].upstream_for(gateway))


def _usable(name: str, url: str) -> str:
    try:
        from_environment(ServerOptions, {name: url})
    except BadOption as error:
        raise BadOption(f"the agent's own base URL cannot be the upstream: {str(error).partition(': ')[2]}") from None
    return url
