"""A tool call, and what it says about its output."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Any


class Source(Enum):
    FILE_READ = "file_read"
    INSTRUCTIONS = "instructions"
    """A skill's text or a sub-agent's report."""
    OTHER = "other"


@dataclass(frozen=True)
class Call:
    id: str
    name: str
    input: Mapping[str, Any]
    """The decoded arguments. A free-form tool's text is under `input`."""

    @cached_property
    def command(self) -> str:
        """The shell command, if the call runs one."""
        return str(self.input.get("command", ""))

    @cached_property
    def label(self) -> str:
        """One short line by which the model knows this call."""
        return " ".join(f"{self.name} {self.command or self.input.get('file_path', '')}".split())[:100]

    @cached_property
    def source(self) -> Source:
        if self.name in ("Skill", "Agent", "Task"):
            return Source.INSTRUCTIONS
        return Source.FILE_READ if self.name == "Read" else Source.OTHER


UNKNOWN_CALL = Call("", "", {})
