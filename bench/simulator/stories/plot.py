"""What happens in a made-up session: a bug is reported, tracked down, fixed and tested."""

from bench.simulator.replies import Text
from bench.simulator.stories import outputs
from bench.simulator.stories.codebase import Function
from bench.simulator.stories.writers import ClaudeCodeWriter, Writer

PAUSES = (40, 70, 120, 200, 420, 700, 1500, 4500)
"""Seconds that the user takes to come back. Some outlast the cache."""


def work(writer: Writer) -> None:
    subject = writer.chance.choice(writer.codebase.functions)
    writer.ask(f"The API answers 500 for {subject.thing}s that have no {subject.field}. Find out why and fix it.")
    _investigate(writer, subject)
    _fix(writer, subject)
    writer.reply(Text(f"Fixed: `{subject.name}` assumed that every {subject.thing} has a {subject.field}. Tests pass."))
    writer.now += writer.chance.choice(PAUSES)
    if writer.chance.random() < 0.5:
        _commit(writer, subject)


def _investigate(writer: Writer, subject: Function) -> None:
    codebase, chance = writer.codebase, writer.chance
    if isinstance(writer, ClaudeCodeWriter) and chance.random() < 0.4:
        number = chance.randint(100, 999)
        ticket = [{"type": "text", "text": outputs.ticket(subject, number)}]
        writer.use("I'll read the ticket first.", "mcp__tracker__get_ticket", {"id": f"OPS-{number}"}, ticket)
    if chance.random() < 0.3:
        log = outputs.service_log(codebase, subject, chance)
        writer.run("The service's log should have the error.", "docker compose logs --tail 400 api", log)
    if chance.random() < 0.4:
        writer.run("", f"curl -s localhost:8000/api/{subject.thing}s | jq .", outputs.api_listing(subject, chance))
    word = f".{subject.field}"
    writer.run(f"Now to see where the {subject.field} is used.", f"grep -rnF '{word}' src", codebase.search(word))
    if isinstance(writer, ClaudeCodeWriter) and chance.random() < 0.35:
        _delegate(writer, subject)
    for path in dict.fromkeys([subject.path, *chance.sample(list(codebase.files), 2)]):
        writer.read("", path)


def _delegate(writer: ClaudeCodeWriter, subject: Function) -> None:
    codebase, prompt = writer.codebase, f"List each function that relies on a {subject.thing}'s {subject.field}."
    subagent = ClaudeCodeWriter(
        codebase, writer.chance, "claude-haiku-4-5", writer.now + 5, writer.conversation.session
    )
    subagent.ask(prompt)
    subagent.run("", f"grep -rn '_{subject.field}(' src", codebase.search(f"_{subject.field}("))
    for path in writer.chance.sample(list(codebase.files), 3):
        subagent.read("", path)
    users = [function for function in codebase.functions if function.field == subject.field]
    report = "\n".join(f"- `{function.name}` in {function.path}" for function in users)
    subagent.reply(Text(report))
    writer.subagents.append(subagent.conversation)
    given = {"description": "Find the callers", "prompt": prompt, "subagent_type": "Explore"}
    writer.use("A sub-agent can check the other services.", "Agent", given, [{"type": "text", "text": report}])
    writer.now = max(writer.now, subagent.now)


def _fix(writer: Writer, subject: Function) -> None:
    codebase, command = writer.codebase, f"pytest -v --color=yes -k '{subject.thing} or {subject.field}'"
    for attempt in range(writer.chance.randint(1, 3)):
        remark = (
            "Still failing, so there is another path." if attempt else "I'll reproduce it before changing anything."
        )
        writer.run(remark, command, outputs.pytest_run(codebase, subject, failing=True), failed=True)
        if attempt:
            writer.read("", subject.path)
        old = codebase.opening_of(subject)
        new = f'{old}\n    log.info("{subject.thing}s without a {subject.field} are skipped (case {attempt + 1})")'
        writer.edit(f"`{subject.name}` has to allow for a missing {subject.field}.", subject.path, old, new)
    writer.run("", command, outputs.pytest_run(codebase, subject, failing=False))
    writer.run("", "git diff --color", outputs.diff(subject.path, old, new))


def _commit(writer: Writer, subject: Function) -> None:
    writer.ask("Looks good. Commit it.")
    if isinstance(writer, ClaudeCodeWriter):
        writer.use("", "Skill", {"skill": "commit"}, "Use a short imperative subject, and say why in the body.")
    writer.run("", "git status --short", f" M {subject.path}")
    message = f"Allow {subject.thing}s without a {subject.field}"
    writer.run("", f"git commit -am '{message}'", f"[main {writer.chance.getrandbits(28):07x}] {message}")
    writer.reply(Text("Committed."))
    writer.now += writer.chance.choice(PAUSES)
