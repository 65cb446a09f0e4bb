"""An opened record, as it is kept in memory."""

from dataclasses import dataclass

from proxy.ledger.records import Record


@dataclass(frozen=True, eq=False, slots=True)
class Entry:
    """A record, and through its parents the path that led to it."""

    secret: bytes
    record: Record
    parent: "Entry | None"
    sent_at: float
    size: int
    clock_setting: float | None = None
    """`Clock.setting` at `sent_at`, where this process sent it."""

    def path(self) -> list["Entry"]:
        entries: list[Entry] = []
        entry: Entry | None = self
        while entry:
            entries.append(entry)
            entry = entry.parent
        return entries[::-1]
