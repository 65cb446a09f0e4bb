"""A corpus file: one conversation in wire form, as JSON. docs/replay.md gives the format."""

import hashlib
import json
import re
from typing import Annotated, Literal

import msgspec

from bench.history.conversation import Conversation, Turn
from bench.history.readers.usage import recorded_usage
from bench.simulator.replies import Json


class CorpusTurn(msgspec.Struct):
    upto: int
    at_ms: Annotated[float, msgspec.Meta(ge=0, le=1e11)]
    usage: Json | None = None


class CorpusFile(msgspec.Struct):
    dialect: Literal["anthropic", "openai", "responses"]
    model: str
    messages: list[Json]
    turns: list[CorpusTurn]
    agent: str = ""
    system: str | None = None
    tools: list[Json] | None = None
    source: Json | None = None


def read_corpus_file(name: str, text: str, modified: float) -> Conversation:
    """The file has no dates, so its last request is placed at the time when it was written."""
    file = msgspec.convert(json.loads(text), CorpusFile, strict=False)
    identity = hashlib.sha256(text.encode()).hexdigest()[:32]
    turns = [
        Turn(
            upto=turn.upto,
            at=modified + (turn.at_ms - file.turns[-1].at_ms) / 1000,
            model=file.model,
            id=f"corpus_{identity}_{turn.upto}",
            signs={hash((identity, turn.upto))},
            billed=recorded_usage(file.dialect, turn.usage),
        )
        for turn in file.turns
        if 0 < turn.upto < len(file.messages)
    ]
    return Conversation(
        name=name,
        dialect="chat" if file.dialect == "openai" else file.dialect,
        agent=file.agent.partition(" ")[0],
        session=f"{re.sub(r'[^A-Za-z0-9._-]', '_', name)[:100]}:{identity[:6]}",
        repository=str((file.source or {}).get("repo", "")).rpartition("/")[2],
        system=file.system or "",
        tools=file.tools or [],
        messages=file.messages,
        turns=turns,
    )
