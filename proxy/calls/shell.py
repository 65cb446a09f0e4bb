"""Takes a shell command apart into the programs that it runs. Nothing is run."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import dropwhile

from proxy.calls.programs import KNOWN, OPTIONS_WITH_VALUE, PRINTERS, RUNNERS, SHELLS

_TOKEN = re.compile(
    r"""
    (?P<skip>\\\n|\#[^\n]*+|\d?>&[\d-]|2>>?[ \t]*+[^\s;|&)]*+|>[ \t]*+/dev/std(?:out|err))
    | <<-?[ \t]*+\\?["']?(?P<heredoc>\w++)["']?
    | (?P<end>&&|\|\||[;\n()`]|&(?!>))
    | (?P<pipe>\|&?)
    | (?P<redirect>[&1]?>>?)
    | (?P<input>(?<!<)<(?![<(]))
    | (?P<word>(?>[^\s'"|&;<>()`\\]++|'[^']*+'?|"(?>[^"\\]++|\\.)*+"?|\\.)++)
    """,
    re.VERBOSE | re.DOTALL,
)
_QUOTED = re.compile(r"""'([^']*+)'?|"((?>[^"\\]++|\\.)*+)"?""", re.DOTALL)
_ASSIGNMENT = re.compile(r"\w+=")
_POWERSHELL_ASSIGNMENT = re.compile(r"\$\w++=?|=")
_SCRIPT_FOLLOWS = re.compile(r"-[a-z]{0,3}c|-command|/{1,2}[ck]")
_NAMES_A_PROGRAM = re.compile(r"bin/|\.exe$|^python")
_MOST_TOKENS = 2000
_LONGEST_WORD = 20_000
_DEEPEST = 3

_PREFIXES = {"", "do", "then", "else", "elif", "if", "while", "until", "{", "!"}
# As in `poetry run`, `lxc exec`, `adb shell` and `mise x --`.
_RUNNING = {"run", "exec", "ssh", "shell", "--"}
_FOLLOW_A_NAME = PRINTERS | RUNNERS | SHELLS
_TAKE_A_SCRIPT = {
    "ssh",
    "su",
    "runuser",
    "eval",
    "watch",
    "flock",
    "parallel",
    "nix-shell",
    "wsl",
    "shell",
    "--command",
}


@dataclass
class Stage:
    """One program of a pipeline."""

    words: list[str] = field(default_factory=list)
    redirected: bool = False
    heredoc: str | None = None
    input: str = ""
    """The file after `<`."""
    runner: str = ""
    """The program that runs this one, such as `sudo`."""

    @property
    def program(self) -> str:
        return _program(self.words[0]) if self.words else ""

    def has_flag(self, letter: str) -> bool:
        return any(word[:1] == "-" and word[1:].isalpha() and letter in word for word in self.words[1:])

    @property
    def operands(self) -> list[str]:
        valued = OPTIONS_WITH_VALUE.get(self.program, ())
        pairs = zip(self.words, self.words[1:], strict=False)
        return [word for before, word in pairs if not word.startswith("-") and before not in valued]


def pipelines(command: str, depth: int = _DEEPEST) -> Iterator[list[Stage]]:
    """With prefixes such as `sudo` taken off, and the scripts of inner shells laid out."""
    for pipeline in _split(command):
        for stage in pipeline:
            _unwrap(stage)
            if depth and not pipeline[-1].redirected and (script := _inner_script(stage)):
                yield from pipelines(script, depth - 1)
        yield pipeline


def _program(word: str) -> str:
    name = word.replace("\\", "/").rpartition("/")[2].lower().removesuffix(".exe")
    return "python" if name.startswith("python") else name


def _unquote(quoted: re.Match[str]) -> str:
    return quoted[1] if quoted[1] is not None else quoted[2].replace('\\"', '"')


def _split(command: str) -> list[list[Stage]]:
    found, at, before = [[Stage()]], 0, None
    awaited: list[tuple[Stage, str]] = []
    for _ in range(_MOST_TOKENS):
        if not (token := _TOKEN.search(command, at)):
            break
        at, stage = token.end(), found[-1][-1]
        if token["word"] and before != "redirect":
            word = _QUOTED.sub(_unquote, token["word"][:_LONGEST_WORD])
            if before == "input":
                stage.input = word
            else:
                stage.words.append(word)
        elif token["redirect"]:
            stage.redirected = True
        elif token["heredoc"]:
            awaited.append((stage, token["heredoc"]))
        elif token["pipe"]:
            found[-1].append(Stage())
        elif token["end"] and (stage.words or stage.input):
            found.append([Stage()])
        before = token.lastgroup
        while token["end"] == "\n" and awaited:
            fed, delimiter = awaited.pop(0)
            end = re.compile(rf"^\t*+{delimiter}\r?$|\Z", re.MULTILINE).search(command, at)
            fed.heredoc, at = (command[at : end.start()], end.end()) if end else ("", at)
    return found


def _is_prefix(word: str) -> bool:
    return word in _PREFIXES or bool(_ASSIGNMENT.match(word) or _POWERSHELL_ASSIGNMENT.fullmatch(word))


def _unwrap(stage: Stage) -> None:
    words = stage.words = list(dropwhile(_is_prefix, stage.words))
    if words and words[0].startswith("$"):
        words[0] = words[0].rpartition("=")[2]
    if stage.program in KNOWN or (stage.program not in RUNNERS and _RUNNING.isdisjoint(words[1:6])):
        return
    stage.runner = stage.program
    names = [_program(word) if _NAMES_A_PROGRAM.search(word) else word.lower() for word in words]
    for at, name in enumerate(names[1:], 1):
        # A user, host or container may be called `git` or `node`.
        precedes_program = name not in PRINTERS and not _FOLLOW_A_NAME.isdisjoint(names[at + 1 : at + 2])
        is_a_name = precedes_program or words[at - 1] in ("-u", "--user", "-name")
        if name in KNOWN and not is_a_name:
            stage.words = [*words[at:], "{}"] if stage.runner == "xargs" else words[at:]
            return
    if stage.runner == "env":
        stage.words = list(dropwhile(_ASSIGNMENT.match, words[1:]))
    elif stage.runner == "rtk" and words[1:2] == ["read"]:
        words[:2] = ["cat"]


def _inner_script(stage: Stage) -> str:
    words = stage.words
    if stage.program in ("echo", "printf"):
        return "\n".join(part for word in words[1:] for part in word.split("$(")[1:])
    if stage.program not in SHELLS and (stage.program != stage.runner or _TAKE_A_SCRIPT.isdisjoint(words)):
        return ""
    if stage.heredoc:
        return stage.heredoc
    for at, word in enumerate(words[1:], 2):
        if stage.program in SHELLS and _SCRIPT_FOLLOWS.fullmatch(word.lower()):
            return " ".join(words[at:])
    if stage.program in ("powershell", "pwsh"):
        return " ".join(stage.operands)
    return next((word for word in reversed(words[1:]) if " " in word), "")
