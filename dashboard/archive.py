"""What the dashboard asks of cold storage. The `DASHBOARD_ARCHIVE` setting names the class that answers."""

from typing import Any

from django.conf import settings
from django.db.models import QuerySet
from django.utils.module_loading import import_string

from dashboard.models import Request
from proxy.errors import GuruError


class ArchiveUnreachable(GuruError):
    """Cold storage did not answer. What it holds is safe."""


class Archive:
    """No cold storage: nothing is there, and whatever retention wants to delete may go."""

    remote = ""

    def entry(self, tenant: str | None, session_id: str) -> dict[str, Any] | None:
        """A session's row in the local index, with its `tenant_id`. No network. A tenant of None is any."""
        return None

    def fetch(self, tenant: str, session_id: str) -> list[dict[str, Any]] | None:
        """Its requests in the shape of /api/requests/{id}; None if never uploaded. May raise `ArchiveUnreachable`."""
        return None

    def release(self, doomed: QuerySet[Request], *, text_only: bool) -> QuerySet[Request]:
        """Called before retention deletes these requests, or only their text. Returns those that it may."""
        return doomed


def archive() -> Archive:
    found: Archive = import_string(settings.DASHBOARD_ARCHIVE)()
    return found
