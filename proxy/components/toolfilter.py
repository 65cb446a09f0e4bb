from typing import Annotated

from pydantic import StringConstraints

from proxy.components.base import Component


class Toolfilter(Component):
    """Leave the tools, MCP servers and skills that you list out of new threads."""

    name = "toolfilter"

    remove: tuple[Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)], ...] = ()
    """Each is a tool's name, `mcp__<server>` for all of a server's tools, or `skill__<name>`."""
