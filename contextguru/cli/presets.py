"""`context-guru presets`: the choices for --preset."""

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from contextguru.cli.flags import Parser
from proxy.config import Config
from proxy.levers.registry import components
from proxy.presets import DEFAULT_PRESET, PRESETS


def main(arguments: list[str]) -> None:
    parser = Parser(
        prog="context-guru presets", description="Explains the choices for --preset, and what each may lose."
    )
    parser.add_argument("name", nargs="?", choices=list(PRESETS), metavar="NAME", help="explain this preset alone")
    chosen = parser.parse_flags(arguments).name
    names = [chosen] if chosen else list(PRESETS)
    console = Console(highlight=False)
    for name in names:
        console.print(Text(f"{name} (default)" if name == DEFAULT_PRESET else name, "bold"))
        console.print(Padding(_preset(name), (0, 0, 1, 2)))
    if used := dict.fromkeys(component for name in names for component in _steps(name)):
        console.print(Text("Components, and what each may report" if chosen else "Components", "bold"))
        console.print(Padding(_table({name: _step(name, in_full=bool(chosen)) for name in used}), (0, 0, 1, 2)))
    if any(components()[name].loses for name in used):
        console.print("What is lost stays behind a marker, and the model can ask for it back.")


def _steps(preset: str) -> list[str]:
    return [step.name for step in Config(preset=preset).steps]


def _preset(name: str) -> Table:
    preset = PRESETS[name]
    losses = [f"{step}: {loses}" for step in preset.pipeline if (loses := components()[step].loses)]
    if preset.compacts_earlier:
        losses.append("earlier compaction, under run and install: what the agent's own summary leaves out, for good")
    runs = ", ".join(_steps(name)) or "Nothing."
    return _table({"Does": preset.summary, "Runs": runs, "May lose": "\n".join(losses) or "Nothing."})


def _step(name: str, *, in_full: bool) -> str:
    step = components()[name]
    return "\n".join([step.describe(), *(f"- {sentence}" for sentence in step.all_gates().values() if in_full)])


def _table(rows: dict[str, str]) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim", no_wrap=True)
    for label, text in rows.items():
        table.add_row(label, Text(text))
    return table
