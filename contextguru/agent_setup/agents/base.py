"""How one child process is pointed at a proxy. As it stands, this suits any program built on the official SDKs."""

import os
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass

from contextguru.agent_setup import clouds
from contextguru.agent_setup.claude_settings import BASE_URL, HEADERS
from contextguru.agent_setup.client import TOKEN_HEADER
from contextguru.agent_setup.network import company_proxy, loopback_exemption
from proxy.cachemodel.compaction import WINDOW_HEADER
from proxy.pipeline.experiments import ARM_HEADER


@dataclass(frozen=True)
class Route:
    url: str
    headers: Mapping[str, str]
    window: int = 0
    """The one to compact in, which the headers name too. 0 leaves that to the agent."""
    server_keys: Container[str] = ()
    """The providers for which a hosted service has its own key."""

    @property
    def anthropic(self) -> str:
        return f"{self.url}/anthropic"

    @property
    def openai(self) -> str:
        return f"{self.url}/openai/v1"

    def header_lines(self, own: str) -> str:
        ours = {*self.headers, TOKEN_HEADER, WINDOW_HEADER, ARM_HEADER}
        kept = [line for line in own.splitlines() if line.partition(":")[0].strip().lower() not in ours]
        return "\n".join([*kept, *(f"{name}: {value}" for name, value in self.headers.items())])


class Agent:
    name = ""
    """How its requests' user agent starts."""
    sends_headers = False
    """Every request is sure to carry the route's headers."""

    def __init__(self, arguments: Sequence[str]) -> None:
        self.arguments = list(arguments)
        self.environ = dict(os.environ)
        self.warnings: list[str] = []

    def gateways(self) -> dict[str, str]:
        """Where it goes without us, by the providers that it may use. Empty means the provider itself."""
        openai = self.environ.get("OPENAI_BASE_URL") or self.environ.get("OPENAI_API_BASE", "")
        return {"anthropic": self.environ.get(BASE_URL, ""), "openai": openai} | clouds.gateways(self.environ)

    def variables(self) -> dict[str, str]:
        """Its environment, once it has read its own files."""
        return self.environ

    def ask_for_consent(self) -> None:
        """Raises if the proxy would switch off something that the user must agree to lose."""

    def own_compaction(self) -> str:
        """The setting, if any, with which the user has chosen when it compacts."""
        return ""

    def may_use_a_subscription(self) -> bool:
        """One that can be pinged, by a person who may pause."""
        return False

    def notes(self) -> list[str]:
        return []

    def point_at(self, route: Route) -> None:
        self.environ |= {BASE_URL: route.anthropic, "OPENAI_BASE_URL": route.openai} | self.exemption(route)
        self.environ |= clouds.pointed_at(route.url, self.environ)
        if "OPENAI_API_BASE" in self.environ:
            self.environ["OPENAI_API_BASE"] = route.openai
        for name in (HEADERS, "OPENAI_CUSTOM_HEADERS"):
            self.environ[name] = route.header_lines(self.environ.get(name, ""))

    def exemption(self, route: Route) -> dict[str, str]:
        """Without it, the key and the prompt would go to a company's proxy in clear text."""
        return loopback_exemption(self.variables(), route.url) if company_proxy(self.variables()) else {}

    def close(self) -> None:
        """The child has ended."""

    def own_arguments(self) -> list[str]:
        """Those before any `--`."""
        return self.arguments[: self.arguments.index("--")] if "--" in self.arguments else self.arguments[:]

    def values_of(self, *flags: str) -> list[str]:
        words = self.own_arguments()
        spaced = {index: words[index + 1] for index, word in enumerate(words[:-1]) if word in flags}
        joined = {index: word.partition("=")[2] for index, word in enumerate(words) if word.split("=")[0] in flags}
        # A one-letter flag may touch its value, as in -pwork.
        touching = {index: word[2:] for index, word in enumerate(words) if word[:2] in flags and word[2:]}
        return [value for _, value in sorted((touching | joined | spaced).items())]

    def add_last(self, *words: str) -> None:
        """The last of a repeated flag wins."""
        end = len(self.own_arguments())
        self.arguments[end:end] = words
