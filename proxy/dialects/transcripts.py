"""Reads a request's list of messages. A thread resends its last list with a little more, and only that is read."""

import hashlib
import threading
from array import array
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from operator import attrgetter

from cachetools import LRUCache
from xxhash import xxh3_128

from proxy.dialects.facts import MessageFacts, facts_of
from proxy.dialects.messages import Message
from proxy.dialects.resuming import ScannedStarts
from proxy.dialects.spans import Span, Unparsable, items

MAX_MESSAGES = 100_000
# The moving cache mark changes the last message or two, and a side request adds one that is not kept.
_CHECKPOINTS = 5
_TRANSCRIPT_BYTES = 2000
Reader = Callable[[bytes], Message]


@dataclass(frozen=True)
class Transcript:
    """What is remembered of a JSON array of messages."""

    items: list[MessageFacts]
    starts: "array[int]"
    ends: "array[int]"
    links: list[bytes]
    """The running hash before each item, and after the last. An item without a place in history leaves it as it is."""
    checkpoints: dict[int, int]
    """For the last few counts of items, a checksum of the bytes up to there."""
    size: int

    def shared_with(self, raw: memoryview) -> tuple[int, xxh3_128]:
        """How many of the items are known to start another array byte for byte, and the checksum of those bytes."""
        running, read = xxh3_128(), 0
        shared = 0, running.copy()
        for count, checksum in self.checkpoints.items():
            running.update(raw[read : (read := self.ends[count - 1])])
            if running.intdigest() != checksum:
                break
            shared = count, running.copy()
        return shared


class Transcripts:
    """Keeps the newest transcript under each key. A missing one only costs time."""

    def __init__(self, max_bytes: int = 64 << 20) -> None:
        self._newest: LRUCache[Hashable, Transcript] = LRUCache(max_bytes * 7 // 8, lambda kept: kept.size)
        # For a thread whose history has changed, or whose key it shares with another.
        self._by_digest: LRUCache[Hashable, MessageFacts] = LRUCache(max_bytes // 8, lambda facts: facts.size)
        self._lock = threading.Lock()
        self.starts = ScannedStarts()

    def read(
        self, key: Hashable, raw: memoryview, reader: Reader, seed: bytes
    ) -> tuple[Transcript, dict[int, Message]]:
        """`raw` is known to be a valid array. Also returns the items that had to be parsed, by position."""
        with self._lock:
            known = self._newest.get((key, seed)) or Transcript([], array("Q"), array("Q"), [seed], {}, 0)
        shared, running = known.shared_with(raw)
        found, starts, ends = known.items[:shared], known.starts[:shared], known.ends[:shared]
        links, read = known.links[: shared + 1], ends[-1] if shared else 0
        spans = _spans_after(raw, read) if shared else items(bytes(raw))
        if (count := shared + len(spans)) > MAX_MESSAGES:
            raise Unparsable(f"more than {MAX_MESSAGES} messages")
        checkpoints = {at: each for at, each in known.checkpoints.items() if count - _CHECKPOINTS < at <= shared}
        parsed: dict[int, Message] = {}
        for start, end in spans:
            facts, message = self._facts(raw[start:end], reader)
            if message:
                parsed[len(found)] = message
            found.append(facts)
            starts.append(start)
            ends.append(end)
            links.append(hashlib.sha256(links[-1] + facts.digest).digest() if facts.in_history else links[-1])
            if len(found) > count - _CHECKPOINTS:
                running.update(raw[read : (read := end)])
                checkpoints[len(found)] = running.intdigest()
        size = _TRANSCRIPT_BYTES + sum(map(attrgetter("size"), found))
        transcript = Transcript(found, starts, ends, links, checkpoints, size)
        if size <= self._newest.maxsize:
            with self._lock:
                self._newest[key, seed] = transcript
        return transcript, parsed

    def _facts(self, raw: memoryview, reader: Reader) -> tuple[MessageFacts, Message | None]:
        key = reader, hashlib.sha256(raw).digest()
        with self._lock:
            if facts := self._by_digest.get(key):
                return facts, None
        facts = facts_of(message := reader(bytes(raw)), len(raw))
        if facts.size <= self._by_digest.maxsize:
            with self._lock:
                self._by_digest[key] = facts
        return facts, message


def _spans_after(raw: memoryview, offset: int) -> list[Span]:
    """Those of the items that follow the one that ends at `offset`. A `0` stands in for that one."""
    return [(start + offset - 2, end + offset - 2) for start, end in items(b"[0" + raw[offset:])[1:]]
