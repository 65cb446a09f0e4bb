import json
import re
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from contextguru.cli.main import PLAIN_COMMANDS

ROOT = Path(__file__).parents[3]


def test_the_marketplace_offers_a_plugin_of_this_version_whose_commands_call_ours():
    [listed] = json.loads((ROOT / ".claude-plugin/marketplace.json").read_text())["plugins"]
    plugin = ROOT / listed["source"]
    manifest = json.loads((plugin / ".claude-plugin/plugin.json").read_text())
    assert (manifest["name"], manifest["version"]) == ("context-guru", version("context-guru"))
    calls = {path.stem: re.findall(r"!`context-guru (\w+)", path.read_text()) for path in plugin.glob("commands/*.md")}
    assert set(calls) == {"status", "insights", "remove-mcp-and-skills", "ping", "dashboard"}
    assert all(import_module(PLAIN_COMMANDS[name]).main for [name] in calls.values())
