"""The tools, skills and instructions that a made-up agent sends with every request. Most are never used."""

from collections.abc import Iterator

from bench.simulator.replies import Json

CLAUDE_CODE_TOOLS = {
    "Agent": ("Hands a task to a sub-agent and returns its report", "description prompt subagent_type"),
    "Bash": ("Runs a shell command and returns what it printed", "command description timeout"),
    "Edit": ("Replaces one exact passage of a file", "file_path old_string new_string"),
    "Glob": ("Lists the files whose names match a pattern", "pattern path"),
    "Grep": ("Searches the contents of files", "pattern path output_mode"),
    "NotebookEdit": ("Changes one cell of a notebook", "notebook_path cell_id new_source"),
    "Read": ("Returns a file with its lines numbered", "file_path offset limit"),
    "Skill": ("Loads the instructions of a skill", "skill args"),
    "WebFetch": ("Fetches a page and answers a question about it", "url prompt"),
    "WebSearch": ("Searches the web", "query allowed_domains"),
    "Write": ("Creates a file, or replaces all of it", "file_path content"),
}
CODEX_TOOLS = {
    "exec_command": ("Runs a shell command and returns what it printed", "cmd workdir max_output_tokens"),
    "write_stdin": ("Types into a command that is still running", "session_id chars"),
    "update_plan": ("Shows the user the steps of the work", "plan explanation"),
    "view_image": ("Shows the model a picture from the disk", "path"),
}
MCP_SERVERS = {
    "tracker": ("ticket", "comment", "sprint"),
    "browser": ("tab", "screenshot", "cookie"),
    "warehouse": ("table", "saved_query", "dashboard"),
    "calendar": ("event", "invitation"),
    "wiki": ("page", "attachment", "space"),
}
SKILLS = {
    "commit": "Write a commit message in this repository's style. Use when the user asks to commit.",
    "release-notes": "Turn the merged changes since the last tag into notes for customers, grouped by area.",
    "migration-review": "Check a schema migration for long locks, lost data and a missing way back.",
    "slide-deck": "Build a slide deck from an outline, with the company's colours, fonts and title page.",
    "spreadsheet": "Read, clean and chart spreadsheets, keeping their formulas and formats as they are.",
    "incident-report": "Draft the timeline, cause and follow-up actions of an outage from chat and logs.",
}
ADVICE = (
    "Prefer it to a shell command that does the same, since its result is easier for the user to review.",
    "Calls that do not depend on each other may be made together in one reply.",
    "If it fails, read the error before trying again, and do not repeat a call unchanged.",
    "Very long results are cut, so ask for the part that you need.",
    "The user may be asked to approve the call, and may refuse; do not work round a refusal.",
)
TOPICS = ("reading code", "editing files", "running tests", "using git", "reporting results", "handling secrets")
RULES = (
    "When {topic}, follow the conventions of the project, and look before assuming that a library is there.",
    "Keep what you say about {topic} short: the user reads it in a terminal, between other work.",
    "If {topic} could destroy something that cannot be got back, say what and ask first.",
    "Do what was asked and no more while {topic}; mention other faults that you notice, and leave them alone.",
    "Never claim that {topic} succeeded unless a tool's result shows that it did.",
    "Where {topic} takes several steps, finish each before starting the next, and say which are left.",
)


def _described(name: str, purpose: str, parameters: str, advice: int) -> tuple[str, str, Json]:
    properties = {
        parameter: {"type": "string", "description": f"The {parameter.replace('_', ' ')} to use for this call."}
        for parameter in parameters.split()
    }
    schema = {"type": "object", "properties": properties, "required": parameters.split()[:1]}
    return name, " ".join([f"{purpose}.", *ADVICE[:advice]]), schema


def tools(built_in: dict[str, tuple[str, str]], *, mcp: bool) -> Iterator[tuple[str, str, Json]]:
    """The name, description and schema of each."""
    for name, (purpose, parameters) in built_in.items():
        yield _described(name, purpose, parameters, len(ADVICE))
    for server, things in MCP_SERVERS.items() if mcp else ():
        for thing in things:
            for verb in ("get", "list", "create", "delete"):
                purpose = f"{verb.title()}s a {thing.replace('_', ' ')} in the {server}"
                yield _described(f"mcp__{server}__{verb}_{thing}", purpose, "id workspace fields filter cursor", 3)


def instructions() -> str:
    return "\n\n".join(
        "\n".join([f"# {topic.capitalize()}", *(f"- {rule.format(topic=topic)}" for rule in RULES)]) for topic in TOPICS
    )


def skill_list() -> str:
    return "\n".join(f"- {name}: {description}" for name, description in SKILLS.items())
