"""Finds every lever, and every step that a pipeline may name."""

from functools import cache

from proxy.components.base import Component
from proxy.discovery import named_subclasses
from proxy.levers.base import Lever


@cache
def levers() -> dict[str, type[Lever]]:
    """In the order in which they are applied."""
    found: dict[str, type[Lever]] = named_subclasses("proxy.levers", Lever)
    return dict(sorted(found.items(), key=lambda item: item[1].order))


@cache
def components() -> dict[str, type[Component]]:
    named = {name: lever for name, lever in levers().items() if not lever.built_in}
    return dict(sorted((named_subclasses("proxy.components", Component) | named).items()))
