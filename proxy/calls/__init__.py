"""A tool call, and what it says about its output."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from functools import cached_property, lru_cache
from typing import Any

from proxy.calls.script import Script, parse_script

# Names are compared in lower case and without underscores or hyphens.
_INSTRUCTING = {
    *("skill", "useskill", "loadskill", "activateskill", "invokeskill", "slashcommand"),
    *("agent", "task", "taskoutput", "agentoutputtool", "sendmessage", "subagent", "spawnagent", "waitagent"),
    *("closeagent", "exitplanmode", "askuserquestion", "question", "requestuserinput"),
}
# The editors belong here because they answer with the lines around the edit.
_NUMBERING = {
    *("read", "view", "edit", "multiedit", "write", "strreplaceeditor", "strreplacebasededittool", "fileeditor"),
    *("open", "goto", "scrollup", "scrolldown", "insert", "create"),
}
_READING = re.compile(
    r"(?:^|_)(?:read|view|cat|notebookread|readmcpresourcetool|read_?(?:mcp_?)?resource"
    r"|(?:read|view|get|open|show|cat|fetch)_?(?:text_?|multiple_?|many_?)?files?(?:_?(?:contents?|text|lines))?"
    r"(?:_by_path)?)$"
)
_PATH_KEYS = ("file_path", "filePath", "path", "absolute_path", "target_file", "notebook_path", "relative_path")
_SUBJECT_KEYS = ("pattern", "query", "url", "skill", "description")
_RANGE_KEYS = ("offset", "limit", "view_range")
_LONGEST_LABEL = 100
_LONGEST_JAVASCRIPT = 100_000
_LONGEST_REMEMBERED = 2000

_JS_STRING = r""""(?>[^"\\]++|\\.)*+"?|'(?>[^'\\]++|\\.)*+'?|`(?>[^`\\]++|\\.)*+`?"""
_JS_STRINGS = re.compile(_JS_STRING, re.DOTALL)
_JS_COMMAND = re.compile(rf"""\b(?:cmd|command)["']?\s*+:\s*+({_JS_STRING})""", re.DOTALL)
_JS_TOOL = re.compile(r"\btools\.(\w++)")
_JS_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_JS_SHELLS = {"exec_command", "shell_command", "shell"}
_CHANGE_OF_DIRECTORY = re.compile(r"""^cd (?:"[^"]*"|\S+) ?(?:&&|;|\n)\s*""")

_remembered_script = lru_cache(maxsize=2048)(parse_script)


class Source(Enum):
    FILE_READ = "file_read"
    INSTRUCTIONS = "instructions"
    """A skill's text, a sub-agent's report or the user's answer."""
    OTHER = "other"


@dataclass(frozen=True)
class Call:
    id: str
    name: str
    input: Mapping[str, Any]
    """The decoded arguments. A free-form tool's text is under `input`."""

    @cached_property
    def command(self) -> str:
        """The shell command, if the call runs one. Several are joined by line breaks."""
        if self._tool in _NUMBERING:
            return ""
        if self._javascript:
            return _commands_in(self._javascript)
        action = self.input.get("action")
        arguments = action if isinstance(action, Mapping) else self.input
        match arguments.get("command") or arguments.get("cmd"):
            case str(command) | [_, "-c" | "-lc" | "-Command", str(command)]:
                return command
            case list(words):
                return shlex.join(map(str, words))
        commands = arguments.get("commands")
        return "\n".join(map(str, commands)) if isinstance(commands, list) else ""

    @cached_property
    def path(self) -> str:
        """The one file or directory that the call names, if there is just one."""
        if self.command:
            paths = {read.path for read in self._script.reads}
            return paths.pop() if len(paths) == 1 else ""
        return self._first_string(_PATH_KEYS)

    @cached_property
    def label(self) -> str:
        """One short line by which the model knows this call."""
        if self.command:
            fits = len(self.name) + len(self.command) < _LONGEST_LABEL
            words = [self.command if fits else _CHANGE_OF_DIRECTORY.sub("", self.command[:1000])]
        else:
            path = self.path if len(self.path) <= 60 else "…" + self.path[-59:]
            ranges = [f"{key}={self.input[key]}" for key in _RANGE_KEYS if self.input.get(key)]
            words = [self._first_string(_SUBJECT_KEYS), path, *ranges]
            if not any(words):
                words = [str(value) for value in self.input.values() if isinstance(value, str | int | float)]
        label = " ".join(" ".join(word[:1000] for word in [self.name, *words[:8]]).split())
        return label if len(label) <= _LONGEST_LABEL else label[: _LONGEST_LABEL - 1] + "…"

    @cached_property
    def source(self) -> Source:
        names = [self.name, *_JS_TOOL.findall(self._javascript)]
        if any(_plain(name) in _INSTRUCTING for name in names):
            return Source.INSTRUCTIONS
        if self._tool in _NUMBERING or any(_READING.search(name[-100:].lower().replace("-", "_")) for name in names):
            paths = [self.path]
        else:
            paths = [read.path for read in self._script.reads]
        if any(path.endswith("SKILL.md") for path in paths):
            return Source.INSTRUCTIONS
        return Source.FILE_READ if paths else Source.OTHER

    @property
    def program(self) -> str:
        """What its command mainly runs, such as `go test`."""
        return self._script.program

    @property
    def numbers_lines(self) -> bool:
        """Whether a number that starts a line of its output comes from the tool, and not from the file."""
        reads = self._script.reads
        return self._tool in _NUMBERING or (bool(reads) and all(read.numbered for read in reads))

    @property
    def quotes_files(self) -> bool:
        """Whether its output is search hits or a diff: text that an edit may quote, and in which `error` is a word."""
        return self._tool in ("grep", "grepfiles", "searchdir", "searchfile") or self._script.quotes_files

    @property
    def picks_lines(self) -> bool:
        """Whether each line was asked for: by a search, a diff, a closing `grep` or `head`, or a dry run."""
        return self.quotes_files or self._script.picks_lines

    @cached_property
    def _tool(self) -> str:
        return _plain(self.name)

    @property
    def _javascript(self) -> str:
        return self._first_string(("input", "code"))[:_LONGEST_JAVASCRIPT] if self._tool == "exec" else ""

    @cached_property
    def _script(self) -> Script:
        # Each request brings all the thread's earlier calls again.
        return (_remembered_script if len(self.command) <= _LONGEST_REMEMBERED else parse_script)(self.command)

    def _first_string(self, keys: tuple[str, ...]) -> str:
        return next((value for key in keys if isinstance(value := self.input.get(key), str)), "")


def _plain(name: str) -> str:
    return name.rpartition(".")[2].lower().replace("_", "").replace("-", "")


def _commands_in(javascript: str) -> str:
    calls = sum(name in _JS_SHELLS for name in _JS_TOOL.findall(javascript))
    if not calls:
        return ""
    literals = _JS_COMMAND.findall(javascript)
    # A command that is passed in a variable is among the script's other strings.
    if len(literals) < calls:
        literals = _JS_STRINGS.findall(javascript)
    return "\n".join(_JS_ESCAPE.sub(_unescape, literal[1:-1]) for literal in literals)


def _unescape(escape: re.Match[str]) -> str:
    return {"n": "\n", "t": "\t"}.get(escape[1], escape[1])


UNKNOWN_CALL = Call("", "", {})
