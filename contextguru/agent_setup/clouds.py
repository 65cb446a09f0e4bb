"""Where Claude Code's variables send it: to Anthropic's API, or to a cloud that sells the same models."""

from collections.abc import Mapping
from dataclasses import dataclass

FOUNDRY_RESOURCE = "ANTHROPIC_FOUNDRY_RESOURCE"
_WITHOUT_A_ROUTE = ("CLAUDE_CODE_USE_ANTHROPIC_AWS", "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD")


@dataclass(frozen=True)
class Destination:
    route: str
    variable: str
    """Holds the base URL."""
    ending: str = ""

    @property
    def switch(self) -> str:
        return f"CLAUDE_CODE_USE_{self.route.upper()}"

    def at(self, proxy: str) -> str:
        return f"{proxy}/{self.route}{self.ending}"

    def gateway(self, environ: Mapping[str, str]) -> str:
        """Empty if it is the provider itself, which a request's region is enough to find."""
        if own := environ.get(self.variable):
            return own
        if self is FOUNDRY and environ.get(FOUNDRY_RESOURCE):
            return f"https://{environ[FOUNDRY_RESOURCE]}.services.ai.azure.com/anthropic"
        return environ.get("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "") if self is BEDROCK else ""


ANTHROPIC = Destination("anthropic", "ANTHROPIC_BASE_URL")
BEDROCK = Destination("bedrock", "ANTHROPIC_BEDROCK_BASE_URL")
MANTLE = Destination("mantle", "ANTHROPIC_BEDROCK_MANTLE_BASE_URL")
VERTEX = Destination("vertex", "ANTHROPIC_VERTEX_BASE_URL", "/v1")
FOUNDRY = Destination("foundry", "ANTHROPIC_FOUNDRY_BASE_URL")
CLOUDS = (BEDROCK, FOUNDRY, MANTLE, VERTEX)
DESTINATIONS = {each.route: each for each in (ANTHROPIC, *CLOUDS)}


def is_on(environ: Mapping[str, str], name: str) -> bool:
    return environ.get(name, "").strip().lower() in ("1", "true", "yes", "on")


def clouds_in(environ: Mapping[str, str]) -> list[Destination]:
    """Bedrock and Mantle may serve one session together."""
    return [each for each in CLOUDS if is_on(environ, each.switch)]


def destinations(environ: Mapping[str, str]) -> list[Destination]:
    return clouds_in(environ) or [ANTHROPIC]


def gateways(environ: Mapping[str, str]) -> dict[str, str]:
    return {each.route: each.gateway(environ) for each in destinations(environ)}


def pointed_at(proxy: str, environ: Mapping[str, str]) -> dict[str, str]:
    """The variables to change."""
    changed = {each.variable: each.at(proxy) for each in destinations(environ)}
    if FOUNDRY.variable in changed and environ.get(FOUNDRY_RESOURCE):
        # The SDK refuses to have both.
        changed[FOUNDRY_RESOURCE] = ""
    return changed


def unserved_switch(environ: Mapping[str, str]) -> str:
    return next((name for name in _WITHOUT_A_ROUTE if is_on(environ, name)), "")
