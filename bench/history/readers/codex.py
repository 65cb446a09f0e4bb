"""Codex's rollouts: a line for each input item, among events that give the model and the usage."""

import hashlib
from collections import Counter
from dataclasses import replace

import msgspec

from bench.history.conversation import Conversation, Turn, from_model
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
from bench.simulator.apis.responses import CALLS
from bench.simulator.clients.codex import OUTPUTS
from bench.simulator.replies import Json

NEVER_SENT = ("ghost_snapshot",)


def _message(role: str, text: str) -> Json:
    kind = "output_text" if role == "assistant" else "input_text"
    return {"type": "message", "role": role, "content": [{"type": kind, "text": text}]}


def _text(value: object) -> str:
    return msgspec.convert(value or "", str)


class CodexRollout(Transcript):
    def __init__(self, name: str, skipped: Counter[str]) -> None:
        super().__init__(name, skipped)
        self._conversation = Conversation(name=name, dialect="responses", agent="codex", session=name)
        self._described = False
        self._model = ""
        self._size = 0
        self._asked_at = 0.0
        self._owed: dict[str, str] = {}
        """The type of each call that has no output yet."""
        self._totals: object = None
        self._early: Turn | None = None
        """A request whose usage was recorded before any of its reply."""

    def add(self, record: Json) -> None:
        payload = record["payload"]
        match record["type"]:
            case "session_meta":
                self._describe(payload)
            case "turn_context":
                self._model = _text(payload.get("model")) or self._model
            case "response_item":
                self._add_item(without_media(payload), seconds(record["timestamp"]))
            case "event_msg":
                if payload["type"] == "token_count" and payload.get("info"):
                    self._add_usage(payload["info"], seconds(record["timestamp"]))
            case "compacted":
                history = payload.get("replacement_history") or [_message("user", _text(payload.get("message")))]
                kept = [without_media(item) for item in history if item.get("type") not in (*CALLS, *OUTPUTS)]
                self.finish()
                self._conversation.messages += kept
            case _:
                raise Unknown

    def finish(self) -> None:
        self._place_early_usage()
        conversation = self._conversation
        for turn, _, reply in conversation.exchanges():
            # A rollout has no reply ids, and a fork copies its parent's lines under new times.
            identity = ascii((turn.id, reply) if turn.id else (conversation.session, turn.at, reply))
            turn.id = "codex_" + hashlib.sha256(identity.encode()).hexdigest()[:32]
        self.emit(conversation)
        self._conversation, self._size, self._owed = replace(conversation, messages=[], turns=[]), 0, {}

    def _describe(self, meta: Json) -> None:
        if self._described:  # A fork also holds its parent's description, after its own.
            return
        source, conversation = meta.get("source"), self._conversation
        subagent = source.get("subagent") if isinstance(source, dict) else None
        parent = subagent.get("thread_spawn", {}).get("parent_thread_id") if isinstance(subagent, dict) else None
        conversation.session = _text(parent or meta.get("id")) or self.name
        conversation.subagent = _text(meta.get("id")) if parent else ""
        conversation.project = folder_name(_text(meta.get("cwd")))
        conversation.system = _text((meta.get("base_instructions") or {}).get("text") or meta.get("instructions"))
        self._described = True

    def _add_item(self, item: Json, at: float) -> None:
        kind = _text(item["type"])
        if kind in NEVER_SENT:
            return
        call = _text(item["call_id"]) if kind in (*CALLS, *OUTPUTS) else ""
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
            self.finish()
        messages = self._conversation.messages
        messages += [{"type": f"{kind}_output", "call_id": call, "output": LOST} for call, kind in self._owed.items()]
        if not messages or from_model(messages[-1]):
            messages.append(_message("user", LOST))
        turn = early or Turn(upto=0, at=min(at, self._asked_at or at), model=self._model)
        self._conversation.turns.append(replace(turn, upto=len(messages)))
        self._owed, self._asked_at = {}, 0.0

    def _add_usage(self, info: Json, at: float) -> None:
        billed, totals = recorded_usage("responses", info["last_token_usage"]), info.get("total_token_usage") or info
        # The last count is given again whenever the rate limits change.
        if totals == self._totals or not billed.usage:
            return
        self._totals, turns = totals, self._conversation.turns
        if turns and turns[-1].usage is None:
            turns[-1].billed, turns[-1].id = billed, ascii(totals)
        else:
            self._place_early_usage()
            asked_at = min(at, self._asked_at or at)
            self._early = Turn(upto=0, at=asked_at, model=self._model, id=ascii(totals), billed=billed)

    def _place_early_usage(self) -> None:
        """Some requests, such as a compaction, are paid for and leave no reply in the rollout."""
        if self._early:
            self._add_item(_message("assistant", LOST), self._early.at)
