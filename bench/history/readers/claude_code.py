"""Claude Code's transcripts: a line for each content block, linked to the line before by `parentUuid`."""

import json
from collections import Counter
from dataclasses import replace
from typing import Any

import msgspec

from bench.history.conversation import Conversation, Turn
from bench.history.readers.base import (
    LARGEST_CONVERSATION,
    LOST,
    Transcript,
    Unknown,
    folder_name,
    seconds,
    without_media,
)
from bench.history.readers.usage import recorded_usage
from bench.simulator.apis.anthropic import listed, unmarked
from bench.simulator.replies import Json

BOOKKEEPING = frozenset(
    "agent-name ai-title attachment custom-title file-history-snapshot last-prompt mode permission-mode pr-link "  # noqa: SIM905
    "progress queue-operation summary system tag".split()
)
"""Records that never reach the model, or not in the form in which they are recorded."""
OPEN_THREADS = 16
LINKS = {"tool_use": "id", "tool_result": "tool_use_id", "text": "text"}
"""The field that a block of each type cannot do without."""


class Message(msgspec.Struct):
    content: str | list[dict[str, Any]] = ""
    id: str = ""
    model: str = ""
    usage: dict[str, Any] | None = None


class Record(msgspec.Struct, rename="camel"):
    type: str
    subtype: str = ""
    uuid: str = ""
    parent_uuid: str | None = None
    session_id: str = ""
    agent_id: str = ""
    is_sidechain: bool = False
    is_compact_summary: bool = False
    cwd: str = ""
    timestamp: str = ""
    request_id: str = ""
    message: Any = None


class Thread:
    """Builds one conversation, as the provider would have been sent it."""

    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation
        self.size = 0
        self.waiting: list[Json] = []
        """The user's blocks since the last reply began."""
        self.asked_at: float | None = None
        self.turns_at: dict[str, int] = {}
        """For each record, how many turns had begun by then."""
        self._by_id: dict[str, Turn] = {}
        self._in_reply: set[str] = set()
        """The blocks of the last reply. A line may repeat those of the lines before it."""

    def add_user(self, blocks: list[Json], at: float | None) -> None:
        self.waiting += blocks
        self.asked_at = at

    def add_reply(self, reply_id: str, message: Message, blocks: list[Json], at: float) -> None:
        billed = recorded_usage("anthropic", message.usage)
        messages, turns = self.conversation.messages, self.conversation.turns
        if (turn := self._by_id.get(reply_id)) is None:
            messages.append({"role": "user", "content": self._user_content()})
            turn = Turn(upto=len(messages), at=min(at, self.asked_at or at), model=message.model, id=reply_id)
            messages.append({"role": "assistant", "content": []})
            turns.append(turn)
            self._by_id[reply_id], self.waiting, self.asked_at, self._in_reply = turn, [], None, set()
        # Each line of a reply repeats its usage, and the output count is only final on the last.
        if billed.usage and billed.total.output_tokens >= turn.billed.total.output_tokens:
            turn.billed = billed
        if turn is turns[-1]:
            written = [json.dumps(block, sort_keys=True) for block in blocks]
            new = [block for block, text in zip(blocks, written, strict=True) if text not in self._in_reply]
            messages[turn.upto]["content"] += new
            self._in_reply.update(written)

    def knows(self, reply_id: str) -> bool:
        return reply_id in self._by_id

    def branch(self, turns: int) -> "Thread":
        """The thread as it was after so many turns, for a user who went back and asked something else."""
        kept = [replace(turn, copied=True) for turn in self.conversation.turns[:turns]]
        messages = self.conversation.messages[: 2 * turns]
        branch = Thread(replace(self.conversation, messages=messages, turns=kept))
        branch.turns_at = {uuid: count for uuid, count in self.turns_at.items() if count <= turns}
        branch.size = len(str(messages))
        return branch

    def _user_content(self) -> list[Json]:
        """One result for each call of the last reply, and then the rest."""
        last = self.conversation.messages[-1]["content"] if self.conversation.messages else []
        results = {block["tool_use_id"]: block for block in self.waiting if block["type"] == "tool_result"}
        calls = [block["id"] for block in last if block["type"] == "tool_use"]
        content = [results.get(call, {"type": "tool_result", "tool_use_id": call, "content": LOST}) for call in calls]
        content += [block for block in self.waiting if block["type"] != "tool_result"]
        return content or listed(LOST)


class ClaudeCodeTranscript(Transcript):
    def __init__(self, name: str, skipped: Counter[str]) -> None:
        super().__init__(name, skipped)
        self._threads: dict[str, Thread] = {}
        """By sub-agent, least recently used first."""

    def add(self, record: Json) -> None:
        if record.get("type") not in ("user", "assistant", *BOOKKEEPING):
            raise Unknown
        line = msgspec.convert(record, Record)
        if line.type in ("user", "assistant"):
            self._add_message(line, msgspec.convert(line.message, Message))
        elif line.subtype == "compact_boundary":
            self._close(self._subagent(line))
        for thread in self._threads.values():
            if line.uuid and line.parent_uuid in thread.turns_at:
                thread.turns_at.setdefault(line.uuid, thread.turns_at[line.parent_uuid])

    def finish(self) -> None:
        for subagent in list(self._threads):
            self._close(subagent)

    def _add_message(self, line: Record, message: Message) -> None:
        if message.model == "<synthetic>":  # An error that Claude Code wrote in the model's place.
            return
        blocks = [unmarked(without_media(block)) for block in listed(message.content)]
        if not all(isinstance(block[LINKS.get(block["type"], "type")], str) for block in blocks):
            raise ValueError("a block has the wrong form")
        blocks = [block for block in blocks if block["type"] != "text" or block["text"]]
        if line.is_compact_summary:
            self._close(self._subagent(line))
        thread = self._thread(line)
        reply_id = message.id or line.request_id or line.uuid or f"{self.name}:{line.timestamp}"
        if line.type == "assistant":
            if thread.size > LARGEST_CONVERSATION and not thread.knows(reply_id):
                self.skipped["cut_conversations"] += 1
                self._close(thread.conversation.subagent)
                thread = self._thread(line)
            thread.add_reply(reply_id, message, blocks, seconds(line.timestamp))
        elif line.uuid in thread.turns_at or thread.size > 2 * LARGEST_CONVERSATION:
            return
        else:
            thread = self._rewound(thread, line, blocks)
            thread.add_user(blocks, seconds(line.timestamp) if line.timestamp else None)
        thread.size += len(str(blocks))
        if line.uuid:
            thread.turns_at.setdefault(line.uuid, len(thread.conversation.turns))

    def _rewound(self, thread: Thread, line: Record, blocks: list[Json]) -> Thread:
        turns = thread.turns_at.get(line.parent_uuid or "", len(thread.conversation.turns))
        if turns == len(thread.conversation.turns) or any(block["type"] == "tool_result" for block in blocks):
            return thread
        self.emit(thread.conversation)
        branch = self._threads[thread.conversation.subagent] = thread.branch(turns)
        return branch

    def _subagent(self, line: Record) -> str:
        if not line.is_sidechain or line.agent_id:
            return line.agent_id if line.is_sidechain else ""
        # Early versions gave a sub-agent no id, so it is named after its first record.
        parents = (name for name, thread in self._threads.items() if name and line.parent_uuid in thread.turns_at)
        return next(parents, line.uuid or "sidechain")

    def _thread(self, line: Record) -> Thread:
        subagent = self._subagent(line)
        thread = self._threads.pop(subagent, None) or Thread(
            Conversation(
                name=self.name,
                dialect="anthropic",
                agent="claude-code",
                session=line.session_id or self.name,
                subagent=subagent,
                project=folder_name(line.cwd),
            )
        )
        self._threads[subagent] = thread
        # A resumed session begins with copied lines, which may still name the session that they came from.
        thread.conversation.session = line.session_id or thread.conversation.session
        if len(self._threads) > OPEN_THREADS:
            self._close(next(filter(None, self._threads)))
        return thread

    def _close(self, subagent: str) -> None:
        if thread := self._threads.pop(subagent, None):
            self.emit(thread.conversation)
