import re
from collections.abc import Sequence
from functools import lru_cache, partial

from pydantic import PositiveInt

from proxy.calls import Source
from proxy.components.base import Declined, Proposal, Reviser, Rewrite, ThreadView
from proxy.components.selection.aging import NOTE_TOKENS, older_than, removable
from proxy.components.text.framing import unframe
from proxy.outputs import ToolOutput

# A runner gives its verdict first or last, so only the ends are read, however long the output is.
_HEAD, _TAIL, _COMMAND = 200, 800, 300

_STARTS = r"(?:^|[;&|(]|\b(?:run|exec|npx|-m|timeout \S+|time)\s)\s*(?:\w+=\S*\s+)*(?:[\w.-]*/)*"
_TEST_COMMAND = re.compile(
    _STARTS + r"(?:pytest|unittest|tox|nox|jest|vitest|mocha|rspec|phpunit|ctest|runtests\.py"
    r"|(?:go|cargo|npm|pnpm|yarn|bun|deno|make|mise|mvnw?|gradlew?|dotnet|swift)(?: run)? test)(?![\w.-])",
    re.MULTILINE,
)
_BUILD_COMMAND = re.compile(
    _STARTS + r"(?:make|ninja|tsc|gcc|g\+\+|clang|javac|mvnw?|gradlew?|xcodebuild"
    r"|(?:go|cargo|npm|pnpm|yarn|bun|mise|dotnet|swift)(?: run)? (?:build|check|vet))(?![\w.-])",
    re.MULTILINE,
)
_TEST_VERDICT = re.compile(
    r"^[= ]*\d+ (?:passed|failed|errors?)\b|^Ran \d+ tests? in |^test result: |^Tests: +\d|^(?:ok|FAIL) *\t",
    re.MULTILINE,
)
_FAILURE = re.compile(
    r"\b[1-9]\d* (?:failed|failing|failures?|errors?)\b|\bFAIL(?:ED)?\b|\berror(?:\[E\d+\]| TS\d+):|\*\*\* .*Error \d"
    r"|^npm (?:ERR!|error)|\b(?:[Ee]xit code:?|exited with code|exit status) [1-9]|<returncode>[1-9]",
    re.MULTILINE,
)


class FailedRun(Reviser):
    """Replaces a failed test or build run with a pointer once the same command has run again."""

    name = "failed_run"
    loses = "the text of a failed test or build run that was run again"
    gates = {
        "not_run_like": "No output looked like a test or build run",
        "fewer_than_two_runs": "No run had been repeated",
        "earlier_run_passed": "The earlier run had passed",
    }

    min_tokens: PositiveInt = 100
    """Smaller outputs stay."""

    def propose(self, thread: ThreadView) -> Sequence[Proposal] | Declined:
        runs = [(output, verdict) for output in thread.outputs if (verdict := _failed(output)) is not None]
        if not runs:
            return Declined("not_run_like")
        newest = {_what_ran(output): output for output, _ in runs}
        read = {output.place for output in older_than(0, thread.outputs)}
        earlier = [run for run in runs if run[0].place in read and _replaces(newest[_what_ran(run[0])], run[0])]
        if not earlier:
            return Declined("fewer_than_two_runs")
        failed = [output for output, has_failed in earlier if has_failed or output.is_error]
        if not failed:
            return Declined("earlier_run_passed")
        worth = removable(failed, self.min_tokens)
        return [Proposal(output, NOTE_TOKENS, partial(_pointer, output)) for output in worth] or Declined(
            "below_min_tokens"
        )


def _what_ran(output: ToolOutput) -> tuple[str, str]:
    """Another command, or another directory, may have other tests."""
    return output.call.command, str(output.call.input.get("workdir"))


def _replaces(later: ToolOutput, earlier: ToolOutput) -> bool:
    """An edited repeat may be only a pointer to the earlier run."""
    is_edited_repeat = later.text != later.original and unframe(later.original).body == unframe(earlier.original).body
    return later is not earlier and not is_edited_repeat


def _failed(output: ToolOutput) -> bool | None:
    """None unless it is a run of tests or a build."""
    if output.call.source is not Source.OTHER or not (command := output.call.command[:_COMMAND]):
        return None
    has_verdict, has_failure, has_error = output.noted(_signs)
    runs_tests, builds = _purpose(command)
    if (tests := runs_tests or has_verdict) or builds:
        # Tests that pass may well log an error; a build that works does not.
        return has_failure or (not tests and has_error)
    return None


def _signs(text: str, original: str) -> tuple[bool, bool, bool]:
    text = original or text
    ends = text if len(text) <= _HEAD + _TAIL else f"{text[:_HEAD]}\n{text[-_TAIL:]}"
    return bool(_TEST_VERDICT.search(ends)), bool(_FAILURE.search(ends)), "error:" in ends


@lru_cache(maxsize=16384)
def _purpose(command: str) -> tuple[bool, bool]:
    return bool(_TEST_COMMAND.search(command)), bool(_BUILD_COMMAND.search(command))


def _pointer(output: ToolOutput, marker: str) -> Rewrite:
    run = f"run of {output.call.label}" if output.call.label else "run"
    return Rewrite(f"[This {run} failed. Its output is removed, as a later run follows] {marker}")
