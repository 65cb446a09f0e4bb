from typing import Annotated

from pydantic import StringConstraints

from proxy.components.base import Component

MCP_PREFIX, SKILL_PREFIX = "mcp__", "skill__"


class Toolfilter(Component):
    """Leave the tools, MCP servers and skills that you list out of new threads."""

    name = "toolfilter"

    remove: tuple[Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)], ...] = ()
    """Each is a tool's name, `mcp__<server>` for all of a server's tools, or `skill__<name>`."""


def server_of(tool: str) -> str:
    """The MCP server in a name of the form `mcp__<server>__<tool>`; empty for any other."""
    return tool.removeprefix(MCP_PREFIX).partition("__")[0] if tool.startswith(MCP_PREFIX) else ""


def rules_for(name: str, server: str = "", *, skill: bool = False) -> set[str]:
    """The entries of `remove` that name a declaration."""
    return {SKILL_PREFIX + name} if skill else {name, MCP_PREFIX + server} if server else {name}
