"""Codex's rollouts: a line for each input item, among events that give the model and the usage."""

import re
from collections import Counter
from dataclasses import replace

import msgspec

from bench.history.conversation import Conversation, OwnTotal, Turn, from_model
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
from bench.history.readers.usage import recorded_usage
from bench.simulator.apis.responses import CALLS
from bench.simulator.clients.codex import OUTPUTS
from bench.simulator.replies import Json
from proxy.usage import Billed, Usage

NEVER_SENT = ("ghost_snapshot",)
BOOKKEEPING = (
    "dynamic_tools_updated",
    "inter_agent_communication",
    "inter_agent_communication_metadata",
    "realtime_item",
    "security_risk_score",
    "world_state",
)
TIERS = {"fast": "priority"}
"""Codex's names for service tiers, where they are not OpenAI's."""


def _message(role: str, text: str) -> Json:
    kind = "output_text" if role == "assistant" else "input_text"
    return {"type": "message", "role": role, "content": [{"type": kind, "text": text}]}


def _text(value: object) -> str:
    return msgspec.convert(value or "", str)


def _spawned_by(meta: Json) -> str:
    source = meta.get("source")
    subagent = source.get("subagent") if isinstance(source, dict) else None
    return _text(subagent.get("thread_spawn", {}).get("parent_thread_id")) if isinstance(subagent, dict) else ""


def _parent(meta: Json) -> str:
    return _text(meta.get("forked_from_id")) or _spawned_by(meta)


def forked_at(first: Json) -> str:
    """When the rollout that opens with this record branched from another. Empty if it did not."""
    return _text(first.get("timestamp")) if first.get("type") == "session_meta" and _parent(first["payload"]) else ""


def _repository(remote: str) -> str:
    path = remote.partition("?")[0].rstrip("/").removesuffix(".git").rstrip("/")
    return re.split(r"[/\\:@]", path)[-1]


def _tokens(usage: Usage | None) -> int:
    return usage.prompt + usage.output_tokens if usage else 0


class CodexRollout(Transcript):
    """A request's usage is in a `token_usage_record`, in a `token_count` event or, most often, in both."""

    def __init__(self, name: str, skipped: Counter[str]) -> None:
        super().__init__(name, skipped)
        self._conversation = Conversation(name=name, dialect="responses", agent="codex", session=name)
        self._described = self._has_items = False
        self._thread = self._parent = self._model = self._tier = ""
        self._own_from = 0
        """The lines with a lower `ordinal` are the parent's."""
        self._inherited = False
        """The current line is."""
        self._size = 0
        self._asked_at = 0.0
        self._owed: dict[str, str] = {}
        """The type of each call that has no output yet."""
        self._early: Turn | None = None
        """A request whose usage was recorded before any of its reply."""
        self._uncounted: Turn | None = None
        """The last request, while it has a record and no count."""
        self._unrecorded: Turn | None = None
        """The last request, while it has a count and no record."""
        self._totals_of: dict[int, str] = {}
        """The totals in each open turn's count, by the turn's `id()`. A fork copies them, under new times."""
        self._recorded: set[tuple[str, Usage | None]] = set()
        self._totals: object = None
        """Those of the last count."""
        self._running: int | None = None
        """The thread's tokens so far by Codex's own count, with any that it inherited."""
        self._own_tokens = 0

    def add(self, record: Json) -> None:
        payload = record["payload"]
        self._inherited = record.get("ordinal", self._own_from) < self._own_from
        match record["type"]:
            case "session_meta":
                self._describe(payload)
            case "turn_context":
                self._configure(payload, whole=False)
            case "response_item":
                self._add_item(without_media(payload), seconds(record["timestamp"]))
            case "token_usage_record":
                self._add_record(payload, seconds(record["timestamp"]))
            case "event_msg":
                if payload["type"] == "token_count" and payload.get("info"):
                    self._add_count(payload["info"], seconds(record["timestamp"]))
                elif payload["type"] == "thread_settings_applied":
                    self._configure(payload["thread_settings"], whole=True)
            case "compacted":
                history = payload.get("replacement_history") or [_message("user", _text(payload.get("message")))]
                kept = [without_media(item) for item in history if item.get("type") not in (*CALLS, *OUTPUTS)]
                self._end_conversation()
                self._conversation.messages += kept
            case kind if kind not in BOOKKEEPING:
                raise Unknown

    def finish(self) -> None:
        self._end_conversation()
        if self._own_tokens:
            session, subagent = self._conversation.session, self._conversation.subagent
            self.own_totals.append(OwnTotal(agent="codex", session=session, subagent=subagent, tokens=self._own_tokens))

    def _end_conversation(self) -> None:
        self._place_early_usage()
        conversation = self._conversation
        for turn, _, reply in conversation.exchanges():
            totals = self._totals_of.get(id(turn))
            turn.digest = digest("codex", *((totals,) if totals else (conversation.session, turn.at)), reply)
            turn.leaves = {hash(turn.digest), hash((self._thread, totals))}
            if turn.id:
                turn.signs = {hash((turn.id, turn.usage))}
                turn.leaves |= turn.signs
            else:
                # Totals under the parent's name are not left, or a sibling that reaches the same would pass for a copy.
                turn.signs = {hash(turn.digest), *([hash((self._parent, totals))] if self._parent and totals else [])}
        self.emit(conversation)
        self._totals_of = {}
        self._conversation, self._size, self._owed = replace(conversation, messages=[], turns=[]), 0, {}

    def _describe(self, meta: Json) -> None:
        if self._described:  # A fork also holds its parent's description, after its own.
            return
        conversation, spawned_by = self._conversation, _spawned_by(meta)
        self._thread, self._parent = _text(meta.get("id")), _parent(meta)
        self._own_from = msgspec.convert(meta.get("subagent_history_start_ordinal") or 0, int)
        conversation.session = (spawned_by and _text(meta.get("session_id"))) or spawned_by or self._thread or self.name
        conversation.subagent = self._thread if spawned_by else ""
        conversation.one_shot = meta.get("originator") == "codex_exec"
        conversation.folder = folder_name(_text(meta.get("cwd")))
        conversation.repository = _repository(_text((meta.get("git") or {}).get("repository_url")))
        conversation.system = _text((meta.get("base_instructions") or {}).get("text") or meta.get("instructions"))
        self._described = True

    def _configure(self, settings: Json, *, whole: bool) -> None:
        """Settings that are given whole leave out the tier when it is the standard one."""
        self._model = _text(settings.get("model")) or self._model
        if whole or "service_tier" in settings:
            tier = _text(settings.get("service_tier"))
            self._tier = TIERS.get(tier, tier)

    def _add_item(self, item: Json, at: float) -> None:
        kind = _text(item["type"])
        if kind in NEVER_SENT:
            return
        call = _text(item["call_id"]) if kind in (*CALLS, *OUTPUTS) else ""
        self._has_items = True
        if from_model(item):
            if not self._replying():
                self._begin_turn(at)
            if call:
                self._owed[call] = kind
        elif self._size > 2 * LARGEST_CONVERSATION or (call and self._owed.pop(call, None) is None):
            return
        else:
            self._asked_at = at
        self._conversation.messages.append(item)
        self._size += len(str(item))

    def _replying(self) -> bool:
        """The last item belongs to a reply that has not ended."""
        messages, turns = self._conversation.messages, self._conversation.turns
        return bool(turns) and from_model(messages[-1]) and self._early is None

    def _begin_turn(self, at: float) -> None:
        early, self._early = self._early, None
        if self._size > LARGEST_CONVERSATION:
            self.skipped["cut_conversations"] += 1
            self._end_conversation()
        messages = self._conversation.messages
        messages += [{"type": f"{kind}_output", "call_id": call, "output": LOST} for call, kind in self._owed.items()]
        if not messages or from_model(messages[-1]):
            messages.append(_message("user", LOST))
        turn = early or self._new_turn(at)
        turn.upto = len(messages)
        self._conversation.turns.append(turn)
        self._owed, self._asked_at = {}, 0.0

    def _new_turn(self, at: float) -> Turn:
        return Turn(upto=0, at=min(at, self._asked_at or at), model=self._model, copied=self._inherited)

    def _awaiting_usage(self) -> Turn | None:
        turns = self._conversation.turns
        return turns[-1] if turns and turns[-1].usage is None and not turns[-1].copied else None

    def _add_record(self, record: Json, at: float) -> None:
        billed, reply_id = recorded_usage("responses", record["usage"]), _text(record.get("response_id"))
        totals = recorded_usage("responses", record.get("thread_token_usage")).usage
        model, thread = _text(record.get("model")), _text(record.get("thread_id"))
        if not billed.usage or (reply_id and (reply_id, billed.usage) in self._recorded):
            return
        self._recorded.add((reply_id, billed.usage))
        turn, self._unrecorded = self._unrecorded, None
        if not (turn and turn.usage == billed.usage and not self._awaiting_usage()):
            turn = self._uncounted = self._bill(billed, totals, at)
        turn.id, turn.model = reply_id, model or turn.model
        turn.copied |= bool(self._parent) and thread not in ("", self._thread)

    def _add_count(self, info: Json, at: float) -> None:
        billed, totals = recorded_usage("responses", info["last_token_usage"]), info.get("total_token_usage")
        summed, awaiting = recorded_usage("responses", totals).usage, self._awaiting_usage()
        # The last count is given again whenever the rate limits change.
        if not billed.usage or ((totals or info) == self._totals and (totals or not awaiting)):
            return
        is_first, self._totals = self._running is None, totals or info
        turn, self._uncounted = self._uncounted, None
        if not (turn and turn.usage == billed.usage):
            if is_first and not awaiting and self._opens_with_inherited(billed.usage, summed):
                self._running = _tokens(summed)
                return
            turn = self._unrecorded = self._bill(billed, summed, at)
        if not turn.digest:
            self._totals_of[id(turn)] = ascii(self._totals)

    def _opens_with_inherited(self, last: Usage, totals: Usage | None) -> bool:
        """A fork is given its parent's last count, even when it is given none of the replies."""
        has_a_past = _tokens(totals) > _tokens(last)
        return has_a_past or not self._has_items if self._parent else has_a_past and not self._has_items

    def _bill(self, billed: Billed, totals: Usage | None, at: float) -> Turn:
        if not (turn := self._awaiting_usage()):
            self._place_early_usage()
            turn = self._early = self._new_turn(at)
        turn.billed = replace(billed, tariff={"service_tier": self._tier, **billed.tariff})
        # Codex's totals may start from a parent's, or again from nothing. Growth past this request is one that we lack.
        before, used = self._running, _tokens(billed.usage)
        self._running = _tokens(totals) or (before or 0) + used
        self._own_tokens += used if before is None else max(used, self._running - before)
        return turn

    def _place_early_usage(self) -> None:
        """Some requests, such as a compaction, are paid for and leave no reply in the rollout."""
        if self._early:
            self._add_item(_message("assistant", LOST), self._early.at)
