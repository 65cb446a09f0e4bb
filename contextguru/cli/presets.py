"""`context-guru presets`: the choices for --preset."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from contextguru.cli.flags import Parser
from proxy.presets import DEFAULT_PRESET, PRESETS


def main(arguments: list[str]) -> None:
    Parser(prog="context-guru presets", description="Lists the choices for --preset.").parse_flags(arguments)
    table = Table("Preset", "What it does", "Components", box=None, pad_edge=False, leading=1)
    table.columns[0].no_wrap = True
    for name, preset in PRESETS.items():
        label = f"{name} (default)" if name == DEFAULT_PRESET else name
        table.add_row(Text(label, "bold"), Text(preset.summary), ", ".join(preset.pipeline))
    Console().print(table)
