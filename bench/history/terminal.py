"""How `replay` and `import` look in a terminal. A transcript's text is never read as markup."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Table

from bench.history.comparison import DEFAULT, ECONOMY
from bench.history.own_totals import Comparison
from bench.history.readers import History
from bench.history.report import PresetResult, Report, Saving

SKIPPED = {
    "broken_lines": "cut or malformed line{s}",
    "copied_requests": "request{s} already counted in another session",
    "empty_folders": "folder{s} with no transcript",
    "files_without_requests": "file{s} with no request",
    "oversized_lines": "line{s} over 32 MiB",
    "requests_without_usage": "request{s} with no recorded usage",
    "unknown_records": "record{s} of an unknown type",
    "unplayable_conversations": "malformed conversation{s}",
    "unreadable_files": "unreadable file{s}",
}
_LABELS = {DEFAULT: "default", ECONOMY: "economy"}


def console(*, stderr: bool = False) -> Console:
    return Console(highlight=False, markup=False, emoji=False, stderr=stderr)


@contextmanager
def progress_bar(label: str, history: History) -> Iterator[Callable[[float], None]]:
    """On stderr, and only if that is a terminal."""
    screen = Console(stderr=True)
    with Progress(console=screen, transient=True, disable=not screen.is_terminal, refresh_per_second=4) as bar:
        task = bar.add_task(label, total=history.size)
        yield lambda done: bar.update(task, completed=done)


def counted(count: int, noun: str) -> str:
    return f"{count:,} " + (noun if "{s}" in noun else noun + "{s}").format(s="" if count == 1 else "s")


def dollars(usd: float) -> str:
    return f"{'-' if usd <= -0.005 else ''}${abs(usd):,.2f}"


def printable(text: str) -> str:
    return "".join(character for character in text[:80] if character.isprintable())


def nothing_found(history: History) -> str:
    return f"No Claude Code or Codex request was found in {', '.join(map(str, history.paths))}."


def remarks(skipped: Mapping[str, int], unpriced: Mapping[str, int], first_broken_line: str) -> Iterator[str]:
    if unpriced:
        models = ", ".join(printable(model) or "(unnamed)" for model in sorted(unpriced))
        requests = counted(sum(unpriced.values()), "request")
        yield f"The dollars are partial: no price for {requests} to {models}. MODEL_PRICES can give one."
    if cuts := skipped.get("cut_conversations"):
        yield f"Conversations larger than any context window were cut {counted(cuts, 'time')}."
    if left_out := [counted(count, SKIPPED[name]) for name, count in skipped.items() if count and name in SKIPPED]:
        yield f"Skipped: {'; '.join(left_out)}."
    if first_broken_line:
        yield f"The first broken line is {first_broken_line}."


def compared(comparison: Comparison) -> str:
    agent = "Claude Code" if comparison.agent == "claude-code" else "Codex"
    sessions = f"{counted(comparison.sessions, 'session')} that could be checked"
    if not comparison.differing:
        return f"{agent}'s own totals agree in the {sessions}."
    own, ours = f"{comparison.own_tokens:,} tokens", f"{comparison.tokens:,}"
    if comparison.own_usd is not None and comparison.usd is not None:
        own, ours = f"{own} and {dollars(comparison.own_usd)}", f"{ours} and {dollars(comparison.usd)}"
    return (
        f"{agent}'s own totals differ in {comparison.differing:,} of the {sessions}: "
        f"it counts {own} there, and the requests in its transcripts come to {ours}."
    )


def first_figures(report: Report, shown: Sequence[str]) -> str:
    if not report.requests:
        return ""
    figures = ", ".join(f"{_label(name, shown)} {report.results[name].saved_pct:.1f}%" for name in shown)
    return f"A first figure, from your newest {counted(report.sessions, 'session')}: {figures}. Now for all of them.\n"


def _label(name: str, shown: Sequence[str]) -> str:
    return _LABELS.get(name, name) if list(shown) == list(_LABELS) else name


def print_report(report: Report, history: History, shown: Sequence[str]) -> None:
    """`shown` are the results that get a row, beside the best."""
    screen = console()
    if report.interrupted:
        screen.print("Stopped early: these figures are for the conversations replayed so far.", style="yellow")
    if report.first_request and report.last_request:
        size = f"{counted(report.requests, 'request')} in {counted(report.sessions, 'session')}"
        screen.print(f"{size}, {report.first_request:%Y-%m-%d} to {report.last_request:%Y-%m-%d}", style="bold")
        screen.print(*_costs(report), sep="\n")
        screen.print(_table(report, shown))
        screen.print(*_warnings(report, shown), sep="\n")
    else:
        screen.print(nothing_found(history), soft_wrap=True)
    for remark in remarks(report.skipped, report.unpriced_requests, history.first_broken_line):
        screen.print(remark, style="dim")
    if report.command:
        screen.print("\nTo get the largest of these savings (`install` takes the same options):\n", style="bold")
        screen.print(f"  {report.command}", style="bold", soft_wrap=True)
    elif report.requests:
        screen.print("\nNone of these would have lowered this bill.", style="bold")


def _costs(report: Report) -> Iterator[str]:
    if fit := report.fit:
        yield f"They cost {dollars(report.recorded_usd)}, by their recorded usage at list prices."
        yield (
            f"The simulation of that bill comes to {dollars(fit.simulated_usd)} ({fit.error_pct:+.1f}%; the median "
            f"session is {fit.median_session_error_pct:.1f}% off)."
        )
    models = " and ".join(map(printable, dict.fromkeys(report.models.values()))) or "the recorded models"
    baseline = dollars(next(iter(report.results.values())).baseline_usd)
    yield f"The savings are against a simulated bill of {baseline}: these sessions on {models}, with no proxy."
    if report.requests_without_usage:
        requests = counted(report.requests_without_usage, "request")
        yield f"No usage was recorded for {requests}, whose cost is simulated and cannot be checked."


def _table(report: Report, shown: Sequence[str]) -> Table:
    table = Table("", box=box.SIMPLE_HEAD)
    for heading in ("Bill", "Saved", "", "Median session", "Worst session"):
        table.add_column(heading, justify="right")
    for name in dict.fromkeys(filter(None, (*shown, report.best))):
        result, style = report.results[name], "bold green" if name == report.best else "bold"
        sessions = (result.median_session_pct, result.worst_session and result.worst_session.saved_pct)
        shares = ("" if share is None else f"{share:.1f}%" for share in sessions)
        label = _label(name, shown) if name in shown else f"{name}{'' if '+' in name else ' alone'}"
        table.add_row(label, *_cells(result), *shares, style=style)
        for agent, saving in result.agents.items() if len(result.agents) > 1 else ():
            table.add_row(f"  {printable(agent)}", *_cells(saving), style="dim")
    return table


def _cells(saving: Saving) -> tuple[str, str, str]:
    return dollars(saving.baseline_usd - saving.saved_usd), dollars(saving.saved_usd), f"{saving.saved_pct:.1f}%"


def _warnings(report: Report, shown: Sequence[str]) -> Iterator[str]:
    best = report.best or shown[0]
    yield from _worst(_label(best, shown), report.results[best])
    for name in shown:
        result, label = report.results[name], _label(name, shown)
        counts = {"simulated compaction": result.compactions, "request{s} for removed text": result.recoveries}
        paid = [counted(count, noun) for noun, count in counts.items() if count]
        if paid := paid + [f"{dollars(result.ping_usd)} of pings"] * (result.ping_usd > 0):
            yield f"The bill under {label} includes {', '.join(paid)}."
        if result.blind_edits:
            yield f"Under {label}, {counted(result.blind_edits, 'edit')} quoted lines that could not be got back."
    if any(report.results[name].ping_usd for name in shown):
        yield "On a subscription, pings are sent only if you opt in."
    yield "The replies are the recorded ones: a live model may answer differently to what it is shown."


def _worst(name: str, result: PresetResult) -> Iterator[str]:
    if worst := result.worst_session:
        where = ", ".join(printable(part) for part in dict.fromkeys((worst.agent, worst.project)) if part)
        change = f"{'saved' if worst.saved_usd >= 0 else 'lost'} {dollars(abs(worst.saved_usd))}"
        yield (
            f"The worst session under {name}, {printable(worst.session)} ({where}), {change} of "
            f"{dollars(worst.baseline_usd)}. {counted(result.sessions_with_a_loss, 'session')} would have cost more."
        )
