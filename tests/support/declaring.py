"""Tools and skills, declared where and how each agent declares them."""

from bench.simulator.clients import CLIENTS
from bench.simulator.replies import Call
from tests.support.agent import prose

SKILLS = {"deploy": "Ship the shop.", "office:slides": "Make slides.\nTRIGGER on any deck.", "tidy": prose(60)}
NOTES = ("mcp__notes__read", "mcp__notes__write")
WIKI = ("mcp__wiki__read", "mcp__wiki__write")
OPENCODE = {"user-agent": "opencode/1.19.5"}


def declared(*names, dialect="anthropic"):
    return [CLIENTS[dialect].declare(name, prose(200, name), {"type": "object"}) for name in names]


def claude_text(skills=SKILLS, deferred=()):
    names = "\n".join(["The following deferred tools are now available via ToolSearch. Load them first:", *deferred])
    listing = "\n".join(f"- {name}: {description}" for name, description in skills.items())
    return "\n\n".join(
        [
            "# Environment\n - Primary working directory: /src/shop",
            *([names] if deferred else []),
            "Available agent types for the Agent tool:\n- Explore: Searches.",
            *(["The following skills are available for use with the Skill tool:", listing] if skills else []),
            "Today's date is 2026-12-25.",
        ]
    )


def codex_text(skills=SKILLS):
    listing = "".join(f"- {name}: {said} (file: r0/{name}/SKILL.md)\n" for name, said in skills.items())
    return (
        "<skills_instructions>\n## Skills\n### Skill roots\n- `r0` = `/src/skills`\n"
        f"### Available skills\n{listing}### How to use skills\n- Discovery: Read the list.\n</skills_instructions>"
    )


def opencode_text(skills=SKILLS):
    listing = "".join(
        f"  <skill>\n    <name>{name}</name>\n    <description>{said}</description>\n  </skill>\n"
        for name, said in skills.items()
    )
    return f"{prose(1500)}\n<available_skills>\n{listing}</available_skills>"


def as_claude_code(client, tools=(*NOTES, *WIKI), text=None):
    """Gives a client that has said its prompt the tools, and the system message that follows the prompt."""
    client.tools = declared("Bash", "Skill", *tools)
    client.messages.append({"role": "system", "content": claude_text() if text is None else text})
    return client


def as_codex(client, text=None):
    """Tools in namespaces of an `additional_tools` item, and skills in a developer message."""
    functions = [{"type": "custom", "name": "exec", "description": "Runs a script."}]
    namespaces = {"functions": functions, "mcp__notes": declared("read", "write", dialect="responses")}
    deferred = "<tools>\nDeferred tool namespaces:\n- mcp__wiki: The wiki.\n- mcp__mail: The mail.\n</tools>"
    tools = [{"type": "namespace", "name": name, "tools": inner} for name, inner in namespaces.items()]
    parts = [{"type": "input_text", "text": each} for each in (text or codex_text(), deferred)]
    client.tools = []
    client.messages[:0] = [
        {"type": "additional_tools", "role": "developer", "tools": tools},
        {"type": "message", "role": "developer", "content": parts},
    ]
    return client


def skill(name):
    return Call("Skill", {"skill": name})
