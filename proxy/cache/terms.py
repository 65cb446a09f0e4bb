"""What a provider promises about its prompt cache, and which models bind their thinking."""

import re
from dataclasses import dataclass
from functools import lru_cache

from proxy.dialects.conversation import Conversation
from proxy.usage import Rates

FIVE_MINUTES, HOUR = 300, 3600
_MARGIN = 60
_FIRST_BOUND = {"opus": (5, 5), "sonnet": (5, 5), "haiku": (5, 5), "fable": (5, 1)}
_CLAUDE = re.compile(r"(?:claude-|\b(?=opus|sonnet|haiku|fable))([a-z]+)-(\d{1,2})(?:[-.](\d{1,2}))?(?!\d)")
_OLD_CLAUDE = re.compile(r"claude-(?:v?[1-4]\b|instant)")
_GPT = re.compile(r"gpt-(\d+)(?:\.(\d+))?")


@lru_cache(maxsize=512)
def binds_thinking(model: str) -> bool:
    """Whether the model signs its thinking against all before it. An unknown Claude model is taken to."""
    model = model[:200].lower()
    if _OLD_CLAUDE.search(model):
        return False
    if not (match := _CLAUDE.search(model)):
        return "claude" in model
    return (int(match[2]), int(match[3] or 0)) >= _FIRST_BOUND.get(match[1], (0, 0))


@dataclass(frozen=True)
class Terms:
    lifetime: int
    """Seconds for which a prefix stays cached after a request starts; 0 if it is not cached."""
    longest: int
    """The longest that it might stay."""
    explicit: bool
    """Entries exist only at cache marks."""

    def cold_after(self, longest_before: int = 0) -> int:
        return max(self.longest, longest_before) + _MARGIN


def terms_of(conversation: Conversation) -> Terms:
    if conversation.dialect.provider == "anthropic" or conversation.marks:
        marks = conversation.marks
        return Terms(marks[-1] if marks else 0, max(marks, default=0), explicit=True)
    return automatic_terms(conversation.model, extended=conversation.block("prompt_cache_options").get("ttl") == "12h")


def automatic_terms(model: str, *, extended: bool = False) -> Terms:
    version = _GPT.search(model)
    if version and (int(version[1]), int(version[2] or 0)) >= (5, 6):
        lifetime = 12 * HOUR if extended else HOUR // 2
    else:
        lifetime = FIVE_MINUTES
    # OpenAI's lifetimes are minimums. It may keep any prefix for a day.
    return Terms(lifetime, 24 * HOUR, explicit=False)


def write_rate(rates: Rates, lifetime: int) -> float:
    """What a token costs when it is not read. Where writes are not billed, that is the price of input."""
    return max(rates.input, rates.cache_write_1h if lifetime >= HOUR else rates.cache_write)
