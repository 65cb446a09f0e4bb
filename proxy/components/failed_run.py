import re
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from pydantic import PositiveInt

from proxy.components.base import Declined, Offload, Proposal, Reviser, Rewrite, ThreadView, ToolOutput
from proxy.components.calls import Source
from proxy.components.selection.aging import NOTE_TOKENS, older_than, removable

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


class Run(NamedTuple):
    tests: bool
    """Otherwise a build."""
    failed: bool


class FailedRun(Reviser, Offload):
    """Replaces a failed test or build run with a pointer once a later run has taken its place."""

    name = "failed_run"
    loses = "the text of failed test and build runs, other than the newest"

    min_tokens: PositiveInt = 100
    """Smaller outputs stay."""

    def propose(self, thread: ThreadView) -> Sequence[Proposal] | Declined:
        runs = [(output, run) for output in thread.outputs if (run := _as_run(output, thread.key))]
        if len(runs) < 2:
            return Declined("fewer_than_two_runs" if runs else "not_run_like")
        # A build that works says nothing of the tests, so only a test run replaces a test run.
        last_tests = max((output.place for output, run in runs if run.tests), default=runs[0][0].place)
        read = {output.place for output in older_than(0, thread.outputs)}
        earlier = [
            (output, run)
            for output, run in runs[:-1]
            if output.place in read and not (run.tests and output.place == last_tests)
        ]
        if not earlier:
            return Declined("fewer_than_two_runs")
        failed = [output for output, run in earlier if run.failed or output.is_error]
        if not failed:
            return Declined("earlier_run_passed")
        worth = removable(failed, self.min_tokens)
        return [Proposal(output, NOTE_TOKENS, partial(_pointer, output)) for output in worth] or Declined(
            "below_min_tokens"
        )


def _as_run(output: ToolOutput, thread: str) -> Run | None:
    if output.call.source is not Source.OTHER:
        return None
    text = output.original or output.text
    ends = text if len(text) <= _HEAD + _TAIL else f"{text[:_HEAD]}\n{text[-_TAIL:]}"
    return _classify(thread, output.call.command[:_COMMAND], ends)


@lru_cache(maxsize=4096)
def _classify(thread: str, command: str, ends: str) -> Run | None:
    """`thread` only keeps one tenant's entries from serving another."""
    tests = bool(_TEST_COMMAND.search(command) or _TEST_VERDICT.search(ends))
    if tests or _BUILD_COMMAND.search(command):
        # Tests that pass may well log an error; a build that works does not.
        return Run(tests, failed=bool(_FAILURE.search(ends)) or (not tests and "error:" in ends))
    return None


def _pointer(output: ToolOutput, marker: str) -> Rewrite:
    run = f"run of {output.call.label}" if output.call.label else "run"
    return Rewrite(f"[This {run} failed. Its output is removed, as a later run follows] {marker}".rstrip())
