"""Whose request this is: the session, the agent within it, and what the request is for."""

import hashlib
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

from proxy.dialects.conversation import Conversation
from proxy.dialects.spans import Unparsable, loads

_SESSION_HEADERS = ("x-context-guru-session", "x-claude-code-session-id", "session-id", "session_id", "x-session-id")
_VALID_SESSION = re.compile(r"(?!\.+$)[A-Za-z0-9._:-]{1,128}")
_VALID_AGENT = re.compile(r"(?!\.+$)[A-Za-z0-9._:@-]{1,128}")
_ASKS_FOR_A_SUMMARY = (
    "CRITICAL: Respond with TEXT ONLY",
    "Your task is to create a detailed summary of the ",
    "First, reason in your scratchpad. Then, generate the ",
)
_LARGEST_PROBE = 2048
_CODEX_COMPACTION = re.compile(r'"request_kind"\s*:\s*"compaction"')
_ONE_SHOT = re.compile(r"codex_exec/|claude-cli/\S+ \(\w+, sdk-cli\b")
_OPENINGS = {
    "claude-cli": ("x-anthropic-billing-header: cc_version=", "You are Claude Code", "You are a Claude agent"),
    "codex": ("You are Codex", "You are a coding agent running in the Codex CLI"),
    "opencode": ("You are opencode", "You are OpenCode"),
}
_WORKING_FOLDER = re.compile(r"orking directory: ([^\n]{1,500})|<cwd>([^<]{1,500})</cwd>")


@dataclass(frozen=True, kw_only=True)
class Identity:
    session: str = ""
    named: bool = False
    """The client names each of its sessions. Otherwise `session` may stand for many conversations."""
    agent_id: str = ""
    compacting: bool = False
    side: bool = False
    """Not a step of the thread: a title or a summary, say."""
    probe: bool = False
    """An agent asks for one token to learn whether it may use a model. That belongs to no session."""


def sender_of(headers: Mapping[str, str]) -> int:
    return hash((*map(headers.get, _SESSION_HEADERS), _agent_id(headers)))


def identify(headers: Mapping[str, str], conversation: Conversation | None) -> Identity:
    session = _first_valid(*map(headers.get, _SESSION_HEADERS))
    if conversation is None:
        return Identity(session=session, named=bool(session))
    if _is_probe(conversation):
        return Identity(side=True, probe=True)
    metadata = conversation.block("metadata")
    user = metadata.get("user_id")
    session = session or _first_valid(_session_within(user), metadata.get("taskId"))
    request_class = headers.get("x-claude-code-request-class")
    compacting = (
        request_class == "compaction"
        or bool(_CODEX_COMPACTION.search(headers.get("x-codex-turn-metadata", "")))
        or conversation.dialect.asks_for_compaction(conversation)
        or _asks_for_a_summary(conversation)
    )
    return Identity(
        session=session or _first_valid(user) or _derived_session(conversation),
        named=bool(session),
        agent_id=_agent_id(headers),
        compacting=compacting,
        side=compacting or request_class == "auxiliary" or _is_chore(headers, conversation),
    )


def _is_probe(conversation: Conversation) -> bool:
    small = len(conversation.body) < _LARGEST_PROBE and len(conversation.messages) == 1
    return small and conversation.value("max_tokens") == 1 and not conversation.tools.declared


def _first_valid(*values: object) -> str:
    return next((value for value in values if isinstance(value, str) and _VALID_SESSION.fullmatch(value)), "")


def _session_within(user_id: object) -> object:
    if not isinstance(user_id, str) or len(user_id) > 1024:
        return None
    with suppress(Unparsable, AttributeError):
        return loads(user_id.encode(errors="replace")).get("session_id")
    return user_id.partition("_session_")[2]


def _derived_session(conversation: Conversation) -> str:
    def first(role: str) -> str:
        found = (index for index, message in enumerate(conversation.facts) if message.role == role)
        return next((conversation.messages[index].words for index in found), "")

    opening = f"{''.join(conversation.system.instructions) or first('system')}\0{first('user')}"
    return hashlib.sha256(opening.encode(errors="replace")).hexdigest()[:16]


def _agent_id(headers: Mapping[str, str]) -> str:
    is_codex_child = "x-codex-parent-thread-id" in headers or "x-openai-subagent" in headers
    agent = headers.get("x-claude-code-agent-id") or (headers.get("thread-id", "") if is_codex_child else "")
    return agent if _VALID_AGENT.fullmatch(agent) else ""


def _asks_for_a_summary(conversation: Conversation) -> bool:
    words = [slot.text for message in conversation.messages[-2:] for slot in message.slots if slot.kind == "words"]
    return any(phrase in text[:2000] for text in words[-1:] for phrase in _ASKS_FOR_A_SUMMARY)


def _is_chore(headers: Mapping[str, str], conversation: Conversation) -> bool:
    """These agents declare tools on every real step."""
    return not conversation.tools.declared and agent_name(headers, conversation).startswith(tuple(_OPENINGS))


def agent_name(headers: Mapping[str, str], conversation: Conversation | None) -> str:
    name = re.split(r"[/\s]", headers.get("user-agent", "")[:64], maxsplit=1)[0]
    if name != "litellm" or conversation is None:
        return name
    # LiteLLM sends its own user agent, but an agent's system prompt still says who it is.
    first = conversation.system.blocks[:2]
    return next((agent for agent, starts in _OPENINGS.items() if any(text.startswith(starts) for text in first)), name)


def is_one_shot(headers: Mapping[str, str]) -> bool:
    """`claude -p` and `codex exec`: nobody is there to come back after a pause."""
    return bool(_ONE_SHOT.match(headers.get("user-agent", "")))


def project_name(conversation: Conversation) -> str:
    told = (at for at, each in enumerate(conversation.facts[:8]) if each.role != "assistant" and not each.results)
    for text in chain(conversation.system.blocks, (conversation.messages[at].words for at in told)):
        if ("orking directory: " in text or "<cwd>" in text) and (match := _WORKING_FOLDER.search(text)):
            return re.split(r"[/\\]", (match[1] or match[2]).strip().rstrip("/\\"))[-1]
    return ""
