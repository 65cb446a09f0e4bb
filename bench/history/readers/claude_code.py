"""Claude Code's transcripts: a line for each content block, linked to the line before by `parentUuid`."""

import math
import re
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

import msgspec

from bench.history.conversation import Conversation, OwnTotal, Turn
from bench.history.readers.base import (
    LARGEST_CONVERSATION,
    LOST,
    Transcript,
    Unknown,
    digest,
    folder_name,
    seconds,
    without_media,
)
from bench.history.readers.preambles import Preambles
from bench.history.readers.usage import recorded_usage
from bench.simulator.apis.anthropic import listed, unmarked
from bench.simulator.replies import Json
from proxy.usage import Billed, Usage

KNOWN = frozenset(
    "agent-color agent-name agent-setting ai-title api-request api-request-blob api-request-route api-request-shape "  # noqa: SIM905
    "assistant atis-latch attachment attribution-snapshot content-replacement cost-state custom-title "
    "file-history-snapshot last-prompt mode permission-mode pr-link progress queue-operation summary system tag "
    "tools-used user worktree-state".split()
)
"""Most are bookkeeping: they never reach the model, or not in the form in which they are recorded."""
ANTHROPICS_ID = re.compile(r"msg_\w{20,}")
WORKTREE = re.compile(r"[/\\]\.(?:claude[/\\])?worktrees[/\\]")
OPEN_THREADS = 16
LINKS = {"tool_use": "id", "tool_result": "tool_use_id", "text": "text"}
"""The field that a block of each type cannot do without."""


class Message(msgspec.Struct):
    content: str | list[dict[str, Any]] = ""
    id: str = ""
    model: str = ""
    usage: dict[str, Any] | None = None
    stop_reason: str | None = None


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
    entrypoint: str | None = None
    timestamp: str = ""
    request_id: str | None = None
    request_ref: str = ""
    message: Any = None

    @property
    def request(self) -> str:
        return self.request_ref or self.request_id or ""


class CostState(msgspec.Struct, rename="camel"):
    usd: Annotated[float, msgspec.Meta(ge=0, le=1e9)] = msgspec.field(name="totalCostUSD")
    start_time: float = 0
    model_usage: dict[str, dict[str, Any]] = {}

    @property
    def tokens(self) -> int:
        names = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens", "outputTokens")
        return sum(int(used.get(name) or 0) for used in self.model_usage.values() for name in names)


def nested_record(record: Json) -> Json:
    """The sub-agent's message that a `progress` record holds, as its own file would have it. Empty if there is none."""
    data = record.get("data")
    if record.get("type") != "progress" or not isinstance(data, dict) or not isinstance(data.get("message"), dict):
        return {}
    agent = data.get("agentId") or record.get("parentToolUseID") or "nested"
    around = {name: record[name] for name in ("sessionId", "cwd", "timestamp") if name in record}
    inner = around | data["message"] | {"isSidechain": True, "agentId": agent}
    return inner if inner.get("type") in ("user", "assistant") else nested_record(inner)


@dataclass
class Reply:
    """What the lines of one reply have shown so far."""

    turn: Turn
    request: str
    total: Usage = field(default_factory=Usage)
    stopped: bool = False
    lines: set[str] = field(default_factory=set)
    blocks: set[int] = field(default_factory=set)
    """Their hashes. A line may repeat the blocks of the lines before it."""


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
        self.compacted = False
        """It began with a summary, and no reply has been paid for since."""
        self._replies: dict[str, Reply] = {}
        """The latest with each id."""

    def add_user(self, blocks: list[Json], at: float | None) -> None:
        self.waiting += blocks
        self.asked_at = at

    def continued(self, line: Record, message: Message, prompt: int) -> Reply | None:
        """The reply that this line is a part of, if that has begun. The id cannot tell, since gateways reuse ids."""
        reply = self._replies.get(message.id)
        if reply is None or line.uuid in reply.lines:
            return reply
        if line.request and reply.request and line.request != reply.request:
            return None
        if reply.turn is self.conversation.turns[-1] and all(block["type"] != "tool_result" for block in self.waiting):
            return None if self.waiting else reply
        # A tool may finish while the reply that called it is still being written. A new request has a longer prompt.
        known = reply.total.prompt
        same_request = bool(line.request) and not reply.stopped
        return reply if same_request or prompt == known or not (prompt and known) else None

    def begin_reply(self, line: Record, message: Message, at: float, preamble: Json | None) -> Reply:
        messages = self.conversation.messages
        messages.append({"role": "user", "content": self._user_content()})
        turn = Turn(upto=len(messages), at=min(at, self.asked_at or at), model=message.model, id=message.id)
        turn.preamble = preamble
        messages.append({"role": "assistant", "content": []})
        self.conversation.turns.append(turn)
        self.waiting, self.asked_at = [], None
        self._replies[message.id] = Reply(turn, line.request)
        return self._replies[message.id]

    def extend(self, reply: Reply, line: Record, message: Message, blocks: list[Json], prompt: int) -> None:
        turn = reply.turn
        # The replies that a compaction keeps are written again, with their usage set to zero.
        turn.copied = self.compacted and message.usage is not None
        written = {hash(str(block)): block for block in blocks}
        if turn is self.conversation.turns[-1]:
            new = [block for key, block in written.items() if key not in reply.blocks]
            self.conversation.messages[turn.upto]["content"] += new
        reply.blocks.update(written)
        reply.lines.update(filter(None, [line.uuid]))
        reply.stopped = bool(message.stop_reason)
        turn.digest = turn.digest or digest("claude", turn.id, prompt, line.uuid or line.timestamp)
        alike = filter(None, (*written, line.request_id, line.request_ref, bool(ANTHROPICS_ID.fullmatch(turn.id))))
        turn.signs |= {hash((turn.id, prompt, each)) for each in alike}
        turn.signs.add(hash((turn.id, line.uuid or line.timestamp, bool(prompt))))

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
        self._preambles = Preambles()
        self._models: dict[str | None, str] = {}
        """The model of each call that Claude Code made for itself, by the records that lead up to its answer."""
        self._repository = self._latest = ""
        self._last_usage: tuple[Json | None, Billed, Usage] = None, Billed(), Usage()

    def add(self, record: Json) -> None:
        if record.get("type") not in KNOWN:
            raise Unknown
        line = msgspec.convert(record, Record)
        self._latest = max(self._latest, line.timestamp)
        if line.parent_uuid in self._models:
            self._models[line.uuid] = self._models[line.parent_uuid]
        match line.type:
            case "user" | "assistant":
                self._add_message(line, msgspec.convert(line.message, Message))
            case "attachment" if record.get("attachment", {}).get("type") == "model_call":
                self._add_side_call(line, record["attachment"])
            case "attachment" | "api-request-shape" | "api-request":
                self._preambles.add(line.agent_id, record)
            case "cost-state":
                self._note_totals(line, msgspec.convert(record, CostState))
            case "worktree-state" if record.get("worktreeSession"):
                self._repository = folder_name(record["worktreeSession"].get("originalCwd") or "")
            case "system" if line.subtype == "compact_boundary":
                self._close(self._subagent(line))
                self._preambles.forget_listings(line.agent_id)
        for thread in self._threads.values():
            if line.uuid and line.parent_uuid in thread.turns_at:
                thread.turns_at.setdefault(line.uuid, thread.turns_at[line.parent_uuid])

    def finish(self) -> None:
        for subagent in list(self._threads):
            self._close(subagent)

    def _note_totals(self, line: Record, state: CostState) -> None:
        total = OwnTotal(
            agent="claude-code",
            session=line.session_id or self.name,
            since=state.start_time / 1000,
            until=seconds(self._latest) if self._latest else math.inf,
            tokens=state.tokens,
            usd=state.usd,
        )
        self.own_totals = [*(each for each in self.own_totals if each.since != total.since), total]

    def _add_side_call(self, line: Record, call: Json) -> None:
        """Such as a compaction. What was sent and what came back are two records, and neither has the reply's id."""
        if sent := call.get("sent"):
            self._models[line.uuid] = msgspec.convert(sent["model"], str)
        elif (billed := recorded_usage("anthropic", (call.get("came") or {}).get("usage"))).usage:
            name = digest("claude", line.uuid, line.timestamp)
            turn = Turn(upto=1, at=seconds(line.timestamp), model=self._models.get(line.uuid, ""), billed=billed)
            turn.digest, turn.signs = name, {hash(name)}
            messages = [{"role": role, "content": listed(LOST)} for role in ("user", "assistant")]
            self.emit(
                replace(self._conversation(line, line.agent_id or "model-calls"), messages=messages, turns=[turn])
            )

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
        thread.compacted |= line.is_compact_summary
        if line.type == "assistant":
            thread = self._add_reply(thread, line, message, blocks)
        elif line.uuid in thread.turns_at or thread.size > 2 * LARGEST_CONVERSATION:
            return
        else:
            thread = self._rewound(thread, line, blocks)
            thread.add_user(blocks, seconds(line.timestamp) if line.timestamp else None)
        thread.size += len(str(blocks))
        if line.uuid:
            thread.turns_at.setdefault(line.uuid, len(thread.conversation.turns))

    def _add_reply(self, thread: Thread, line: Record, message: Message, blocks: list[Json]) -> Thread:
        message.id = message.id or line.request_id or line.uuid or f"{self.name}:{line.timestamp}"
        if message.usage != self._last_usage[0]:  # Most lines repeat it, and it is slow to read.
            billed = recorded_usage("anthropic", message.usage)
            self._last_usage = message.usage, billed, billed.total
        _, billed, total = self._last_usage
        at = seconds(line.timestamp)
        if not (reply := thread.continued(line, message, total.prompt)):
            if thread.size > LARGEST_CONVERSATION:
                self.skipped["cut_conversations"] += 1
                self._close(thread.conversation.subagent)
                thread = self._thread(line)
            reply = thread.begin_reply(line, message, at, self._preambles.current(line.agent_id))
        # Each line of a reply repeats its usage, and the output count is only final on the last.
        if billed.usage and total.output_tokens >= reply.total.output_tokens:
            reply.turn.billed, reply.total, thread.compacted = billed, total, False
        thread.extend(reply, line, message, blocks, total.prompt)
        return thread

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
        thread = self._threads.pop(subagent, None) or Thread(self._conversation(line, subagent))
        self._threads[subagent] = thread
        # A resumed session begins with copied lines, which may still name the session that they came from.
        thread.conversation.session = line.session_id or thread.conversation.session
        if len(self._threads) > OPEN_THREADS:
            self._close(next(filter(None, self._threads)))
        return thread

    def _conversation(self, line: Record, subagent: str) -> Conversation:
        checkout, *worktree = WORKTREE.split(line.cwd)
        return Conversation(
            name=self.name,
            dialect="anthropic",
            agent="claude-code",
            session=line.session_id or self.name,
            subagent=subagent,
            one_shot=line.entrypoint == "sdk-cli",
            folder=folder_name(line.cwd),
            repository=folder_name(checkout) if worktree else self._repository,
        )

    def _close(self, subagent: str) -> None:
        if thread := self._threads.pop(subagent, None):
            self.emit(thread.conversation)
