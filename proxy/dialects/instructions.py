"""The standing text of a request: its system prompt, and what the agent itself writes into messages."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from django.utils.functional import cached_property

from proxy.dialects.conversation import Conversation
from proxy.dialects.listings import listings
from proxy.dialects.memo import kept_with
from proxy.dialects.messages import Message
from proxy.dialects.preamble import System

_WRITTEN_BY_THE_AGENT = (
    "<system-reminder>",
    "# AGENTS.md instructions",
    "<environment_context>",
    "<skills_instructions>",
)
_INSTRUCTING = ("system", "user")
_FENCE_OR_HEADING = re.compile(r"^(?:(?P<fence>```)|#{1,3} +(?P<heading>\S.*)|Instructions from: )", re.MULTILINE)
_USERS_TEXT = re.compile(
    r"^(?:# claudeMd|Contents of .*\.md\b|# AGENTS\.md instructions|Instructions from: |# MCP Server Instructions)",
    re.MULTILINE,
)
_AGENTS_AGAIN = ("gitStatus", "currentDate")
_WORD = re.compile(r"[\w-]+")
_MCP_SERVER = re.compile(r'<server name="([^"]+)">')
_TAG = re.compile(r"\s*<([a-z_ -]+)>")
_REMINDER = re.compile(r"</?system-reminder>")


class Listed(NamedTuple):
    name: str
    text: str


class Section(NamedTuple):
    heading: str
    text: str
    yours: bool


class AgentInstructions:
    """The texts of one message, or of the system prompt, parted into lists and prose."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.prose: list[str] = []
        self.skills: list[Listed] = []
        self.deferred: list[Listed] = []
        self.around_skills = ""
        self.unread_skills = False
        for text in texts:
            self._read(text)

    def _read(self, text: str) -> None:
        cursor = 0
        for listing in listings(text):
            items = [Listed(item.name, text[item.start : item.end]) for item in listing.items]
            first, last = (listing.items[0].start, listing.items[-1].end) if items else (listing.end, listing.end)
            around = text[listing.start : first] + text[last : listing.end]
            if listing.of == "skills":
                self.prose.append(text[cursor : listing.start])
                self.skills += items
                self.around_skills += around
                self.unread_skills |= not items
            else:
                self.prose.append(text[cursor : listing.start] + around)
                self.deferred += items
            cursor = listing.end
        self.prose.append(text[cursor:])

    def words(self) -> frozenset[str]:
        """Not kept: the set is many times the size of the text, and a thread needs it only when it starts."""
        return frozenset(word for text in (*self.prose, self.around_skills) for word in _WORD.findall(text))

    @cached_property
    def servers(self) -> frozenset[str]:
        """The MCP servers whose instructions opencode quotes."""
        return frozenset(name for text in self.prose for name in _MCP_SERVER.findall(text))

    def sections(self) -> list[Section]:
        return [section for text in self.prose for section in _sections(text)]


def written_by_the_agent(role: str, text: str) -> bool:
    return role != "user" or text.startswith(_WRITTEN_BY_THE_AGENT)


@kept_with
def instructions_of(source: Message | System) -> AgentInstructions:
    if isinstance(source, System):
        return AgentInstructions(source.instructions)
    if source.role == "system":
        return AgentInstructions([source.said])
    words = (slot.text for slot in source.slots if slot.kind == "words")
    return AgentInstructions([text for text in words if written_by_the_agent("user", text)])


def opening_messages(conversation: Conversation) -> list[int]:
    """Those before the first reply that may hold instructions."""
    stop = conversation.replies[0].start if conversation.replies else None
    return [index for index, message in enumerate(conversation.facts[:stop]) if message.role in _INSTRUCTING]


def listing_messages(conversation: Conversation) -> list[int]:
    """Those that list skills or deferred tools."""
    for index, message in enumerate(conversation.facts):
        if message.has_listing is None:
            found = instructions_of(conversation.messages[index]) if message.role in _INSTRUCTING else None
            message.has_listing = bool(found and (found.skills or found.deferred))
    return [index for index, message in enumerate(conversation.facts) if message.has_listing]


def system_prompt(conversation: Conversation) -> list[AgentInstructions]:
    """Wherever the client puts it: in its own field, or in system messages before the first reply."""
    in_messages = (index for index in opening_messages(conversation) if conversation.facts[index].role == "system")
    return [instructions_of(conversation.system), *(instructions_of(conversation.messages[at]) for at in in_messages)]


def heading_of(text: str) -> str:
    """The markdown heading or the tag that a section opens with."""
    text = _REMINDER.sub("", text[:500]).lstrip()
    if (heading := _FENCE_OR_HEADING.match(text)) and heading["heading"]:
        return heading["heading"].strip()
    return tag[1] if (tag := _TAG.match(text)) else ""


def _sections(text: str) -> Iterator[Section]:
    starts, fenced, yours = [0], False, False
    for match in _FENCE_OR_HEADING.finditer(text):
        fenced ^= bool(match["fence"])
        if not fenced and not match["fence"] and _REMINDER.sub("", text[starts[-1] : match.start()]).strip():
            starts.append(match.start())
    for start, end in zip(starts, [*starts[1:], len(text)], strict=True):
        part = text[start:end]
        heading = heading_of(part)
        yours = bool(_USERS_TEXT.search(part)) or (yours and heading not in _AGENTS_AGAIN)
        if _REMINDER.sub("", part).strip():
            yield Section(heading, part, yours)
