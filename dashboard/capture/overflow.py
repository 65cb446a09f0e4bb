"""Files that hold the figures of requests while the database cannot take them."""

import json
import logging
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from dashboard.capture.rows import trimmed
from dashboard.redaction import short
from proxy.outcome import Outcome

log = logging.getLogger(__name__)


class Overflow:
    """Workers may share one folder: each file is taken by exactly one of them."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def put(self, outcomes: Sequence[Outcome]) -> Path | None:
        """The file that now holds them, or None if the disk refuses it."""
        path = self._folder / f"{time.time_ns()}-{uuid.uuid4().hex}.json"
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            return _write(path, [_redacted(msgspec.to_builtins(figures(each))) for each in outcomes])
        except OSError as error:
            log.warning("Requests could not be set aside on disk: %s", error)
            return None

    def take(self) -> list[Outcome]:
        """Removes the oldest file, and returns what it held. Empty when there is none."""
        for path in sorted(self._folder.glob("*.json")):
            try:
                taken = path.rename(path.with_suffix(".taken"))
                outcomes = msgspec.convert(json.loads(taken.read_text()), list[Outcome])
                taken.unlink()
            except FileNotFoundError:
                continue
            except (OSError, ValueError, msgspec.ValidationError) as error:
                log.warning("The requests set aside as %s cannot be read: %s", path.stem, type(error).__name__)
            else:
                return outcomes
        return []

    def remove(self, tenant_id: str) -> None:
        """Takes a tenant's requests out of every file. After an OSError the other tenants' are still there."""
        for path in self._folder.glob("*.json"):
            # Another worker has taken it, or it is damaged and will never be written.
            with suppress(FileNotFoundError, ValueError):
                held = json.loads(path.read_text())
                kept = [each for each in held if each["tenant_id"] != tenant_id]
                if len(kept) == len(held):
                    continue
                taken = path.rename(path.with_suffix(".taken"))
                try:
                    if kept:
                        _write(path, kept)
                except OSError:
                    taken.rename(path)
                    raise
                taken.unlink()


def _write(path: Path, requests: list[Any]) -> Path:
    draft = path.with_suffix(".part")
    try:
        draft.write_text(json.dumps(requests))
        return draft.rename(path)
    finally:
        draft.unlink(missing_ok=True)


def figures(outcome: Outcome) -> Outcome:
    """The outcome with all of its money, and none of the user's text."""
    runs = tuple(msgspec.structs.replace(run, details={}, saved_by_detail={}) for run in outcome.components)
    potential = outcome.potential and replace(outcome.potential, components=())
    return replace(trimmed(outcome, 0, text=False), components=runs, potential=potential, inventory=None)


def _redacted(value: Any) -> Any:
    if isinstance(value, dict):
        return {short(key): _redacted(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_redacted(each) for each in value]
    return short(value) if isinstance(value, str) else value
