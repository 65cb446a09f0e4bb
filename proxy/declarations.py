"""What a request tells the model that it has, and which of it the model used."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

MCP_PREFIX, SKILL_PREFIX = "mcp__", "skill__"
Kind = Literal["tool", "mcp_tool", "server_tool", "skill", "skill_listing", "system_prompt"]
"""`server_tool` is defined by the provider. `skill_listing` is the text around the skills."""
Kept = Literal["", "deferred", "provider_tool", "named_in_prompt"]
"""Why the filter would leave a tool in, if it were listed."""
SkillsState = Literal["captured", "not_captured", "none"]
"""`not_captured`: there are signs of skills, but no listing in a format that is understood."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Declaration:
    kind: Kind
    name: str
    server: str = ""
    tokens: int
    yours: bool = False
    """The user put it there, and not the agent's makers."""
    kept: Kept = ""
    filtered: bool = False
    """The client sent it, and the provider did not get it."""
    text: str = field(default="", repr=False)
    """Content, not yet redacted."""


@dataclass(frozen=True, eq=False)
class Declarations:
    """Weighed once, and shared by every request that repeats them."""

    items: tuple[Declaration, ...]
    skills: SkillsState = "none"

    @cached_property
    def digest(self) -> str:
        described = [self.skills, *((item, item.text) for item in self.items)]
        return hashlib.sha256(ascii(described).encode()).hexdigest()


class Use(NamedTuple):
    tool: str
    skill: str = ""


@dataclass(frozen=True, kw_only=True)
class Inventory:
    toolbox: Declarations
    """Tools and skills, which many sessions share."""
    prompt: Declarations
    """The sections of the system prompt, some of which differ in every session."""
    uses: tuple[Use, ...] = ()


def server_of(tool: str) -> str:
    """The MCP server in a name of the form `mcp__<server>__<tool>`; empty for any other."""
    return tool.removeprefix(MCP_PREFIX).partition("__")[0] if tool.startswith(MCP_PREFIX) else ""


def rules_for(name: str, server: str = "", *, skill: bool = False) -> set[str]:
    """The entries of `remove` that name a declaration."""
    return {SKILL_PREFIX + name} if skill else {name, MCP_PREFIX + server} if server else {name}
