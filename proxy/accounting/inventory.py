"""Weighs what a request declares, once for each distinct set, and notes what the model used."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace

from cachetools import LRUCache

from proxy.calls import Call
from proxy.declarations import (
    SKILL_PREFIX,
    Declaration,
    Declarations,
    Inventory,
    Kept,
    Kind,
    SkillsState,
    Use,
    server_of,
)
from proxy.dialects.instructions import (
    AgentInstructions,
    instructions_of,
    listing_messages,
    opening_messages,
    system_prompt,
)
from proxy.dialects.messages import Message
from proxy.dialects.replies import Reply
from proxy.dialects.toolbox import Member, members_of, opencode_server, qualified
from proxy.pipeline.request import Shaped
from proxy.tokens import count_recurring, count_tokens

log = logging.getLogger(__name__)

_KNOWN_AGENTS = ("claude-cli", "codex", "opencode")
_SKILL_TOOLS = ("Skill", "skill")
_SIGN_OF_SKILLS = re.compile(r"SKILL\.md|\b(?:available[ _]skills|skills (?:are )?available)\b", re.IGNORECASE)
_CALLED_IN_A_SCRIPT = re.compile(r"""\btools(?:\.|\[["'])([\w-]+)""")
_SKILL_FILE = re.compile(r"[/\\]([\w.-]+)[/\\]+SKILL\.md")
_ASKED_FOR_BY_THE_USER = re.compile(r"<command-name>/?([^<\s]+)</command-name>|<skill>\s*<name>([^<\s]+)</name>")
_REMEMBERED_CHARACTERS = 48 << 20
_ITEM_OVERHEAD = 300


def _size(found: Declarations) -> int:
    """Never more than the memory takes, which would refuse it."""
    return min(_REMEMBERED_CHARACTERS, sum((len(item.text) + _ITEM_OVERHEAD for item in found.items), 1000))


class InventoryReader:
    """To be used from one thread."""

    def __init__(self) -> None:
        self._known: LRUCache[Hashable, Declarations] = LRUCache(_REMEMBERED_CHARACTERS, getsizeof=_size)

    def inventory(self, shaped: Shaped, agent: str, replies: Sequence[Reply], *, with_text: bool) -> Inventory | None:
        """None for a request with nothing to call, such as one that asks for a title."""
        try:
            return self._inventory(shaped, agent, replies, with_text)
        except Exception:
            log.exception("a request's declarations could not be weighed")
            return None

    def _inventory(self, shaped: Shaped, agent: str, replies: Sequence[Reply], with_text: bool) -> Inventory | None:
        conversation = shaped.conversation
        system, messages = instructions_of(conversation.system), conversation.facts
        lists, opening = listing_messages(conversation), opening_messages(conversation)
        if not conversation.tools.declared and not lists and not system.skills:
            return None

        def read(indexes: Iterable[int]) -> list[AgentInstructions]:
            return [instructions_of(conversation.messages[index]) for index in dict.fromkeys(indexes)]

        standing = (agent, conversation.system.digest, *(messages[index].digest for index in opening))
        tools = (conversation.tools.digest, *(messages[index].digest for index in lists))
        toolbox = self._once(
            (standing, tools, shaped.left_out),
            with_text,
            lambda: _toolbox(shaped, agent, [system, *read(opening + lists)]),
        )
        prompt = self._once(standing, with_text, lambda: _prompt(agent, system, read(opening)))
        return Inventory(toolbox=toolbox, prompt=prompt, uses=tuple(_uses(shaped, replies, toolbox)))

    def _once(self, key: Hashable, with_text: bool, weigh: Callable[[], Declarations]) -> Declarations:
        if (key, with_text) not in self._known:
            self._known[key, with_text] = weigh() if with_text else _without_text(weigh())
        return self._known[key, with_text]


def _without_text(found: Declarations) -> Declarations:
    """A skill keeps its line, which says where its file is."""
    return replace(found, items=tuple(each if each.kind == "skill" else replace(each, text="") for each in found.items))


def _prompt(agent: str, system: AgentInstructions, in_messages: Iterable[AgentInstructions]) -> Declarations:
    """Names are stored without consent, so only a heading of a known agent's own system prompt becomes one."""
    items, numbered = [], Counter[str]()
    for part in (system, *in_messages):
        for heading, text, yours in part.sections():
            yours = yours or not agent.startswith(_KNOWN_AGENTS)
            if yours or part is not system or not heading:
                what = "Your instructions" if yours else "The agent's text"
                numbered[what] += 1
                heading = f"{what}, part {numbered[what]}"
            items.append(
                Declaration(kind="system_prompt", name=heading, tokens=count_recurring(text), yours=yours, text=text)
            )
    return Declarations(tuple(items))


def _toolbox(shaped: Shaped, agent: str, parts: list[AgentInstructions]) -> Declarations:
    tools = list(_tools(shaped, agent, parts))
    cut = shaped.left_out
    skills = [
        Declaration(
            kind="skill",
            name=name,
            tokens=count_recurring(text),
            yours=True,
            filtered=SKILL_PREFIX + name in cut,
            text=text,
        )
        for name, text in {name: text for part in parts for name, text in part.skills}.items()
    ]
    if around := "".join(part.around_skills for part in parts):
        skills.append(
            Declaration(kind="skill_listing", name="Skill listing", tokens=count_recurring(around), text=around)
        )
    return Declarations((*tools, *skills), _skills_state(tools, parts))


def _skills_state(tools: list[Declaration], parts: list[AgentInstructions]) -> SkillsState:
    if any(part.skills for part in parts):
        return "captured"
    signs = (part.unread_skills or any(map(_SIGN_OF_SKILLS.search, part.prose)) for part in parts)
    return "not_captured" if any(tool.name in _SKILL_TOOLS for tool in tools) or any(signs) else "none"


def _tools(shaped: Shaped, agent: str, parts: list[AgentInstructions]) -> Iterable[Declaration]:
    prompt = system_prompt(shaped.conversation)
    words = frozenset[str]().union(*(part.words() for part in prompt))
    servers = {server for part in prompt for server in part.servers}
    cut = shaped.left_out

    def declared(name: str, text: str, tokens: int, kept: Kept, filtered: bool = False) -> Declaration:
        server = server_of(name) or (opencode_server(name, servers) if agent == "opencode" else "")
        kind: Kind = "server_tool" if kept == "provider_tool" else "mcp_tool" if server else "tool"
        yours = kind == "mcp_tool"
        return Declaration(
            kind=kind, name=name, server=server, tokens=tokens, yours=yours, kept=kept, filtered=filtered, text=text
        )

    lines = {name: text for part in parts for name, text in part.deferred}
    found = {name: declared(name, text, count_tokens(text), "deferred") for name, text in lines.items()}
    for member in members_of(shaped.conversation.tools):
        name, text = member.name, member.tool.raw.decode()
        if member.deferred and name in lines:
            # A client that lists a tool by name sends its definition only once the model has asked for it.
            found[name] = replace(found[name], tokens=found[name].tokens + count_recurring(text), text=text)
        else:
            found[name] = declared(name, text, member.tool.tokens, _kept(member, words), name in cut)
    return found.values()


def _kept(member: Member, words: frozenset[str]) -> Kept:
    if member.provider_typed:
        return "provider_tool"
    return "deferred" if member.deferred else "named_in_prompt" if member.name in words else ""


def _uses(shaped: Shaped, replies: Sequence[Reply], toolbox: Declarations) -> Iterator[Use]:
    conversation, entry = shaped.conversation, shaped.entry
    unseen = entry.parent is None and not entry.record.rewritten
    # Of a thread first seen in mid-conversation, all that it did before counts now.
    for message in conversation.messages[0 if unseen or not conversation.replies else conversation.replies[-1].stop :]:
        yield from _asked_for(message, toolbox)
        for call in message.calls:
            yield from _uses_in(call, call.name, toolbox)
    for part in replies[-1].parts if replies else ():
        kind = str(part.value.get("type"))
        if part.call and part.kind == "call":
            yield from _uses_in(part.call, qualified(part.value.get("namespace"), part.call.name), toolbox)
        elif kind == "server_tool_use":
            yield Use(str(part.value.get("name")))
        elif kind.endswith("_call") and part.kind != "hidden":
            yield Use(kind.removesuffix("_call"))


def _asked_for(message: Message, toolbox: Declarations) -> Iterator[Use]:
    """A skill that the user calls by name is loaded by the client, with no call of the model's."""
    for match in _ASKED_FOR_BY_THE_USER.finditer(message.words if message.role == "user" else ""):
        if any(item.kind == "skill" and item.name == (match[1] or match[2]) for item in toolbox.items):
            yield Use(_SKILL_TOOLS[0], match[1] or match[2])


def _uses_in(call: Call, name: str, toolbox: Declarations) -> Iterator[Use]:
    skill = call.input.get("skill") or call.input.get("name") or call.input.get("command")
    yield Use(name, skill.strip().removeprefix("/") if name in _SKILL_TOOLS and isinstance(skill, str) else "")
    if name == "exec":
        yield from map(Use, _CALLED_IN_A_SCRIPT.findall(str(call.input.get("input"))))
    # Codex has no tool for skills: the model reads the file that the listing names.
    for folder in set(_SKILL_FILE.findall(text) if "SKILL.md" in (text := str(call.input)) else ()):
        for item in toolbox.items:
            if item.kind == "skill" and folder in _SKILL_FILE.findall(item.text):
                yield Use(_SKILL_TOOLS[0], item.name)
