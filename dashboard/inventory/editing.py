"""Checks a change to a tenant's filter, and makes it."""

from typing import Annotated, Literal

from ninja.errors import HttpError
from pydantic import BaseModel, StringConstraints

from dashboard.access import Viewer
from dashboard.filters import Selection
from dashboard.inventory.lists import listed, may_edit, why_locked
from dashboard.inventory.removals import Target, remove_as
from dashboard.inventory.reports.toolfilter import named_by_rule
from dashboard.inventory.survey import survey
from dashboard.models import NAME_LENGTH
from dashboard.reports.matches import Matches
from dashboard.toolfilter import store
from proxy.declarations import MCP_PREFIX, SKILL_PREFIX

MAX_EXCLUSIONS = 500
Name = Annotated[str, StringConstraints(strip_whitespace=True, max_length=NAME_LENGTH, pattern=r"^[^\x00-\x1f]*$")]
_CANNOT_BE_FILTERED = {
    "deferred": "{} is deferred: only its name is sent, and the agent's tool search needs that. Remove it in the agent",
    "provider_tool": "{} is defined by the provider, and the filter never removes such a tool",
}


class ListEdit(BaseModel):
    kind: Target
    name: Name = ""
    server: Name = ""
    action: Literal["exclude", "include"]

    @property
    def rule(self) -> str:
        if self.kind == "mcp_server":
            name = (self.server or self.name).removeprefix(MCP_PREFIX)
        else:
            name = self.name.removeprefix(SKILL_PREFIX) if self.kind == "skill" else self.name
        if not name:
            raise HttpError(400, "bad name: it is empty")
        return remove_as(self.kind, name)


def edit(viewer: Viewer, change: ListEdit) -> None:
    """Always of the viewer's own list."""
    if not may_edit(viewer):
        raise HttpError(403, "only loopback and --dashboard-trusted-cidrs may change the filter")
    if why := why_locked(viewer, viewer.tenant):
        raise HttpError(409, why)
    rule, stored = change.rule, store.listed(viewer.tenant)
    if change.action == "exclude":
        _check_exclusion(viewer, rule, stored)
        store.exclude(viewer.tenant, rule)
    elif rule not in stored and rule in listed(viewer, viewer.tenant):
        raise HttpError(409, f"{rule} is listed in the configuration, under components.toolfilter.remove")
    else:
        store.include(viewer.tenant, rule)


def _check_exclusion(viewer: Viewer, rule: str, stored: list[str]) -> None:
    retained = survey(Matches(Selection(tenant=viewer.tenant)))
    entries = [tally.entry for tally in named_by_rule(retained)[rule]]
    # By the name and what was seen of it: the kind is only the caller's word.
    yours = rule.startswith((MCP_PREFIX, SKILL_PREFIX)) or any(entry.yours for entry in entries)
    if not yours and not viewer.manager:
        raise HttpError(403, f"{rule} is one of the agent's own tools, which only a manager may remove")
    if entries and all(entry.kept in _CANNOT_BE_FILTERED for entry in entries):
        raise HttpError(409, _CANNOT_BE_FILTERED[entries[0].kept].format(rule))
    if len(stored) >= MAX_EXCLUSIONS and rule not in stored:
        raise HttpError(409, f"the list holds {MAX_EXCLUSIONS} names at most; list whole servers instead")
