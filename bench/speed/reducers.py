"""Times each reducer on hostile outputs of 1 MB and 4 MB, on one that it declines, and `reread` on a long thread.

Exits with 1 if four times the input takes any of them more than ten times as long.
"""

import random
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import cast

from rich.console import Console
from rich.table import Table

from proxy.calls import Call
from proxy.components.base import Reducer, ThreadView
from proxy.components.text.embedded import embedded_output
from proxy.levers.registry import components
from proxy.outputs import ToolOutput

NAMES = ["format", "textclean", "searchfold", "toon", "dedup", "cmdfilter", "extract", "collapse", "linecap"]
NAMES += ["reread", "gutter"]
MEGABYTE = 1 << 20
NOTICEABLE_SECONDS = 0.1
SHELL = Call("c", "Bash", {"command": "go test ./..."})
READ = Call("c", "Read", {"file_path": "app.py"})


def repeated(unit: str, before: str = "", after: str = "") -> Callable[[int], str]:
    return lambda size: before + unit * (size // len(unit)) + after


def counted(line: str) -> Callable[[int], str]:
    return lambda size: "".join(line.format(number) for number in range(size // len(line.format(99_999))))


HOSTILE = {
    **{f"{unit!r} repeated": repeated(unit) for unit in ("a", " ", "\n", "\r", "1", "/a", "a.b-1", "'", "\\", "<<E\n")},
    "unfinished escapes": repeated("\x1b[1\x1b]"),
    "redrawn line": repeated("1%\rx"),
    "progress bar": repeated("━", "downloading "),
    "short lines": repeated("a\nb\na\nc\nd\n"),
    "near repeats": lambda size: "\n".join(random.Random(0).choices("ab", k=size // 2)),
    "failures": counted("error {}\n"),
    "search hits": counted("src/app/a.py:{}:x\n"),
    "paths": counted("src/{}/a.py\n"),
    "deep paths": repeated("a/" * 190 + " \n"),
    "numbered lines": counted("{}\tx\n"),
    "broken numbering": repeated("1\tx\n2\tx\n"),
    "long lines that repeat": repeated("word " * 30 + "\n"),
    "long search hits": counted("src/app/a.py:{}:" + "word " * 30 + "\n"),
    "long numbered lines": counted("{}\t" + "word " * 30 + "\n"),
    "nested JSON": lambda size: "[" * (size // 2) + "]" * (size // 2),
    "JSON rows": repeated('{"a": 1},', "[", '{"a": 1}]'),
    "JSON string": repeated('\\"', '{"a": "', '"}'),
    "reminders": repeated("<system-reminder></system-reminder>"),
    "headers": repeated("Wall time\n", "Command: "),
}


@dataclass
class PlainThread:
    outputs: list[ToolOutput] = field(default_factory=list)
    inputs: list[ToolOutput] = field(default_factory=list)
    window = None
    tokens = 0


def seconds(work: Callable[[], object], times: int = 1) -> float:
    started = time.process_time()
    for _ in range(times):
        work()
    return (time.process_time() - started) / times


def reducing(name: str, text: str, earlier: list[str]) -> Callable[[], object]:
    reducer = cast(Reducer, components()[name]())
    call = READ if reducer.takes_file_reads else SHELL
    thread = cast(ThreadView, PlainThread([ToolOutput(old, call, old) for old in earlier]))
    return partial(reducer.reduce, ToolOutput(text, call, text, marker="<<cg:0>>"), thread)


def classifying(text: str) -> None:
    for call in (Call("c", "Bash", {"command": text}), Call("c", "exec", {"input": f"tools.shell({text}"})):
        _ = call.source, call.label
    embedded_output(f"<returncode>0</returncode>\n<output>\n{text}</output>", text)


def on_hostile(name: str, text: str) -> float:
    return seconds(partial(classifying, text) if name == "calls" else reducing(name, text, [text]))


def source_file(seed: int, lines: int) -> str:
    return "\n".join(f"{line}\t    total_{seed} += price_of(item_{line})" for line in range(1, lines + 1))


def main() -> int:
    table, linear = Table("Reducer", "Declines in", "Slowest 4 MB input", "Takes", "Worst growth", box=None), True
    for name in sys.argv[1:] or [*NAMES, "calls"]:
        times = {
            kind: (on_hostile(name, make(MEGABYTE)), on_hostile(name, make(4 * MEGABYTE)))
            for kind, make in HOSTILE.items()
        }
        slowest = max(times, key=lambda kind: times[kind][1])
        growth = max((large / small for small, large in times.values() if large > NOTICEABLE_SECONDS), default=0)
        linear &= growth <= 10
        plain = "\n".join(f"step {number} went by without anything of note" for number in range(20))
        declining = "" if name == "calls" else f"{seconds(reducing(name, plain, []), 1000) * 1e6:.0f} µs"
        table.add_row(name, declining, slowest, f"{times[slowest][1]:.2f} s", f"{growth:.1f}x" if growth else "")
    Console().print(table)
    reread = reducing("reread", source_file(7, 250), [source_file(seed, 250) for seed in range(42)])
    print(f"reread of 250 lines in a 400 KB thread: {seconds(reread) * 1e3:.1f} ms at first", end=", ")
    print(f"then {seconds(reread, 100) * 1e3:.1f} ms")
    return int(not linear)


if __name__ == "__main__":
    sys.exit(main())
