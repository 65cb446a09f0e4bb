"""What the dashboard asks of cold storage. The `DASHBOARD_ARCHIVE` setting names the class that answers."""

from typing import Any

from django.conf import settings
from django.db.models import QuerySet
from django.utils.module_loading import import_string

from dashboard.access import Viewer
from dashboard.models import Request
from proxy.errors import GuruError


class ArchiveUnreachable(GuruError):
    """Cold storage did not answer."""


class ArchiveDamaged(ArchiveUnreachable):
    """One object cannot be read. The remote may be well."""


class Archive:
    """No cold storage: nothing is there, and whatever retention wants to delete may go."""

    remote = ""

    def remote_for(self, viewer: Viewer) -> str:
        """Where it is, is the operator's business. Others learn only that there is one."""
        return self.remote if viewer.manager or not self.remote else "cold storage"

    def entry(self, tenant: str | None, session_id: str) -> dict[str, Any] | None:
        """A session's row in the local index, with its `tenant_id`. No network. A tenant of None is any."""
        return None

    def fetch(self, tenant: str, session_id: str) -> list[dict[str, Any]] | None:
        """Its requests in the shape of /api/requests/{id}; None if it has no object. May raise `ArchiveUnreachable`."""
        return None

    def release(self, doomed: QuerySet[Request], *, text_only: bool) -> QuerySet[Request]:
        """Called before retention deletes these requests, or only their text. Returns those that it may."""
        return doomed


def archive() -> Archive:
    found: Archive = import_string(settings.DASHBOARD_ARCHIVE)()
    return found
