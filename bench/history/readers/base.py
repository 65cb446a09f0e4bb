"""What the two transcript readers share."""

import hashlib
from abc import ABC, abstractmethod
from collections import Counter
from datetime import UTC, datetime
from pathlib import PureWindowsPath
from typing import Any

from bench.history.conversation import Conversation, OwnTotal
from bench.simulator.replies import Json

LARGEST_CONVERSATION = 6 << 20
"""Characters. No context window holds more, so a transcript that runs past it is cut as if by a compaction."""
LOST = "[not recorded]"
"""Stands where the provider needs a message and the transcript has none."""
PIXEL = "R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw=="


class Unknown(Exception):
    """A record of a type that this reader has never heard of."""


class Transcript(ABC):
    """Is fed one file's records in order, and holds only the conversations that are still open."""

    def __init__(self, name: str, skipped: Counter[str]) -> None:
        self.name = name
        self.skipped = skipped
        self.own_totals: list[OwnTotal] = []
        """Complete once the file has ended."""
        self._finished: list[Conversation] = []

    @abstractmethod
    def add(self, record: Json) -> None: ...

    @abstractmethod
    def finish(self) -> None:
        """The file has ended."""

    def emit(self, conversation: Conversation) -> None:
        if conversation.turns:
            self._finished.append(conversation)

    def take_finished(self) -> list[Conversation]:
        finished, self._finished = self._finished, []
        return finished


def seconds(timestamp: str) -> float:
    moment = datetime.fromisoformat(timestamp)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def folder_name(path: str) -> str:
    return PureWindowsPath(path).name


def digest(prefix: str, *parts: object) -> str:
    """Stored with imported requests, so that what goes into it may never change."""
    return f"{prefix}_{hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]}"


def without_media(value: Any) -> Any:
    """Pictures are most of a transcript's bytes, and are not billed by their bytes."""
    if isinstance(value, list):
        return [without_media(each) for each in value]
    if not isinstance(value, dict):
        return value
    if value.get("type") == "base64":
        return value | {"media_type": "image/gif", "data": PIXEL}
    if value.get("type") == "input_image":
        return value | {"image_url": f"data:image/gif;base64,{PIXEL}"}
    return value | {key: without_media(value[key]) for key in ("content", "output", "source") if key in value}
