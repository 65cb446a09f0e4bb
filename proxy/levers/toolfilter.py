from collections.abc import Iterator
from functools import lru_cache
from typing import Annotated

from pydantic import StringConstraints

from proxy.declarations import MCP_PREFIX, SKILL_PREFIX, rules_for, server_of
from proxy.dialects.instructions import instructions_of, listing_messages, system_prompt
from proxy.dialects.toolbox import forced_tools, members_of, opencode_server, without_listed_skills, without_tools
from proxy.levers.base import PREAMBLE, Decision, Effect, Lever, Outgoing, Situation
from proxy.tokens import count_recurring

_as_set = lru_cache(maxsize=256)(frozenset[str])


class Toolfilter(Lever):
    """Leave the tools, MCP servers and skills that you list out of new threads."""

    name = "toolfilter"
    gates = {
        "nothing_listed": "No tool or skill is switched off",
        "nothing_to_remove": "The request declared nothing that is switched off",
        "declarations_left_out": "It left out what is switched off",
    }
    order = 10
    per_thread = True
    line = "decl_filter_usd"

    remove: tuple[Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)], ...] = ()
    """Each is a tool's name, `mcp__<server>` for all of a server's tools, or `skill__<name>`."""

    def decide(self, situation: Situation) -> Decision | None:
        """The rules are kept, not their matches, since a server may connect later."""
        conversation, rules = situation.conversation, {*self.remove, *situation.excluded_tools}
        # A client that has the provider store its turns goes on with deltas, which no record could be found for.
        if not rules or conversation.replies or conversation.continues or conversation.value("store") is True:
            return None
        prompt = system_prompt(conversation)
        if situation.agent == "opencode":
            known = {*map(server_of, rules), *(server for each in prompt for server in each.servers)} - {""}
            servers = {each.name: opencode_server(each.name, known) for each in members_of(conversation.tools)}
            rules |= {name for name, server in servers.items() if server and MCP_PREFIX + server in rules}
        needed = forced_tools(conversation).union(*(each.words() for each in prompt))
        spared = [name for name in needed if not rules.isdisjoint(rules_for(name, server_of(name)))]
        return {"removed": sorted(rules), "spared": sorted(spared)}

    def why_not(self, situation: Situation, decision: Decision | None) -> str:
        if not (listed := {*self.remove, *situation.excluded_tools}):
            return "nothing_listed"
        return "nothing_to_remove" if decision and listed <= set(decision["removed"]) else "thread_began_earlier"

    @classmethod
    def apply(cls, decision: Decision, outgoing: Outgoing) -> Effect | None:
        conversation, rules = outgoing.conversation, tuple(decision["removed"])
        spared = _as_set(tuple(decision["spared"])) | forced_tools(conversation)
        raw, tools = without_tools(conversation.tools, _as_set(rules), spared)
        if tools:
            outgoing.draft.tools = raw
        skills = list(_remove_skills(outgoing, names)) if (names := _skills_in(rules)) else []
        if not (tools or skills):
            return None

        def fewer_tokens() -> Iterator[tuple[int, int]]:
            yield PREAMBLE, sum(member.tool.tokens for member in tools)
            yield from ((at, count_recurring(text)) for at, _, text in skills)

        left_out = frozenset([*(member.name for member in tools), *(SKILL_PREFIX + name for _, name, _ in skills)])
        return Effect(event="declarations_left_out", fewer_tokens=fewer_tokens, left_out=left_out)


@lru_cache(maxsize=256)
def _skills_in(rules: tuple[str, ...]) -> frozenset[str]:
    return frozenset(rule.removeprefix(SKILL_PREFIX) for rule in rules if rule.startswith(SKILL_PREFIX))


def _remove_skills(outgoing: Outgoing, names: frozenset[str]) -> Iterator[tuple[int, str, str]]:
    """Yields the place, name and text of each."""
    conversation, draft, folded = outgoing.conversation, outgoing.draft, outgoing.history.folded()
    if instructions_of(conversation.system).skills:
        raw, cut = without_listed_skills(conversation.system, draft.system or conversation.system.raw, names)
        draft.system = raw if cut else draft.system
        yield from ((PREAMBLE, *skill) for skill in cut)
    for index in listing_messages(conversation):
        if index not in folded:
            raw, cut = without_listed_skills(conversation.messages[index], draft.message(index)[0], names)
            if cut:
                draft.replaced[index] = [raw]
            yield from ((index, *skill) for skill in cut)
