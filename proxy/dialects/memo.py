"""Remembers what was read from bytes that recur, so that a request's work grows only with what is new in it."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

from xxhash import xxh3_64_intdigest

Value = TypeVar("Value")
Source = TypeVar("Source")
More = ParamSpec("More")
_ENTRY_OVERHEAD = 1500
_RESULTS_PER_SOURCE = 8


class Memo:
    def __init__(self, max_bytes: int = 16 << 20) -> None:
        self._room, self._largest = max_bytes, max_bytes // 4
        self._entries: OrderedDict[tuple[object, int, int], tuple[Any, int, bytes]] = OrderedDict()
        self._lock = threading.Lock()

    def read(self, reader: Callable[[bytes], Value], raw: bytes | memoryview) -> Value:
        if (size := 2 * len(raw) + _ENTRY_OVERHEAD) > self._largest:
            return reader(bytes(raw))
        # A checksum can be forged, so the bytes are compared too. Both together take less than SHA-256.
        key = (reader, len(raw), xxh3_64_intdigest(raw))
        with self._lock:
            if (entry := self._entries.get(key)) and entry[2].startswith(raw):
                self._entries.move_to_end(key)
                known: Value = entry[0]
                return known
        value = reader(kept := bytes(raw))
        with self._lock:
            if key not in self._entries:
                self._entries[key] = (value, size, kept)
                self._room -= size
            while self._room < 0:
                self._room += self._entries.popitem(last=False)[1][1]
        return value


def kept_with(derive: Callable[Concatenate[Source, More], Value]) -> Callable[Concatenate[Source, More], Value]:
    """Remembers a result for as long as its first argument lives, so the memo's limit holds for it too."""
    known: WeakKeyDictionary[Source, dict[object, Value]] = WeakKeyDictionary()

    @wraps(derive)
    def remembered(source: Source, /, *more: More.args, **named: More.kwargs) -> Value:
        results, key = known.get(source) or {}, (*more, *named.items())
        if key not in results:
            # A new dict, because other threads may be reading the old one.
            earlier = results if len(results) < _RESULTS_PER_SOURCE else {}
            results = known[source] = earlier | {key: derive(source, *more, **named)}
        return results[key]

    return remembered
