"""How to remove a declaration in the agent that makes it."""

import json
import shlex
from typing import Literal

from dashboard.reports.totals import Report
from proxy.declarations import MCP_PREFIX, SKILL_PREFIX

Target = Literal["tool", "mcp_tool", "mcp_server", "server_tool", "skill"]
_NOT_ADDED_BY_COMMAND = ("claude_ai_", "plugin_", "-")
_FOR_GOOD = "The command lasts one session. To make it last, add the settings to {}."


class RemovalAdvice(Report):
    kind: str
    """What the command removes, or `none`."""
    command: str = ""
    settings: str = ""
    """The same, as a fragment of the agent's configuration file."""
    effect: str


def remove_as(kind: str, name: str) -> str:
    """Its entry in toolfilter's `remove` list."""
    return {"mcp_server": MCP_PREFIX, "skill": SKILL_PREFIX}.get(kind, "") + name


def removal(agent: str, kind: str, name: str, server: str = "") -> RemovalAdvice:
    if kind == "skill_listing":
        return RemovalAdvice(kind="none", effect="The agent writes this around its list of skills.")
    if kind == "server_tool":
        return RemovalAdvice(kind="none", effect="The provider defines this tool; switch it off in the agent.")
    if kind == "mcp_tool" and name == MCP_PREFIX + server:
        kind, name = "mcp_server", server
    if agent == "claude-cli":
        return _in_claude_code(kind, name)
    if agent == "opencode":
        return _in_opencode(kind, name)
    if agent.startswith("codex") and kind != "tool":
        return _in_codex(kind, name, server)
    settings = f"components: {{toolfilter: {{remove: [{json.dumps(remove_as(kind, name))}]}}}}"
    return RemovalAdvice(kind=kind, settings=settings, effect="Add the settings to the proxy's --config file.")


def _in_claude_code(kind: str, name: str) -> RemovalAdvice:
    rule = remove_as(kind, name)
    settings = json.dumps({"skillOverrides": {name: "off"}} if kind == "skill" else {"permissions": {"deny": [rule]}})
    if kind == "mcp_server" and not name.startswith(_NOT_ADDED_BY_COMMAND):
        command = ["claude", "mcp", "remove", name]
        effect = "The command removes the server from Claude Code. The settings keep it, and hide its tools."
    else:
        command = ["claude", "--settings", settings] if kind == "skill" else ["claude", "--disallowedTools", rule]
        effect = _FOR_GOOD.format("~/.claude/settings.json")
    return RemovalAdvice(kind=kind, command=shlex.join(command), settings=settings, effect=effect)


def _in_codex(kind: str, name: str, server: str) -> RemovalAdvice:
    if kind == "mcp_server":
        effect = "Removes the server from Codex. Codex sends `-` as `_`, so check the name with `codex mcp list`."
        return RemovalAdvice(kind=kind, command=shlex.join(["codex", "mcp", "remove", name]), effect=effect)
    if kind == "skill":
        settings = f"skills.config=[{{name={json.dumps(name)},enabled=false}}]"
    else:
        settings = f"mcp_servers.{server}.disabled_tools={json.dumps([name.removeprefix(f'{MCP_PREFIX}{server}__')])}"
    command = shlex.join(["codex", "-c", settings])
    return RemovalAdvice(kind=kind, command=command, settings=settings, effect=_FOR_GOOD.format("~/.codex/config.toml"))


def _in_opencode(kind: str, name: str) -> RemovalAdvice:
    denied = {"skill": {name: "deny"}} if kind == "skill" else {f"{name}_*" if kind == "mcp_server" else name: "deny"}
    settings = json.dumps({"permission": denied})
    command = f"OPENCODE_PERMISSION={shlex.quote(json.dumps(denied))} opencode"
    return RemovalAdvice(kind=kind, command=command, settings=settings, effect=_FOR_GOOD.format("opencode.json"))
