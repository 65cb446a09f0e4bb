from typing import Literal

from proxy.components.base import Component

_ANCHOR_SPACING = 16


class Cacheinject(Component):
    """Add cache marks for a client that sets too few. Claude Code sets its own, and gains nothing."""

    name = "cacheinject"

    ttl: Literal["5m", "1h"] = "5m"
    """The lifetime to ask for, where the client's own marks allow it."""

    def wanted(self, messages: int, unchanged: int) -> list[int]:
        """Indexes of the messages to mark, most useful first. `unchanged` lead the previous request too."""
        anchors = range(_ANCHOR_SPACING, messages, _ANCHOR_SPACING)
        return [index for index in dict.fromkeys((messages - 1, unchanged - 1, *reversed(anchors))) if index >= 0]
