"""Reads a shell command far enough to tell which programs it runs and which files it prints. Nothing is run."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import dropwhile
from typing import NamedTuple

_TOKEN = re.compile(
    r"""
    (?P<skip>\\\n|\#[^\n]*+|\d?>&[\d-]|2>>?[ \t]*+[^\s;|&)]*+)
    | <<-?[ \t]*+\\?["']?(?P<heredoc>\w++)["']?
    | (?P<end>&&|\|\||[;\n()`]|&(?!>))
    | (?P<pipe>\|&?)
    | (?P<redirect>[&1]?>>?)
    | (?P<word>(?:[^\s'"|&;<>()`\\]++|'[^']*+'?|"(?:[^"\\]++|\\.)*+"?|\\.)++)
    """,
    re.VERBOSE | re.DOTALL,
)
_QUOTED = re.compile(r"""'([^']*+)'?|"((?:[^"\\]++|\\.)*+)"?""", re.DOTALL)
_ASSIGNMENT = re.compile(r"\w+=")
_SUBCOMMAND = re.compile(r"[a-z][a-z-]{1,15}")
_MOST_TOKENS = 2000
_LONGEST_WORD = 20_000
_DEEPEST = 3

_PREFIXES = {"do", "then", "else", "if", "while", "{", "!"}
_PREPARING = {"", "cd", "echo", "export", "set", "source", ".", "mkdir", "pwd"}
# These run another command, which is found among their arguments.
_RUNNERS = {
    *("sudo", "env", "time", "timeout", "nice", "nohup", "command", "exec", "xargs", "find", "stdbuf", "busybox"),
    *("docker", "podman", "kubectl", "ssh", "wsl", "rtk", "cmd"),
}
_SHELLS = {"sh", "bash", "zsh", "dash", "fish", "pwsh", "powershell"}
_PRINTERS = {"cat", "nl", "head", "tail", "less", "more", "bat", "batcat", "tac", "pr", "get-content", "gc", "type"}
_SCRIPTED = {"sed", "gsed", "awk", "gawk", "perl"}
_SEARCHERS = {"grep", "egrep", "rg", "ag", "ack", "select-string"}
_INTERPRETERS = {"python", "python3", "node", "ruby"}
_SLICERS = _PRINTERS | _SCRIPTED | {"cut", "tr", "tee", "expand", "fold", "select-object", "select", "out-string"}
_KNOWN = _SHELLS | _PRINTERS | _SCRIPTED | _SEARCHERS | _INTERPRETERS | {"git"}
_OPTIONS_WITH_VALUE = {"-w", "-F", "-v", "-C", "-A", "-B", "-m"}
_EVERY_LINE = {"", "^", ".", ".*", "$"}
_OPENS_A_FILE = re.compile(r"open\(|read_text\(|readFileSync\(|File\.read")
_PRINTS = re.compile(r"\b(?:print|puts|console\.log|stdout\.write)\b")


class Read(NamedTuple):
    path: str
    """Empty where the command does not spell it out."""
    numbered: bool


@dataclass
class _Stage:
    words: list[str] = field(default_factory=list)
    redirected: bool = False
    heredoc: str | None = None

    @property
    def program(self) -> str:
        return _program(self.words[0]) if self.words else ""

    def has_flag(self, letter: str) -> bool:
        return any(word[:1] == "-" and word[1:].isalpha() and letter in word for word in self.words[1:])

    @property
    def operands(self) -> list[str]:
        pairs = zip(self.words, self.words[1:], strict=False)
        return [word for before, word in pairs if not word.startswith("-") and before not in _OPTIONS_WITH_VALUE]


class Script(NamedTuple):
    program: str
    """The first that does real work, with its subcommand: `go test`."""
    reads: tuple[Read, ...]
    quotes_files: bool
    """It searches or compares files, so that what it prints is their text and not a report."""


def parse_script(command: str) -> Script:
    pipelines = list(_pipelines(command, _DEEPEST))
    working = (pipeline[0] for pipeline in pipelines if pipeline[0].program not in _PREPARING)
    return Script(
        next(map(_with_subcommand, working), ""),
        tuple(read for pipeline in pipelines for read in _reads(pipeline)),
        any(_quotes_files(pipeline[0]) for pipeline in pipelines),
    )


def _program(word: str) -> str:
    return word.replace("\\", "/").rpartition("/")[2].lower().removesuffix(".exe")


def _with_subcommand(stage: _Stage) -> str:
    return " ".join([stage.program[:40], *(word for word in stage.operands[:1] if _SUBCOMMAND.fullmatch(word))])


def _unquote(quoted: re.Match[str]) -> str:
    return quoted[1] if quoted[1] is not None else quoted[2].replace('\\"', '"')


def _split(command: str) -> list[list[_Stage]]:
    pipelines, at, naming_target = [[_Stage()]], 0, False
    awaited: list[tuple[_Stage, str]] = []
    for _ in range(_MOST_TOKENS):
        if not (token := _TOKEN.search(command, at)):
            break
        at, stage = token.end(), pipelines[-1][-1]
        if token["word"] and not naming_target:
            stage.words.append(_QUOTED.sub(_unquote, token["word"][:_LONGEST_WORD]))
        elif token["redirect"]:
            stage.redirected = True
        elif token["heredoc"]:
            awaited.append((stage, token["heredoc"]))
        elif token["pipe"]:
            pipelines[-1].append(_Stage())
        elif token["end"] and stage.words:
            pipelines.append([_Stage()])
        naming_target = bool(token["redirect"])
        while token["end"] == "\n" and awaited:
            fed, delimiter = awaited.pop(0)
            end = re.compile(rf"^\t*+{delimiter}\r?$|\Z", re.MULTILINE).search(command, at)
            fed.heredoc, at = (command[at : end.start()], end.end()) if end else ("", at)
    return pipelines


def _pipelines(command: str, depth: int) -> Iterator[list[_Stage]]:
    """With prefixes such as `sudo` taken off, and the scripts of inner shells laid out."""
    for pipeline in _split(command):
        for index, stage in enumerate(pipeline):
            while stage.words and (stage.words[0] in _PREFIXES or _ASSIGNMENT.match(stage.words[0])):
                del stage.words[0]
            runner = stage.program if stage.program in _RUNNERS else ""
            if runner and (inner := [at for at, word in enumerate(stage.words) if word.lower() in _KNOWN]):
                stage.words = stage.words[inner[0] :]
                if runner == "xargs":
                    yield [_Stage([*stage.words, "{}"], stage.redirected), *pipeline[index + 1 :]]
            elif runner == "env":
                stage.words = list(dropwhile(_ASSIGNMENT.match, stage.words[1:]))
            elif runner == "rtk" and stage.words[1:2] == ["read"]:
                stage.words[:2] = ["cat"]
            if depth and (stage.program in _SHELLS or stage.program == "ssh") and not pipeline[-1].redirected:
                yield from _pipelines(stage.heredoc or stage.words[-1], depth - 1)
        yield pipeline


def _reads(pipeline: list[_Stage]) -> list[Read]:
    if pipeline[-1].redirected or not all(stage.program in _SLICERS or _lists_all(stage) for stage in pipeline[1:]):
        return []
    numbered = any(map(_numbers_lines, pipeline))
    return [Read(path, numbered) for path in _files_printed(pipeline[0])]


def _files_printed(stage: _Stage) -> list[str]:
    program, operands = stage.program, stage.operands
    if program in _PRINTERS:
        return [operand for operand in operands if not operand.lstrip("+").isdigit()]
    if program in _SCRIPTED:
        in_place = stage.has_flag("i") or any(word.startswith(("-i", "--in-place")) for word in stage.words)
        return [] if in_place else operands[1:]
    if _lists_all(stage):
        return operands[1:]
    if program == "git" and operands[:1] == ["show"]:
        return [operand.partition(":")[2] for operand in operands if ":" in operand]
    if program == "git" and operands[:1] in (["cat-file"], ["blame"]):
        return [operands[-1].rpartition(":")[2]]
    if program in _INTERPRETERS:
        code = stage.heredoc or " ".join(operands)
        return [""] if _OPENS_A_FILE.search(code) and _PRINTS.search(code) else []
    return []


def _lists_all(stage: _Stage) -> bool:
    return stage.program in _SEARCHERS and not _EVERY_LINE.isdisjoint(stage.operands[:1])


def _numbers_lines(stage: _Stage) -> bool:
    return stage.program == "nl" or ((stage.program == "cat" or _lists_all(stage)) and stage.has_flag("n"))


def _quotes_files(stage: _Stage) -> bool:
    if stage.program == "git":
        return stage.operands[:1] in (["diff"], ["show"], ["grep"], ["log"])
    return stage.program in _SEARCHERS or stage.program == "diff"
