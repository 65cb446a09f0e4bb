"""Which models bind their thinking to the history before it."""

import re
from functools import lru_cache

_FIRST_BOUND = {"opus": (5, 5), "sonnet": (5, 5), "haiku": (5, 5), "fable": (5, 1)}
_CLAUDE = re.compile(r"(?:claude-|\b(?=opus|sonnet|haiku|fable))([a-z]+)-(\d{1,2})(?:[-.](\d{1,2}))?(?!\d)")
_OLD_CLAUDE = re.compile(r"claude-(?:v?[1-4]\b|instant)")


@lru_cache(maxsize=512)
def binds_thinking(model: str) -> bool:
    """Whether the model signs its thinking against all before it. An unknown Claude model is taken to."""
    model = model[:200].lower()
    if _OLD_CLAUDE.search(model):
        return False
    if not (match := _CLAUDE.search(model)):
        return "claude" in model
    return (int(match[2]), int(match[3] or 0)) >= _FIRST_BOUND.get(match[1], (0, 0))
