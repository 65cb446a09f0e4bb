"""Finds transcripts and corpus files, and streams the conversations in them."""

import gzip
import io
import json
import logging
import os
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import msgspec
import zstandard

from bench.history.conversation import Conversation, OwnTotal
from bench.history.readers.base import Unknown
from bench.history.readers.claude_code import ClaudeCodeTranscript, nested_record
from bench.history.readers.codex import CodexRollout, forked_at
from bench.history.readers.corpus import read_corpus_file
from proxy.errors import BadOption

log = logging.getLogger(__name__)

ENDINGS = (".jsonl", ".jsonl.gz", ".jsonl.zst", ".jsonl.record", ".json.gz")
LONGEST_RECORD = 32 << 20
"""Characters. No provider takes a larger request."""
MALFORMED = (
    KeyError,
    IndexError,
    TypeError,
    AttributeError,
    ValueError,
    OverflowError,
    RecursionError,
    msgspec.MsgspecError,
)
UNREADABLE = (OSError, EOFError, zlib.error, zstandard.ZstdError, *MALFORMED)


def usual_folders() -> list[Path]:
    claude = [os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude", "~/.config/claude"]
    codex = Path(os.environ.get("CODEX_HOME") or "~/.codex")
    folders = [*(Path(home, "projects") for home in claude), codex / "sessions", codex / "archived_sessions"]
    return [folder.expanduser() for folder in folders]


class History:
    """The conversations under some paths, or in the agents' usual folders. Whatever is left out is counted."""

    def __init__(self, paths: Iterable[Path] = (), *, quiet: bool = False) -> None:
        self._log_level = logging.DEBUG if quiet else logging.WARNING
        self.skipped: Counter[str] = Counter()
        self.first_broken_line = ""
        """Its place and what is wrong with it."""
        self.paths = list(paths)
        for path in self.paths:
            if not os.access(path, os.R_OK):
                raise BadOption(f"cannot read {path}: no such file or folder, or no permission")
        self.paths = self.paths or usual_folders()
        found = {file.resolve(): file.stat() for path in self.paths for file in self._files_under(path)}
        # Oldest first and forks last, so that a request belongs to the session that made it, not to one that copied it.
        order = sorted(found, key=lambda file: (_forked_at(file), found[file].st_mtime, file))
        self.files = {file: found[file] for file in order}
        self.size = sum(stat.st_size for stat in found.values())
        self.own_totals: list[OwnTotal] = []
        self._signs: set[int] = set()
        self._nested: defaultdict[Path, set[int]] = defaultdict(set)
        """The lines that hold a record of a sub-agent inside one of its parent's."""

    def conversations(self, progress: Callable[[float], None] = lambda done: None) -> Iterator[Conversation]:
        """`progress` is told how many of the `size` bytes have been dealt with."""
        done = 0
        for path, stat in self.files.items():
            found = False
            with self._skipped_if_unreadable(path), path.open("rb") as file:
                for conversation in self._read(path, file, stat.st_mtime):
                    found = True
                    if self._claim(conversation):
                        yield conversation
                    progress(done + min(file.tell(), stat.st_size))
                self.skipped["files_without_requests"] += not found and path not in self._nested
            done += stat.st_size
            progress(done)
        # These come last because a sub-agent's own file, if it has one, holds more of each reply and its final usage.
        for path, numbers in self._nested.items():
            with self._skipped_if_unreadable(path), path.open("rb") as file:
                yield from filter(self._claim, self._subagents(path, file, numbers))

    @contextmanager
    def _skipped_if_unreadable(self, path: Path) -> Iterator[None]:
        try:
            yield
        except UNREADABLE as error:
            log.log(self._log_level, "Skipped %s: %s", path, error)
            self.skipped["unreadable_files"] += 1

    def _files_under(self, path: Path) -> list[Path]:
        if not path.is_dir():
            return [path] if path.is_file() else []
        files = [file for file in path.rglob("*") if file.name.lower().endswith(ENDINGS) and os.path.isfile(file)]  # noqa: PTH113
        self.skipped["empty_folders"] += not files
        return files

    def _claim(self, conversation: Conversation) -> bool:
        """Marks the turns that were met before, and says whether any is left."""
        for turn in conversation.turns:
            if not turn.copied and not self._signs.isdisjoint(turn.signs):
                turn.copied = True
                self.skipped["copied_requests"] += 1
            # A copy that has lost its usage must not pass for the original.
            if turn.usage or not turn.copied:
                self._signs |= turn.leaves or turn.signs
        return not all(turn.copied for turn in conversation.turns)

    def _read(self, path: Path, file: IO[bytes], modified: float) -> Iterator[Conversation]:
        name = path.name.lower()
        with _text(file, name) as text:
            if name.endswith((".json", ".json.gz")):
                yield read_corpus_file(path.name.partition(".json")[0], text.read(2 * LONGEST_RECORD), modified)
            else:
                yield from self._transcript(path, text)

    def _transcript(self, path: Path, text: IO[str]) -> Iterator[Conversation]:
        name = path.name.partition(".jsonl")[0]
        claude_code, codex = ClaudeCodeTranscript(name, self.skipped), CodexRollout(name, self.skipped)
        for number, line in _lines(text):
            if line is None:
                self.skipped["oversized_lines"] += 1
                continue
            try:
                record = _parsed(line)
                if nested_record(record):
                    self._nested[path].add(number)
                else:
                    (codex if "payload" in record else claude_code).add(record)
            except (Unknown, *MALFORMED) as error:
                self._skip(path, number, error)
            yield from claude_code.take_finished() + codex.take_finished()
        for transcript in (claude_code, codex):
            transcript.finish()
            self.own_totals += transcript.own_totals
            yield from transcript.take_finished()

    def _subagents(self, path: Path, file: IO[bytes], numbers: set[int]) -> Iterator[Conversation]:
        transcript = ClaudeCodeTranscript(path.name.partition(".jsonl")[0], self.skipped)
        with _text(file, path.name.lower()) as text:
            for number, line in _lines(text):
                if line and number in numbers:
                    try:
                        transcript.add(nested_record(_parsed(line)))
                    except MALFORMED as error:
                        self._skip(path, number, error)
                    yield from transcript.take_finished()
        transcript.finish()
        yield from transcript.take_finished()

    def _skip(self, path: Path, number: int, error: Exception) -> None:
        if isinstance(error, Unknown):
            self.skipped["unknown_records"] += 1
        else:
            self.skipped["broken_lines"] += 1
            self.first_broken_line = self.first_broken_line or f"{path}, line {number}: {_cause(error)}"


def _lines(text: IO[str]) -> Iterator[tuple[int, str | None]]:
    """None stands for a line that is too long."""
    for number, line in enumerate(iter(lambda: text.readline(LONGEST_RECORD), ""), 1):
        if len(line) == LONGEST_RECORD and not line.endswith("\n"):
            while line and not line.endswith("\n"):
                line = text.readline(1 << 20)
            yield number, None
        elif not line.isspace():
            yield number, line


def _parsed(line: str) -> dict[str, Any]:
    return msgspec.convert(json.loads(line), dict[str, Any])


def _forked_at(path: Path) -> str:
    # Whatever is wrong with the file is reported when it is read.
    with suppress(*UNREADABLE), path.open("rb") as file, _text(file, path.name.lower()) as text:
        return forked_at(_parsed(next((line for _, line in _lines(text) if line), "")))
    return ""


def _cause(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return "not one whole JSON record"
    return f"the field {error} is missing" if isinstance(error, KeyError) else ascii(str(error)[:200])[1:-1]


@contextmanager
def _text(file: IO[bytes], name: str) -> Iterator[IO[str]]:
    source: Any = file
    if name.endswith((".gz", ".zst")):
        source = gzip.open(file) if name.endswith(".gz") else io.BufferedReader(zstandard.open(source))  # noqa: SIM115
    with io.TextIOWrapper(source, encoding=json.detect_encoding(source.peek(4)[:4]), errors="replace") as text:
        yield text
