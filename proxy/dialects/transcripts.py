"""Reads a request's list of messages. A thread resends its last list with a little more, and only that is read."""

import hashlib
import threading
from bisect import bisect_left
from collections.abc import Callable, Hashable
from dataclasses import dataclass

from cachetools import LRUCache

from proxy.dialects.memo import Memo
from proxy.dialects.messages import Message
from proxy.dialects.spans import Span, Unparsable, items

MAX_MESSAGES = 100_000
# The moving cache mark changes the last message or two.
_USUALLY_CHANGED = 3


@dataclass(frozen=True)
class ParsedMessages:
    raw: bytes
    """The JSON array."""
    items: list[Message]
    spans: list[Span]
    """Within `raw`."""
    links: list[bytes]
    """The running hash before each item, and after the last. An item without a place in history leaves it as it is."""

    def shared_with(self, raw: bytes) -> int:
        """How many of the items also start another array, byte for byte."""
        view = memoryview(self.raw)

        def differs(count: int) -> bool:
            return count > 0 and not raw.startswith(view[: self.spans[count - 1][1]])

        likely = max(0, len(self.items) - _USUALLY_CHANGED)
        low, high = (0, likely) if differs(likely) else (likely, len(self.items) + 1)
        return bisect_left(range(high), True, low, key=differs) - 1


class Transcripts:
    """Keeps the newest transcript under each key. A wrong or missing one only costs time."""

    def __init__(self, memo: Memo, max_bytes: int = 24 << 20) -> None:
        self._memo = memo
        # The messages that a transcript keeps alive are about as large as its bytes.
        self._newest: LRUCache[Hashable, ParsedMessages] = LRUCache(max_bytes, lambda kept: len(kept.raw) * 2 + 2000)
        self._lock = threading.Lock()

    def read(self, key: Hashable, raw: bytes, reader: Callable[[bytes], Message], seed: bytes) -> ParsedMessages:
        """`raw` is known to be a valid array."""
        with self._lock:
            known = self._newest.get((key, seed)) or ParsedMessages(b"", [], [], [seed])
        shared = known.shared_with(raw)
        found = ParsedMessages(raw, known.items[:shared], known.spans[:shared], known.links[: shared + 1])
        found.spans.extend(_spans_after(raw, found.spans[-1][1]) if shared else items(raw))
        if len(found.spans) > MAX_MESSAGES:
            raise Unparsable(f"more than {MAX_MESSAGES} messages")
        view = memoryview(raw)
        for start, end in found.spans[shared:]:
            message, link = self._memo.read(reader, view[start:end]), found.links[-1]
            found.items.append(message)
            found.links.append(hashlib.sha256(link + message.digest).digest() if message.in_history else link)
        with self._lock:
            if self._newest.getsizeof(found) <= self._newest.maxsize:
                self._newest[key, seed] = found
        return found


def _spans_after(raw: bytes, offset: int) -> list[Span]:
    """Those of the items that follow the one that ends at `offset`. A `0` stands in for that one."""
    return [(start + offset - 2, end + offset - 2) for start, end in items(b"[0" + raw[offset:])[1:]]
