"""The tool filter: chooses what a new thread goes without, and leaves it out of each of its requests."""

from functools import lru_cache

import msgspec

from proxy.components.toolfilter import Toolfilter
from proxy.declarations import MCP_PREFIX, SKILL_PREFIX, rules_for, server_of
from proxy.dialects.conversation import Conversation
from proxy.dialects.instructions import instructions_in, instructions_of, system_prompt
from proxy.dialects.toolbox import forced_tools, members_of, opencode_server, without_listed_skills, without_tools
from proxy.ledger.records import ThreadSettings
from proxy.pipeline.identity import agent_name
from proxy.pipeline.request import Request, Shaped, StepTrace

_as_set = lru_cache(maxsize=256)(frozenset[str])


def _listed(request: Request) -> set[str] | None:
    """None if the filter is not among the request's steps."""
    step = next((step for step in request.steps if isinstance(step, Toolfilter)), None)
    return None if step is None else {*step.remove, *request.caller.excluded_tools}


def with_removals(head: ThreadSettings, request: Request, conversation: Conversation) -> ThreadSettings:
    """For a thread's first request. The rules are kept, not their matches, since a server may connect later."""
    # A client that has the provider store its turns goes on with deltas, which no record could be found for.
    if not (rules := _listed(request)) or conversation.value("store") is True:
        return head
    prompt = system_prompt(conversation)
    if agent_name(request.headers) == "opencode":
        known = {*map(server_of, rules), *(server for each in prompt for server in each.servers)} - {""}
        names = [member.name for member in members_of(conversation.tools)]
        rules |= {name for name in names if (server := opencode_server(name, known)) and MCP_PREFIX + server in rules}
    needed = forced_tools(conversation).union(*(each.words() for each in prompt))
    spared = [name for name in needed if not rules.isdisjoint(rules_for(name, server_of(name)))]
    return msgspec.structs.replace(head, removed=tuple(sorted(rules)), spared=tuple(sorted(spared)))


def remove_tools(shaped: Shaped) -> None:
    conversation, head = shaped.conversation, shaped.entry.record.head
    if head.removed:
        spared = _as_set(head.spared) | forced_tools(conversation)
        raw, shaped.cut_tools = without_tools(conversation.tools, _as_set(head.removed), spared)
        shaped.draft.tools = raw if shaped.cut_tools else None


@lru_cache(maxsize=256)
def _skills_in(rules: tuple[str, ...]) -> frozenset[str]:
    return frozenset(rule.removeprefix(SKILL_PREFIX) for rule in rules if rule.startswith(SKILL_PREFIX))


def remove_skills(shaped: Shaped) -> None:
    """Works on the draft, so it follows the other edits of single texts."""
    if not (names := _skills_in(shaped.entry.record.head.removed)):
        return
    conversation, draft, folded = shaped.conversation, shaped.draft, shaped.history.folded()
    if instructions_of(conversation.system).skills:
        raw, cut = without_listed_skills(conversation.system, draft.system or conversation.system.raw, names)
        if cut:
            draft.system, shaped.cut_skills[None] = raw, cut
    for index, instructions in instructions_in(conversation):
        if instructions.skills and index not in folded:
            raw, cut = without_listed_skills(conversation.messages[index], draft.message(index)[0], names)
            if cut:
                draft.replaced[index], shaped.cut_skills[index] = [raw], cut


def filter_run(request: Request, shaped: Shaped) -> dict[str, StepTrace]:
    """What the filter did, by its name; empty if it is not among the steps."""
    listed, head, run = _listed(request), shaped.entry.record.head, StepTrace()
    if listed is None or head.arm == "control":
        return {}
    if shaped.cut_tools or shaped.cut_skills:
        run.decline("declarations_left_out")
        run.mutated = shaped.entry.parent is None
    elif not listed:
        run.decline("nothing_listed")
    else:
        run.decline("nothing_to_remove" if listed <= set(head.removed) else "thread_began_earlier")
    return {Toolfilter.name: run}
