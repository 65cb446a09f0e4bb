"""`context-guru stop`: ends the proxies that `run` and `install` started."""

from contextguru.agent_setup.locate import add_data_dir, data_dir
from contextguru.agent_setup.registry import Registry, stop
from contextguru.cli.flags import Parser


def main(arguments: list[str]) -> None:
    parser = Parser(
        prog="context-guru stop",
        description="Stops the proxies that `run` and `install` started. An installed one is started again.",
    )
    add_data_dir(parser)
    entries = [entry for entry in Registry(data_dir(parser.parse_flags(arguments))).running() if entry.on_demand]
    for entry in entries:
        stop(entry)
        print(f"Stopped the proxy at {entry.url}.")
    if not entries:
        print("No such proxy is running.")
