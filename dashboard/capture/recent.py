"""A local proxy's latest edits, in memory only, so that there is a diff to show although no text is stored."""

import threading
from collections import OrderedDict

from django.conf import settings

from dashboard.models import Request
from proxy.outcome import TextChange

_MOST_CHARACTERS = 8 << 20
_BESIDE_EACH_TEXT = 500

_Key = tuple[str, int, int, int]


def keeps_recent_edits() -> bool:
    """A hosted service holds no text without consent."""
    return not settings.HOSTED.upstreams


class RecentEdits:
    """The oldest give way. Texts are as the agent sent them, so whoever shows one redacts it."""

    def __init__(self, capacity: int = _MOST_CHARACTERS) -> None:
        self._room = capacity
        self._edits: OrderedDict[_Key, tuple[TextChange, ...]] = OrderedDict()
        self._lock = threading.Lock()

    def keep(self, row: Request, changes: tuple[TextChange, ...]) -> None:
        with self._lock:
            self._room += _size(self._edits.pop(_key(row), ())) - _size(changes)
            self._edits[_key(row)] = changes
            while self._room < 0:
                self._room += _size(self._edits.popitem(last=False)[1])

    def of(self, row: Request) -> tuple[TextChange, ...]:
        return self._edits.get(_key(row), ())

    def has_any(self, tenant_id: str, session_key: int) -> bool:
        with self._lock:
            return any(key[:2] == (tenant_id, session_key) for key in self._edits)


def _key(row: Request) -> _Key:
    # An id alone is given out again after a write that failed.
    return row.tenant_id, row.session_key, row.ts, row.id


def _size(changes: tuple[TextChange, ...]) -> int:
    return sum(len(each.before) + len(each.after) + _BESIDE_EACH_TEXT for each in changes)


recent_edits = RecentEdits()
