"""The counts whose names are not known beforehand: reasons, and what each component did. A total packs them as one."""

import json
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from django.apps.registry import Apps

from dashboard.totals.queries import CALLS, PATTERNS, REASONS, RUNS, select
from proxy.request_priority import request_priority

Numbers = Mapping[str, Any]


class Counts(defaultdict[str, dict[str, Any]]):
    """By section: one for each column of `REASONS`, and for each component one of sums and one of gates."""

    def __init__(self) -> None:
        super().__init__(dict)

    def add(self, more: Mapping[str, Numbers], sign: int = 1) -> None:
        for section, numbers in more.items():
            add_numbers(self[section], numbers, sign)

    def pack(self) -> bytes:
        kept = {section: {name: n for name, n in numbers.items() if n} for section, numbers in self.items()}
        return zlib.compress(json.dumps({section: each for section, each in kept.items() if each}).encode(), 1)

    def add_packed(self, packed: bytes) -> None:
        self.add(json.loads(zlib.decompress(packed)))

    def components(self, *, observed: bool) -> Iterator[tuple[str, Numbers, Numbers]]:
        """The name, sums and gates of each."""
        prefix = _section("sums", observed, "")
        for name in [section.removeprefix(prefix) for section in self if section.startswith(prefix)]:
            yield name, self[prefix + name], self[_section("gates", observed, name)]


def add_numbers(total: dict[str, Any], more: Numbers, sign: int = 1) -> None:
    for name, number in more.items():
        if number is not None:
            # Taking away rounds, so that what should be nothing is not a loss of 1e-17 dollars.
            total[name] = total.get(name, 0) + number if sign > 0 else round(total.get(name, 0) - number, 10)


def _section(part: str, observed: bool, component: str) -> str:
    return f"{'observed ' if observed else ''}{part}/{component}"


def of_runs(pattern: Numbers, runs: int) -> dict[str, Numbers]:
    """What that many runs of one pattern count for, apart from their time and their savings."""
    holds = {
        "runs": True,
        f"kind/{pattern['kind']}": True,
        "acted": pattern["acted"] or pattern["mutated"],
        "acted_tokens": pattern["acted"],
        "acted_structural": pattern["mutated"] and not pattern["acted"],
        "errors": pattern["failed"],
        **{name: pattern[name] for name in ("mutated", "reverted", "skipped", "discarded")},
    }
    named = pattern["observed"], pattern["component"]
    return {
        _section("sums", *named): {name: runs for name, true in holds.items() if true},
        _section("gates", *named): {gate: count * runs for gate, count in pattern["gates"].items()},
    }


def of_savings(pattern: Numbers, sums: Numbers, runs: int = 1) -> dict[str, Numbers]:
    priced = runs if pattern["saves"] and sums.get("priced_saving") is not None else 0
    return {_section("sums", pattern["observed"], pattern["component"]): {**sums, "priced_runs": priced}}


def of_calls(component: str, sums: Numbers) -> dict[str, Numbers]:
    """A model call is real spend even in observe mode."""
    return {_section("sums", False, component): sums}


def count_requests(apps: Apps, counts_by_id: Mapping[int, Counts]) -> None:
    """Adds each of these stored requests to the counts that stand beside its id."""
    ids = list(counts_by_id)
    for request_id, *values in select(apps, REASONS, ids):
        for column, value in zip(REASONS.columns[1:], values, strict=True):
            add_numbers(counts_by_id[request_id][column], {value: 1})
    runs = select(apps, RUNS, ids)
    stored = select(apps, PATTERNS, {run[1] for run in runs})
    patterns = {row[0]: dict(zip(PATTERNS.columns, row, strict=True)) for row in stored}
    alike = defaultdict(list)
    for run in runs:
        # A batch has a dozen runs a request, but few patterns and fewer totals.
        alike[id(counts_by_id[run[0]]), run[1], run[-1] is None].append(run)
    for (_, key, unpriced), group in alike.items():
        request_priority.pause()
        request_ids, _, durations, gross, unique, usd = zip(*group, strict=True)
        sums = {"duration_ms_total": sum(durations), "saved_gross": sum(gross), "saved_unique": sum(unique)}
        counts, pattern = counts_by_id[request_ids[0]], patterns[key]
        counts.add(of_runs(pattern | {"gates": json.loads(pattern["gates"])}, len(group)))
        counts.add(of_savings(pattern, sums | {"priced_saving": None if unpriced else sum(usd)}, len(group)))
    for request_id, component, usd, tokens in select(apps, CALLS, ids):
        sums = {"llm_calls": 1, "priced_calls": int(usd is not None), "calls_usd": usd, "llm_saved_tokens": tokens}
        counts_by_id[request_id].add(of_calls(component, sums))
