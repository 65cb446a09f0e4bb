"""Finds a body's members without scanning again the start that its thread sent before."""

import threading
from collections.abc import Hashable
from typing import NamedTuple

from cachetools import LRUCache
from xxhash import xxh3_128_intdigest

from proxy.dialects.spans import Span, Unparsable, dumps, members

_THREADS, _LONGEST_NAMES = 4096, 300


class _Start(NamedTuple):
    """A body up to the end of one of the items in its member `name`."""

    length: int
    checksum: int
    name: str
    list_start: int
    before: dict[str, Span]


class ScannedStarts:
    def __init__(self) -> None:
        self._newest: LRUCache[Hashable, _Start] = LRUCache(_THREADS)
        self._lock = threading.Lock()

    def members(self, thread: Hashable, body: bytes) -> dict[str, Span]:
        with self._lock:
            known = self._newest.get(thread)
        if not known or xxh3_128_intdigest(memoryview(body)[: known.length]) != known.checksum:
            return members(body)
        stand_in = b"{%s:[{}" % dumps(known.name)
        shift = known.length - len(stand_in)
        rest = members(stand_in + memoryview(body)[known.length :])
        if not known.before.keys().isdisjoint(rest):
            raise Unparsable("duplicate key")
        found = known.before | {name: (start + shift, end + shift) for name, (start, end) in rest.items()}
        return found | {known.name: (known.list_start, found[known.name][1])}

    def remember(self, thread: Hashable, body: bytes, fields: dict[str, Span], name: str, length: int) -> None:
        list_start = fields[name][0]
        before = {each: span for each, span in fields.items() if span[0] < list_start}
        if sum(map(len, before)) > _LONGEST_NAMES:
            return
        start = _Start(length, xxh3_128_intdigest(memoryview(body)[:length]), name, list_start, before)
        with self._lock:
            self._newest[thread] = start
