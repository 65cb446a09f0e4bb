"""Project names say what someone works on, so they are content. They are taken out wherever an answer leaves."""

from typing import Any

from ninja.errors import HttpError

from dashboard.access import Viewer

FIELDS = ("project", "projects")
"""What a field that holds a name, or a list of them, must be called."""


def without_projects(data: Any) -> Any:
    """A JSON document with those fields emptied, at any depth."""
    if isinstance(data, list):
        return [without_projects(each) for each in data]
    if isinstance(data, dict):
        return {
            key: value[:0] if key in FIELDS and isinstance(value, str | list) else without_projects(value)
            for key, value in data.items()
        }
    return data


def require_projects(viewer: Viewer) -> None:
    """To group by project. Also to filter by it, since the count would confirm a guess."""
    if not viewer.reads_content:
        who = "a signed-in browser" if viewer.hosted else "loopback and --dashboard-trusted-cidrs"
        raise HttpError(403, f"only {who} may use project names")
