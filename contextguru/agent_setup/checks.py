"""What can be wrong between an agent and a saving, and what mends each thing."""

import os
import shlex
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Literal
from urllib.parse import quote

from contextguru.agent_setup.agents.codex import CodexSetup
from contextguru.agent_setup.aws import aws_digest
from contextguru.agent_setup.claude_settings import HEADERS, SHELL, TOOL_SEARCH, Layers, settings_files
from contextguru.agent_setup.client import ProxyClient, ProxyRefused
from contextguru.agent_setup.clouds import ANTHROPIC, Destination, destinations
from contextguru.agent_setup.daemon import Daemon
from contextguru.agent_setup.installation import Installation, installations
from contextguru.agent_setup.locate import fleet_url, leads_to
from contextguru.agent_setup.network import NO_PROXY, company_proxy, exempt_hosts, is_intercepted, loopback_host
from contextguru.agent_setup.printing import plural, usd
from contextguru.agent_setup.regions import region_fault, vertex_region
from contextguru.agent_setup.registry import Registry
from contextguru.agent_setup.service import service_for
from contextguru.agent_setup.stored_login import Login
from contextguru.json_files import Json
from contextguru.remembered import remembered
from proxy.errors import GuruError
from proxy.routes.registry import ROUTES

WEEK_MS = 7 * 86_400_000
_NEARLY_USED_PCT = 80
_START = "`context-guru run -- claude` for one session, or `context-guru install` for good"
_STRONGER = "`context-guru adapt compaction` compares the presets; economy also shortens file reads and long output"
_WHY_UNCHANGED = {
    "bypassed": ("they were set to bypass the proxy", "Stop sending x-context-guru-bypass, or lower the holdout"),
    "no_messages": ("they held no conversation", "Use the agent for a real task"),
    "no_tool_output": ("they held no tool output, which is all that is shortened", "Use the agent for a real task"),
    "no_candidate": ("this preset leaves tool output of that size and kind alone", _STRONGER),
    "found_nothing": ("the preset found nothing in them worth removing", _STRONGER),
    "bound_thread": ("the default preset edits nothing on their model", _STRONGER),
    "cache_frozen": ("their tool output was cached already, and changing it would cost more", "Start a new session"),
    "reverted": ("each edit failed or made them larger", "The dashboard's Preset steps tab names the step"),
}


@dataclass(frozen=True)
class Finding:
    check: str
    level: Literal["ok", "warning", "problem"]
    message: str
    fix: str = ""


class Examination:
    """Asks the proxy once, and then judges. The figures are the last seven days'."""

    def __init__(self, client: ProxyClient | None, data_dir: Path) -> None:
        self.client, self._data_dir = client, data_dir
        self._layers, self._installed = Layers(settings_files()), installations()
        self._destinations = destinations(self._layers.environ())
        self.in_force: Json = {}
        self.week: Json = {}
        self._models: list[Json] = []
        self._failure: GuruError | None = None
        self._since = since = round(time.time() * 1000) - WEEK_MS
        try:
            if client:
                answers = [client.get("adapt"), *(client.get(each, since=since) for each in ("stats", "spend/explain"))]
                self.in_force, self.week, self._models = answers[0], answers[1], answers[2]["models"]
        except GuruError as error:
            self._failure = error

    def findings(self, *, ask_upstreams: bool) -> list[Finding]:
        found = [self._proxy(), *self._settings(), *self._routing(), *self._company_proxy(), *self._expiry()]
        if self.in_force:
            found += [*self._budgets(), *self._options(), *(self._upstreams() if ask_upstreams else ())]
            found += [*self._prices(), self._saving()]
        return found

    def _proxy(self) -> Finding:
        if self.client and self.in_force:
            return Finding("proxy", "ok", f"context-guru {self.in_force['version']} answers at {self.client.url}.")
        if not self.client:
            return Finding("proxy", "problem", "No proxy is running.", _START)
        fix = f"Check the address, or start a proxy: {_START}"
        if isinstance(self._failure, ProxyRefused):
            fix = f"`context-guru login {self.client.url}`" if self._failure.status == 401 else "Ask whoever runs it"
            return Finding("proxy", "problem", f"{str(self._failure).rstrip('.')}.", fix)
        if self.client.url in (Login().url, fleet_url()):
            fix = "Check your network, or ask whoever runs that service"
        elif own := next((each for each in self._installed if each.url == self.client.url and each.variables), None):
            fix = f"The next prompt starts it, as does `context-guru dashboard`; {_again(own, 'uninstall')} leaves"
        return Finding("proxy", "problem", f"The proxy is off: {self._failure}.", fix)

    def _expiry(self) -> Iterator[Finding]:
        login = Login()
        if self.client and self.client.token == login.token and 0 < login.expires_at - time.time() * 1000 < WEEK_MS:
            when = time.strftime("%Y-%m-%d at %H:%M", time.localtime(login.expires_at / 1000))
            yield Finding("token", "warning", f"Your token expires on {when}.", "`context-guru login`")

    def _budgets(self) -> Iterator[Finding]:
        """Only a hard one can stop the agent."""
        assert self.client
        if not self.in_force["hosted"]:
            return
        # An older service has no budgets.
        with suppress(ProxyRefused):
            for each in self.client.get("me/budgets")["budgets"]:
                budget = f"This month's budget of team {each['team']}" if each["team"] else "Your budget for this month"
                fix = "Ask a manager to raise it"
                if each["refusing"]:
                    yield Finding("budget", "problem", f"{budget} is used up, so requests are refused.", fix)
                elif each["hard"] and each["used_pct"] >= _NEARLY_USED_PCT:
                    message = f"{budget} is {each['used_pct']}% used. At 100% requests will be refused."
                    yield Finding("budget", "warning", message, fix)

    def _token(self) -> Iterator[Finding]:
        """The one that this command has may not be the one that Claude Code sends."""
        login, sent = Login(), self._layers.variable(HEADERS)
        if not (self.client and self.client.url == login.url and self.client.token == login.token):
            return
        if not any(login.token in value for value in self._layers.environ().values()):
            why = f": {HEADERS} in {sent.source} lacks it" if sent.source else ""
            fix = "`context-guru install`" if sent.source not in ("", SHELL) else "`context-guru install --global`"
            fix = "Have your administrator take that out" if self._layers.is_managed(HEADERS) else fix
            yield Finding("token", "problem", f"Claude Code does not send your token here{why}.", fix)

    def _settings(self) -> Iterator[Finding]:
        for fault in self._layers.faults:
            yield Finding("settings", "problem", f"{fault}.", "Mend that file: Claude Code cannot use it either")
        for each in self._installed:
            if each.hook and not Path(program := shlex.split(each.hook)[0]).exists():
                yield Finding("settings", "problem", f"The hook runs {program}, which is gone.", _again(each))
            elif each.has_service and not service_for(each.settings).file.exists():
                message = "The service that keeps the proxy running for `claude --bare` and Codex is gone."
                yield Finding("settings", "warning", message, _again(each))

    def _routing(self) -> Iterator[Finding]:
        if codex := next((each for each in self._installed if each.is_codex), None):
            yield _codex_routing(codex)
        if self._installed == [codex] and "CLAUDECODE" not in os.environ:
            return
        if obstacle := self._layers.obstacle():
            yield Finding("routing", "problem", f"Claude Code goes round the proxy: {obstacle}.", "See docs/clouds.md")
            return
        for destination in self._destinations:
            yield from self._claude_routing(destination)

    def _claude_routing(self, destination: Destination) -> Iterator[Finding]:
        variable, installed = destination.variable, [each for each in self._installed if not each.is_codex]
        agent = "Claude Code" if destination is ANTHROPIC else f"Claude Code on {destination.route.title()}"
        setting, exported = self._layers.variable(variable), os.environ.get(variable, "")
        url = self.client.url if self.client else "no proxy"
        under_run = leads_to(exported, url) and "x-context-guru-run" in os.environ.get("ANTHROPIC_CUSTOM_HEADERS", "")
        if leads_to(setting.value, url) or (under_run and "CLAUDECODE" in os.environ):
            source = "`context-guru run`" if under_run else setting.source
            yield Finding("routing", "ok", f"{agent} is routed here by {source}.")
            yield from self._aws()
            yield from self._token()
            if destination is ANTHROPIC and not self._layers.variable(TOOL_SEARCH).value:
                message = "Behind a custom base URL, Claude Code may send every tool's schema with every request."
                yield Finding("tool_search", "warning", message, f"Set {TOOL_SEARCH}=true, if your upstream allows it")
        elif any(each.is_suspended for each in self._installed):
            message = "Claude Code goes round the proxy, which could not be started."
            yield Finding("routing", "problem", message, "`context-guru dashboard` says why, or starts it")
        elif setting.source != SHELL and (leads_to(exported, url) or installed) and setting.source:
            beaten = "the exported URL" if leads_to(exported, url) else "the installation"
            message = f"{agent} is not routed here: {variable} in {setting.source} overrides {beaten}."
            yield Finding("routing", "problem", message, f"Remove it there, or keep it as the upstream with {_START}")
        else:
            where = f"{setting.source} sends it elsewhere" if setting.value else f"nothing sets {variable}"
            message = f"A plain `claude` in this folder is not routed here: {where}."
            yield Finding("routing", "warning" if self.week.get("requests") else "problem", message, _START)

    def _aws(self) -> Iterator[Finding]:
        entry, own = self.client and Registry(self._data_dir).at(self.client.url), aws_digest(self._layers.environ())
        if entry and entry.on_demand and own and entry.aws != own:
            message = "The proxy was started with another AWS region or credentials than Claude Code has here."
            yield Finding("aws", "problem", message, f"`context-guru stop`, or {_START}")

    def _company_proxy(self) -> Iterator[Finding]:
        environ = self._layers.environ()
        url, variable = environ.get(self._destinations[0].variable, ""), company_proxy(environ)
        if not (variable and self.client and leads_to(url, self.client.url) and (host := loopback_host(url))):
            return
        files = sorted({self._layers.variable(name).source for name in NO_PROXY} - {"", SHELL})
        hidden = set(exempt_hosts(os.environ, "NO_PROXY")) - set(exempt_hosts(environ, "NO_PROXY"))
        if is_intercepted(environ, url):
            message = f"{variable} takes Claude Code's key and prompts to your company's proxy, in clear text."
            fix = f"Add {host} to NO_PROXY and no_proxy in {' and '.join(files) or SHELL}"
            yield Finding("company_proxy", "problem", message, fix)
        elif hidden and (own := next((each for each in self._installed if "NO_PROXY" in each.env), None)):
            message = f"NO_PROXY in {own.settings} lacks {', '.join(sorted(hidden))}, which your shell has."
            yield Finding("company_proxy", "warning", message, _again(own))
        else:
            yield Finding("company_proxy", "ok", f"Loopback is exempt from {variable}.")

    def _options(self) -> Iterator[Finding]:
        assert self.client
        entry = Registry(self._data_dir).at(self.client.url)
        if entry is None:
            return
        restart = "`context-guru stop`; the next session starts it afresh" if entry.on_demand else "Restart it"
        own = next((each for each in self._installed if each.url == entry.url and each.variables), None)
        if self.in_force["version"] != version("context-guru"):
            yield Finding("options", "problem", "The proxy is of another version than this command.", restart)
        elif own and (stale := _staleness(own, entry.fingerprint)):
            yield Finding("options", "problem", stale, restart)
        choices = remembered(self._data_dir)
        for kind, name in (("compaction", "preset"), ("cache", "cache_strategy")):
            chosen, running = os.environ.get(name.upper()) or getattr(choices, name), self.in_force[name]
            if chosen and chosen != running:
                message = f"The proxy still runs with the {name.replace('_', ' ')} {running}, and you chose {chosen}."
                fix = self.in_force["locked"].get(kind) or f"`context-guru adapt {kind} {chosen}`"
                yield Finding("options", "warning", message, fix)

    def _upstreams(self) -> Iterator[Finding]:
        """Through the proxy, so that its own network, certificates and HTTPS_PROXY are what is tried."""
        assert self.client
        groups = self.client.get("breakdown", dim="provider", since=self._since)["groups"]
        used = {each["key"] for each in groups} & ROUTES.keys()
        used |= {route for each in self._installed for route in each.upstreams}
        environ = self._layers.environ()
        # Vertex has a host for each region, and a company's network may reach only its own.
        paths = {"vertex": f"/v1/projects/-/locations/{quote(vertex_region(environ), safe='')}"}
        for provider in sorted(used or [each.route for each in self._destinations]):
            if not self.in_force["upstreams"].get(provider) and (fault := region_fault(provider, environ)):
                yield Finding("upstream", "problem", f"/{provider} leads nowhere.", fault)
                continue
            path = f"/{provider}{paths.get(provider, '/v1/models')}"
            name = self.in_force["upstreams"].get(provider) or f"of /{provider}"
            fix = f"Check the network and any HTTPS_PROXY or NODE_EXTRA_CA_CERTS, or give --{provider}-upstream"
            try:
                status, body = self.client.send("GET", path, None, {"x-api-key": "none"})
            except GuruError:
                status, body = 504, b""
            if b"PROXY_TOKEN" in body:
                yield Finding("upstream", "problem", "The proxy needs its token.", "Export it as CONTEXT_GURU_TOKEN")
            elif b"leads nowhere" in body:
                yield Finding("upstream", "problem", f"/{provider} leads nowhere.", f"Give --{provider}-upstream")
            elif status in (502, 503, 504):
                yield Finding("upstream", "problem", f"The upstream {name} does not answer ({status}).", fix)
            else:
                yield Finding("upstream", "ok", f"The upstream {name} answers. Your key was not tried.")

    def _prices(self) -> Iterator[Finding]:
        if unpriced := [each["model"] or "(unnamed)" for each in self._models if each["usd"] is None]:
            message = f"No request to {', '.join(unpriced)} has a price, so its cost and saving are unknown."
            fix = "List the model's rates in a MODEL_PRICES file (docs/prices.md), unless its requests all failed"
            yield Finding("prices", "problem", message, fix)
        elif self._models:
            yield Finding("prices", "ok", f"Priced: {', '.join(each['model'] for each in self._models)}.")

    def _saving(self) -> Finding:
        requests, saved = self.week["requests"] - self.week["imported_requests"], self.week["total_saved_usd"]
        if self.in_force["mode"] == "observe":
            return Finding("saving", "problem", "Nothing is saved: the proxy only observes.", "Drop --mode observe")
        if not requests:
            fix = "Start a new session of the agent" if self._installed else _START
            return Finding("saving", "warning", "Nothing was saved: no request has come in seven days.", fix)
        # A cache strategy's saving must not hide a preset that does nothing.
        if saved and saved > 0 and (self.week["saved"] > 0 or self.in_force["preset"] == "off"):
            return Finding("saving", "ok", f"{usd(saved)} was saved on {plural(requests, 'request')} in seven days.")
        stronger = self.in_force["locked"].get("compaction", _STRONGER)
        if self.in_force["preset"] == "off":
            return Finding("saving", "problem", "Nothing is shrunk: the preset is off.", stronger)
        if self.week["saved"] <= 0 and (reasons := self.week["uncompressed"]):
            reason = max(reasons, key=reasons.get)
            why, fix = _WHY_UNCHANGED.get(reason, (reason, _STRONGER))
            fix = stronger if fix == _STRONGER else fix
            message = f"The preset saved nothing. Of {plural(requests, 'request')}, {reasons[reason]:,}"
            return Finding("saving", "warning", f"{message} went unchanged because {why}.", fix)
        message = f"{self.week['saved']:,} tokens were removed, but the net saving is {usd(saved)}."
        return Finding("saving", "warning", message, "`context-guru insights` says where the money went")


def _again(installation: Installation, command: str = "install") -> str:
    return f"`context-guru {command}{installation.arguments}`"


def _codex_routing(installation: Installation) -> Finding:
    try:
        gateways = CodexSetup([]).gateways()
    except GuruError as error:
        return Finding("settings", "problem", f"{error}.", "Mend that file: Codex cannot use it either")
    if any(leads_to(url, installation.url) for url in gateways.values()):
        return Finding("routing", "ok", f"Codex is routed to {installation.url} by its config.toml.")
    message = "Codex goes round the proxy: its provider has changed, or the proxy could not be started."
    return Finding("routing", "problem", message, _again(installation))


def _staleness(installation: Installation, running: str) -> str:
    try:
        environ = CodexSetup([]).variables() if installation.is_codex else None
        changed = Daemon(installation.variables, environ).fingerprint != running
    except GuruError as error:
        return f"The proxy could not be started again: {error}."
    return "The proxy runs with old options: they, or a file that they name, have changed since." * changed


def described(findings: list[Finding]) -> Iterator[str]:
    for finding in findings:
        yield f"{finding.level:<8} {finding.message}"
        if finding.fix:
            yield f"{'':<8} Fix: {finding.fix}"
