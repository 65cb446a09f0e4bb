"""What a shell command asks for: files, chosen lines, or whatever a program has to say."""

import re
from typing import NamedTuple

from proxy.calls import programs
from proxy.calls.shell import Stage, pipelines

_SUBCOMMAND = re.compile(r"[a-z][a-z-]{1,15}")
_PREPARING = {"", "cd", "echo", "export", "set", "source", ".", "mkdir", "pwd"}
_EVERY_LINE = {"", "^", ".", ".*", "$"}
_OPENS_A_FILE = re.compile(r"open\(|read_text\(|readFileSync\(|Bun\.file\(|File\.read|file_get_contents\(|getsource\(")
_PRINTS = re.compile(r"\b(?:p?print|puts|echo|console\.log|stdout\.write)\b")
_RAW_FILE = re.compile(r"^file://|//raw\.githubusercontent\.com/|/-/raw/|^/?repos/[^/]++/[^/]++/contents/")
_ONLY_LISTS = re.compile(
    r"--?(?:dry-?run|just-print|simulate|no-?op|no-act|whatif|co|collect-?only|setup-plan|list(?:-?tests)?)(?:=.*)?",
    re.IGNORECASE,
)
# Each is known by all of its words. A single letter is a flag, which may be bundled with others.
_DRY_RUNS = [
    words.split()
    for words in (
        *(f"{program} n" for program in ("make", "gmake", "ninja", "rsync", "just", "rclone", "snakemake", "rename")),
        *(f"git {action} n" for action in ("clean", "add", "rm", "mv", "push", "prune")),
        *("cargo publish n", "cargo update n", "go build n", "go clean n", "apt s", "apt-get s"),
        *("terraform plan", "tofu plan", "terragrunt plan", "pulumi preview", "helm template"),
        *("ansible-playbook --check", "ansible-playbook C", "migrate --plan", "dnf --assumeno", "yum --assumeno"),
    )
]


class Read(NamedTuple):
    path: str
    """Empty where the command does not spell it out."""
    numbered: bool


class Script(NamedTuple):
    program: str
    """The first that does real work, with its subcommand: `go test`."""
    reads: tuple[Read, ...]
    quotes_files: bool
    """It searches or compares files, so that what it prints is their text and not a report."""
    picks_lines: bool
    """It pipes output into a program that chooses from it, or is a dry run."""


def parse_script(command: str) -> Script:
    found = list(pipelines(command))
    shown = [pipeline for pipeline in found if not pipeline[-1].redirected]
    working = (pipeline[0] for pipeline in found if pipeline[0].program not in _PREPARING)
    return Script(
        next(map(_with_subcommand, working), ""),
        tuple(read for pipeline in shown for read in _reads(pipeline)),
        any(map(_quotes_files, found)),
        any(map(_picks_lines, shown)),
    )


def _with_subcommand(stage: Stage) -> str:
    return " ".join([stage.program[:40], *(word for word in stage.operands[:1] if _SUBCOMMAND.fullmatch(word))])


def _reads(pipeline: list[Stage]) -> list[Read]:
    # As in `ls | xargs cat`, a program behind a runner does not print what is piped in.
    start = max((at for at, stage in enumerate(pipeline) if stage.runner and _files_printed(stage)), default=0)
    first, *rest = pipeline[start:]
    if not all(stage.program in programs.SLICERS or _lists_all(stage) or _formats_json(stage) for stage in rest):
        return []
    numbered = any(map(_numbers_lines, [first, *rest]))
    return [Read(path, numbered) for path in _files_printed(first)]


def _files_printed(stage: Stage) -> list[str]:
    program, operands = stage.program, stage.operands
    if stage.input and (program in programs.SLICERS or program in ("", "done") or _formats_json(stage)):
        return [stage.input]
    if program in programs.PRINTERS:
        return [operand for operand in operands if not operand.startswith("+")]
    if program in programs.SCRIPTED:
        in_place = stage.has_flag("i") or any(word.startswith(("-i", "--in-place")) for word in stage.words)
        scripts = stage.words.count("-e") or not any(word.startswith("--expression=") for word in stage.words)
        return [] if in_place else operands[scripts:]
    if _lists_all(stage) or _formats_json(stage):
        return operands[1:]
    if program in programs.INTERPRETERS:
        code = stage.heredoc or " ".join(operands)
        return [""] if _OPENS_A_FILE.search(code) and _PRINTS.search(code) else []
    if program == "git" and operands[:1] == ["show"]:
        return [operand.rpartition(":")[2] for operand in operands if ":" in operand]
    if program == "git" and operands[:1] in (["cat-file"], ["blame"], ["annotate"]):
        return [operands[-1].rpartition(":")[2]]
    if program in ("curl", "wget", "gh"):
        return list(filter(_RAW_FILE.search, operands))
    if program == "dd" and not any(operand.startswith("of=") for operand in operands):
        return [operand[3:] for operand in operands if operand.startswith("if=")]
    if program.endswith(("file]::readalltext", "file]::readalllines")):
        return [""]
    return operands[-1:] if _prints_stored_file(stage) else []


def _prints_stored_file(stage: Stage) -> bool:
    if stage.program in programs.COMPRESSORS:
        return stage.has_flag("c") or "--stdout" in stage.words
    if stage.program == "unzip":
        return stage.has_flag("p") or stage.has_flag("c")
    if stage.program in programs.ARCHIVERS:
        bundled = any(word.isalpha() and "O" in word for word in stage.words[1:2])
        return bundled or stage.has_flag("O") or "--to-stdout" in stage.words or "-so" in stage.words
    if stage.program in programs.STORES:
        return "cat" in stage.operands[:2] or "-cat" in stage.words
    if stage.program == "aws":
        return "cp" in stage.words and "-" in stage.words
    return [stage.program, *stage.operands[:2]] == ["jj", "file", "show"]


def _lists_all(stage: Stage) -> bool:
    return stage.program in programs.SEARCHERS and not _EVERY_LINE.isdisjoint(stage.operands[:1])


def _formats_json(stage: Stage) -> bool:
    return stage.program in programs.INTERPRETERS and stage.operands[:1] == ["json.tool"]


def _numbers_lines(stage: Stage) -> bool:
    return stage.program == "nl" or ((stage.program == "cat" or _lists_all(stage)) and stage.has_flag("n"))


def _quotes_files(pipeline: list[Stage]) -> bool:
    first = pipeline[0]
    if first.program == "git" and first.operands[:1] in (["diff"], ["show"], ["grep"], ["log"], ["range-diff"]):
        return True
    searches = [stage for stage in pipeline if stage.program in programs.SEARCHERS]
    return first.program in programs.COMPARERS or any(
        stage is first or stage.runner == "xargs" or _files_printed(first) for stage in searches
    )


def _picks_lines(pipeline: list[Stage]) -> bool:
    first, *rest = pipeline
    if any(map(_ONLY_LISTS.fullmatch, first.words)):
        return True
    if any(all(first.has_flag(word) if len(word) == 1 else word in first.words for word in run) for run in _DRY_RUNS):
        return True
    return any(stage.program not in ("tee", "cat") for stage in rest)
