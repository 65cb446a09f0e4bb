"""What made-up commands print."""

import json
import random

from bench.simulator.stories.codebase import PROJECTS, Codebase, Function

GREEN, RED, BOLD, PLAIN = "\x1b[32m", "\x1b[31m", "\x1b[1m", "\x1b[0m"


def pytest_run(codebase: Codebase, subject: Function, *, failing: bool) -> str:
    tests = [
        function
        for function in codebase.functions
        if subject.thing == function.thing or subject.field == function.field
    ]
    lines = [
        f"{BOLD}{' test session starts ':=^80}{PLAIN}",
        f"rootdir: {codebase.root}",
        f"collected {len(tests)} items",
        "",
    ]
    for number, test in enumerate(tests, 1):
        verdict = f"{RED}FAILED" if failing and test == subject else f"{GREEN}PASSED"
        share = f"{GREEN} [{100 * number // len(tests):3}%]{PLAIN}"
        lines.append(f"tests/services/test_{test.thing}s.py::test_{test.name} {verdict}{PLAIN}{' ' * 8}{share}")
    if not failing:
        return "\n".join([*lines, "", f"{GREEN}{f' {len(tests)} passed in 2.41s ':=^80}{PLAIN}"])
    failure = [
        f"{RED}{BOLD}{f' test_{subject.name} ':_^80}{PLAIN}",
        f">       assert {subject.name}(**arguments) == expected",
        f"{RED}E       AttributeError: 'NoneType' object has no attribute '{subject.field}'{PLAIN}",
        f"{BOLD}{RED}{subject.path}{PLAIN}: AttributeError",
        f"{RED}{f' 1 failed, {len(tests) - 1} passed in 2.87s ':=^80}{PLAIN}",
    ]
    return "\n".join([*lines, "", *failure])


def service_log(codebase: Codebase, subject: Function, chance: random.Random) -> str:
    lines = []
    for second in range(chance.randint(150, 320)):
        route = f"/api/{chance.choice(PROJECTS[codebase.project])}s/{chance.randint(1000, 9999)}"
        took = chance.randint(4, 180)
        lines.append(f"api-1  | 09:{second // 60:02}:{second % 60:02} INFO  GET {route} 200 in {took} ms")
    error = f"api-1  | ERROR {subject.name}: 'NoneType' object has no attribute '{subject.field}'"
    lines.insert(chance.randrange(len(lines)), error)
    return "\n".join(lines)


def api_listing(subject: Function, chance: random.Random) -> str:
    rows = [
        {
            "id": chance.randint(1000, 9999),
            subject.field: chance.choice(["north", "south", "default", None]),
            "is_draft": chance.random() < 0.2,
            "created_at": f"2026-03-{chance.randint(1, 28):02}T{chance.randint(0, 23):02}:00:00Z",
            "totals": {"net": chance.randint(5, 900), "tax": chance.randint(1, 90)},
        }
        for _ in range(chance.randint(10, 24))
    ]
    return json.dumps({"page": 0, f"{subject.thing}s": rows}, indent=2)


def ticket(subject: Function, number: int) -> str:
    return json.dumps(
        {
            "key": f"OPS-{number}",
            "title": f"Error 500 for {subject.thing}s that have no {subject.field}",
            "state": "open",
            "labels": ["bug", "api"],
            "body": f"Since the last import some {subject.thing}s have an empty {subject.field}, and the list fails.",
        },
        indent=4,
    )


def diff(path: str, old: str, new: str) -> str:
    added = "\n".join(f" {line}" if line in old else f"{GREEN}+{line}{PLAIN}" for line in new.splitlines())
    return f"{BOLD}diff --git a/{path} b/{path}{PLAIN}\n--- a/{path}\n+++ b/{path}\n@@ -14,2 +14,3 @@\n{added}"
