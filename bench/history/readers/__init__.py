"""Finds transcripts and corpus files, and streams the conversations in them."""

import gzip
import io
import json
import logging
import os
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import msgspec
import zstandard

from bench.history.conversation import Conversation
from bench.history.readers.base import Transcript, Unknown
from bench.history.readers.claude_code import ClaudeCodeTranscript
from bench.history.readers.codex import CodexRollout
from bench.history.readers.corpus import read_corpus_file
from proxy.errors import BadOption

log = logging.getLogger(__name__)

ENDINGS = (".jsonl", ".jsonl.gz", ".jsonl.zst", ".json.gz")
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


def usual_folders() -> list[Path]:
    claude = [os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude", "~/.config/claude"]
    codex = Path(os.environ.get("CODEX_HOME") or "~/.codex")
    folders = [*(Path(home, "projects") for home in claude), codex / "sessions", codex / "archived_sessions"]
    return [folder.expanduser() for folder in folders]


class History:
    """The conversations under some paths, or in the agents' usual folders. Whatever is left out is counted."""

    def __init__(self, paths: Iterable[Path] = ()) -> None:
        self.skipped: Counter[str] = Counter()
        self.first_broken_line = ""
        """Its place and what is wrong with it."""
        self.paths = list(paths)
        for path in self.paths:
            if not os.access(path, os.R_OK):
                raise BadOption(f"cannot read {path}: no such file or folder, or no permission")
        self.paths = self.paths or usual_folders()
        found = {file.resolve(): file.stat() for path in self.paths for file in self._files_under(path)}
        # Oldest first, so that a request belongs to the session that made it and not to one that copied it.
        self.files = {file: found[file] for file in sorted(found, key=lambda file: (found[file].st_mtime, file))}
        self.size = sum(stat.st_size for stat in found.values())
        self._seen: set[str] = set()

    def conversations(self, progress: Callable[[float], None] = lambda done: None) -> Iterator[Conversation]:
        """`progress` is told how many of the `size` bytes have been dealt with."""
        done = 0
        for path, stat in self.files.items():
            found = False
            try:
                with path.open("rb") as file:
                    for conversation in self._read(path, file, stat.st_mtime):
                        found = True
                        if self._claim(conversation):
                            yield conversation
                        progress(done + min(file.tell(), stat.st_size))
                self.skipped["files_without_requests"] += not found
            except (OSError, EOFError, zlib.error, zstandard.ZstdError, *MALFORMED) as error:
                log.warning("Skipped %s: %s", path, error)
                self.skipped["unreadable_files"] += 1
            done += stat.st_size
            progress(done)

    def _files_under(self, path: Path) -> list[Path]:
        if not path.is_dir():
            return [path] if path.is_file() else []
        files = [file for file in path.rglob("*") if file.name.lower().endswith(ENDINGS) and os.path.isfile(file)]  # noqa: PTH113
        self.skipped["empty_folders"] += not files
        return files

    def _claim(self, conversation: Conversation) -> bool:
        """Marks the turns that were met before, and says whether any is left."""
        for turn in conversation.turns:
            if turn.id in self._seen and not turn.copied:
                turn.copied = True
                self.skipped["copied_requests"] += 1
            self._seen.add(turn.id)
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
        for number, line in self._lines(text):
            try:
                record = msgspec.convert(json.loads(line), dict[str, Any])
                transcript: Transcript = codex if "payload" in record else claude_code
                transcript.add(record)
            except Unknown:
                self.skipped["unknown_records"] += 1
            except MALFORMED as error:
                self.skipped["broken_lines"] += 1
                self.first_broken_line = self.first_broken_line or f"{path}, line {number}: {_cause(error)}"
            yield from claude_code.take_finished() + codex.take_finished()
        for transcript in (claude_code, codex):
            transcript.finish()
            yield from transcript.take_finished()

    def _lines(self, text: IO[str]) -> Iterator[tuple[int, str]]:
        for number, line in enumerate(iter(lambda: text.readline(LONGEST_RECORD), ""), 1):
            if len(line) == LONGEST_RECORD and not line.endswith("\n"):
                self.skipped["oversized_lines"] += 1
                while line and not line.endswith("\n"):
                    line = text.readline(1 << 20)
            elif not line.isspace():
                yield number, line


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
