"""The tools of a request one by one, and the request without some of its tools and skills."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from proxy.declarations import MCP_PREFIX, rules_for, server_of
from proxy.dialects.conversation import Conversation
from proxy.dialects.instructions import written_by_the_agent
from proxy.dialects.listings import without_skills
from proxy.dialects.memo import kept_with
from proxy.dialects.messages import Message
from proxy.dialects.preamble import System, Tool, Tools
from proxy.dialects.spans import Path, array, dumps, loads, locate, pieces, splice, with_member

_OPENCODE_BUILT_IN = ("apply_patch", "plan_enter", "plan_exit", "list_mcp_", "read_mcp_")


class Member(NamedTuple):
    """A tool that the model can call, whether it stands in the list itself or in one of its namespaces."""

    name: str
    tool: Tool
    holder: Tool
    """The item of the list."""

    @property
    def deferred(self) -> bool:
        return bool(self.tool.definition.get("defer_loading"))

    @property
    def provider_typed(self) -> bool:
        return self.tool.definition.get("type") not in (None, "function", "custom")


def qualified(namespace: object, name: object) -> str:
    """Codex gives each MCP server a namespace. Its tools are named here as other agents name them."""
    if isinstance(namespace, str) and namespace.startswith(MCP_PREFIX):
        return f"{namespace.removesuffix('__')}__{name}"
    return str(name)


def opencode_server(tool: str, known: Iterable[str]) -> str:
    """opencode writes `<server>_<tool>`, so a server with `_` in its name must be known from elsewhere."""
    if "_" not in tool or tool.startswith(_OPENCODE_BUILT_IN):
        return ""
    return max((name for name in known if tool.startswith(f"{name}_")), key=len, default=tool.partition("_")[0])


@kept_with
def members_of(tools: Tools) -> list[Member]:
    found = []
    for holder in tools.declared:
        inner = holder.definition.get("tools") if holder.definition.get("type") == "namespace" else None
        if isinstance(inner, list) and all(isinstance(each, dict) for each in inner):
            for raw, definition in zip(pieces(holder.raw, locate(holder.raw, ["tools"])), inner, strict=True):
                found.append(Member(qualified(holder.name, definition.get("name")), Tool(raw, definition), holder))
        else:
            found.append(Member(holder.name, holder, holder))
    return found


def forced_tools(conversation: Conversation) -> frozenset[str]:
    """Every name in `tool_choice`. A provider refuses a choice of something that is not declared."""

    def names(value: object) -> Iterator[str]:
        if isinstance(value, dict) and "name" in value:
            yield qualified(value.get("namespace"), value["name"])
        for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
            yield from names(inner)

    return frozenset(names(conversation.value("tool_choice")))


class FewerTools(NamedTuple):
    raw: bytes
    cut: list[Member]


@kept_with
def without_tools(tools: Tools, rules: frozenset[str], spared: frozenset[str]) -> FewerTools:
    """Running threads repeat this on every request, so its result can never change."""
    # A deferred tool costs nothing until a search refers to it, and must be declared from then on.
    loaded = [member for member in members_of(tools) if not member.deferred]
    cut = [
        member
        for member in loaded
        if not member.provider_typed
        and member.name not in spared
        and not rules.isdisjoint(rules_for(member.name, server_of(member.name)))
    ]
    if len(cut) == len(loaded):
        cut = cut[:-1]
    return FewerTools(_list_without(tools, cut) if cut else tools.raw, cut)


def _list_without(tools: Tools, cut: list[Member]) -> bytes:
    gone, touched = {member.tool for member in cut}, {member.holder for member in cut}
    left: dict[Tool, list[bytes]] = {}
    for member in members_of(tools):
        if member.holder in touched and member.tool not in gone:
            left.setdefault(member.holder, []).append(member.tool.raw)
    kept: list[bytes] = []
    markable = None
    for tool in tools.declared:
        if tool not in touched or tool in left:
            markable = markable if tool.definition.get("defer_loading") else len(kept)
            kept.append(with_member(tool.raw, "tools", array(left[tool])) if tool in left else tool.raw)
        elif (mark := tool.definition.get("cache_control")) and markable is not None:
            # The client's breakpoint stays where it was in the list. Of two, the earlier may be the longer lived.
            mark = loads(kept[markable]).get("cache_control") or mark
            kept[markable] = with_member(kept[markable], "cache_control", dumps(mark))
    return array(kept)


class FewerSkills(NamedTuple):
    raw: bytes
    cut: list[tuple[str, str]]
    """The name and text of each."""


@kept_with
def without_listed_skills(source: Message | System, raw: bytes, names: frozenset[str]) -> FewerSkills:
    """`raw` is the message or the system prompt as it stands in the draft."""
    value, patches, cut = loads(raw), [], []
    role, content, root = (
        ("system", value, ()) if isinstance(source, System) else (source.role, value["content"], ("content",))
    )
    for path, text in _texts(content, root):
        left, skills = without_skills(text, names) if written_by_the_agent(role, text) else (text, [])
        if skills:
            patches.append((*locate(raw, path), dumps(left)))
            cut += skills
    return FewerSkills(splice(raw, patches), cut)


def _texts(content: object, root: Path) -> Iterator[tuple[Path, str]]:
    if isinstance(content, str):
        yield root, content
    for at, block in enumerate(content if isinstance(content, list) else ()):
        if isinstance(text := block.get("text"), str):
            yield (*root, at, "text"), text
