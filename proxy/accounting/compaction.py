"""The prompt size at which a thread would have been compacted without us. No saving is claimed past it."""

from proxy.pipeline.identity import agent_name
from proxy.pipeline.request import Prepared, Shaped

_LARGEST_WINDOW = 1_000_000
_CLAUDE_CODE_RESERVE = 33_000
_CODEX_WINDOW, _CODEX_SHARE = 272_000, 0.9


def room_before_compaction(prepared: Prepared, shaped: Shaped, window: int | None, prompt: int) -> int:
    """How many tokens larger than `prompt` the client's own could have grown."""
    headers, conversation, previous = prepared.request.headers, shaped.conversation, shaped.entry.parent
    window = window or _LARGEST_WINDOW
    if prompt > window or "context-1m" in headers.get("anthropic-beta", ""):
        window = max(window, _LARGEST_WINDOW)
    limits = [_agents_limit(agent_name(headers), window), conversation.dialect.compacts_at(conversation)]
    # A thread that has gone on past a limit is not held to it: users can move it, or turn it off.
    survived = previous.billed.prompt if previous and previous.billed else 0
    return max(0, min([window, *(limit for limit in limits if limit and limit > survived)]) - prompt)


def _agents_limit(agent: str, window: int) -> int | None:
    if agent == "claude-cli":
        return window - _CLAUDE_CODE_RESERVE
    return round(min(window, _CODEX_WINDOW) * _CODEX_SHARE) if agent.startswith("codex") else None
