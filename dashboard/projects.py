"""Project names say what someone works on, so they are content. They are taken out wherever an answer leaves.

So do the names of their tools, skills and runs, which an account's own token may read and its team's lead may not.
"""

from typing import Any

from ninja.errors import HttpError

from dashboard.access import Viewer

FIELDS = ("project", "projects")
"""What a field that holds a name, or a list of them, must be called."""


def hidden_fields(viewer: Viewer | None) -> tuple[str, ...]:
    if viewer and viewer.in_team_view:
        return *FIELDS, "run", "tools_called"
    return () if viewer and viewer.reads_projects else FIELDS


def without(fields: tuple[str, ...], data: Any) -> Any:
    """A JSON document with those fields emptied, at any depth."""
    if isinstance(data, list):
        return [without(fields, each) for each in data]
    if isinstance(data, dict):
        return {
            key: value[:0] if key in fields and isinstance(value, str | list) else without(fields, value)
            for key, value in data.items()
        }
    return data


def require_projects(viewer: Viewer) -> None:
    """To group by project. Also to filter by it, since the count would confirm a guess."""
    require_own_names(viewer)
    if not viewer.reads_projects:
        who = "a signed-in browser" if viewer.hosted else "loopback and --dashboard-trusted-cidrs"
        raise HttpError(403, f"only {who} may use project names")


def require_own_names(viewer: Viewer) -> None:
    """For what is listed or filtered by the name of a project, tool, skill or run."""
    if viewer.in_team_view:
        raise HttpError(403, "a team's lead sees its figures, and not the names of its projects, tools, skills or runs")
