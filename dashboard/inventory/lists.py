"""A tenant's whole filter list: what was ticked on the page, and what the configuration names."""

from typing import Literal

from dashboard.access import Viewer
from dashboard.toolfilter import store
from proxy.levers.toolfilter import Toolfilter

Source = Literal["dashboard", "config"]


def why_locked(viewer: Viewer, tenant: str) -> str:
    return viewer.locks(tenant).get("tool_filter", "")


def ticked(viewer: Viewer, tenant: str) -> list[str]:
    """Under a lock they stay stored, and do not apply."""
    return [] if why_locked(viewer, tenant) else store.listed(tenant)


def listed(viewer: Viewer, tenant: str) -> dict[str, Source]:
    (step,) = viewer.config(tenant).build([Toolfilter.name])
    assert isinstance(step, Toolfilter)
    sources: dict[str, Source] = dict.fromkeys(ticked(viewer, tenant), "dashboard")
    sources.update(dict.fromkeys(step.remove, "config"))
    return sources


def may_edit(viewer: Viewer) -> bool:
    return viewer.hosted or viewer.manager
