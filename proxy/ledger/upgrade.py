"""Reads the records of every release. Only their own conversation can open them, so no migration can rewrite them."""

from typing import Any

from msgspec import Struct, field
from msgspec.msgpack import Decoder
from msgspec.structs import replace

from proxy.ledger.packing import unpack
from proxy.ledger.records import Record, SessionNote, ThreadSettings


class _OldSettings(Struct):
    expand: bool = False
    removed: list[str] = []
    spared: list[str] = []
    split: bool = False


class _OldFields(Struct):
    """In 0.1.0 each lever had fields of its own."""

    head: _OldSettings = field(default_factory=_OldSettings)
    lengthened: str = ""


_RECORD, _NOTE, _OLD = Decoder(Record), Decoder(SessionNote), Decoder(_OldFields)


def read_record(stored: bytes) -> Record:
    raw = unpack(stored)
    record, old = _RECORD.decode(raw), _OLD.decode(raw)
    decisions = _given(revision_marks=record.anchor is not None, lifetime=old.lengthened) | record.decisions
    return replace(record, settings=_settings(record.settings, old.head), decisions=decisions)


def read_note(stored: bytes) -> SessionNote:
    raw = unpack(stored)
    note = _NOTE.decode(raw)
    return replace(note, settings=_settings(note.settings, _OLD.decode(raw).head))


def _settings(settings: ThreadSettings, old: _OldSettings) -> ThreadSettings:
    filtered = old.removed and {"removed": old.removed, "spared": old.spared}
    decisions = _given(toolfilter=filtered, recovery_tool=old.expand, cachesplit=old.split)
    return replace(settings, decisions=decisions) if decisions else settings


def _given(**decisions: Any) -> dict[str, Any]:
    return {name: decision for name, decision in decisions.items() if decision}
