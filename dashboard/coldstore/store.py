"""Moves sessions to cold storage and reads them back: upload, verify, index, and only then let anything go."""

import logging
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.forms import model_to_dict

from dashboard import health
from dashboard.archive import Archive, ArchiveDamaged, ArchiveUnreachable
from dashboard.coldstore import objects
from dashboard.coldstore.models import ArchivedSession, Upload
from dashboard.coldstore.objects import Detail
from dashboard.coldstore.presence import mark_store, require_marker, require_store
from dashboard.coldstore.remote import NotFound, Remote
from dashboard.database import metrics_connection
from dashboard.models import Request
from dashboard.reports.detail import details

log = logging.getLogger(__name__)

_PAGE = 200
_DOWN = "Cold storage is not answering. Archived text cannot be opened, and old sessions are kept until it is back."


def is_down() -> bool:
    """As of the latest attempt by any worker. It does not ask the remote."""
    return "archive" in health.troubles()


@contextmanager
def _reporting_outage() -> Iterator[None]:
    try:
        yield
    except ArchiveUnreachable as error:
        if not isinstance(error, ArchiveDamaged):
            health.degraded("archive", _DOWN)
        raise


class ColdStore(Archive):
    def __init__(self) -> None:
        self._remote = Remote(settings.COLD_STORAGE)
        self.remote = self._remote.name

    def entry(self, tenant: str | None, session_id: str) -> dict[str, Any] | None:
        found = ArchivedSession.objects.filter(session_id=session_id).order_by("first_ts")
        session = (found if tenant is None else found.filter(tenant_id=tenant)).first()
        return model_to_dict(session, exclude=["id"]) if session else None

    def fetch(self, tenant: str, session_id: str) -> list[Detail] | None:
        session = ArchivedSession.objects.filter(tenant_id=tenant, session_id=session_id).first()
        if session is None:
            return None
        with _reporting_outage():
            archived = self._download(session)
        health.working("archive")
        if not archived:
            return None
        return objects.merged(archived, _details(_rows_of(tenant, session_id).filter(upload=None)))

    def release(self, doomed: QuerySet[Request], *, text_only: bool) -> QuerySet[Request]:
        if not self.remote:
            return doomed
        # Also when all is uploaded already: the local copy may be the only one left.
        if not is_down():
            self.probe()
        released = doomed.filter(upload__isnull=False)
        for tenant, session_id in doomed.order_by().values_list("tenant_id", "session_id").distinct():
            if is_down():
                return doomed.none()
            if not self._secure(doomed, tenant, session_id, full=not text_only):
                released = released.exclude(tenant_id=tenant, session_id=session_id)
        return released

    def probe(self) -> None:
        """Asks the remote whether it is there, and has the page say so."""
        with suppress(ArchiveUnreachable), _reporting_outage():
            mark_store(self._remote)
            health.working("archive")

    def purge(self, tenant: str) -> Counter[str]:
        """Removes a tenant's objects, then its index. Raises `ArchiveUnreachable`, and can then be tried again."""
        index, removed = ArchivedSession.objects.filter(tenant_id=tenant), 0
        if self.remote or index.exists():
            with _reporting_outage():
                mark_store(self._remote)
                # The whole directory, so that no broken-off upload stays either.
                removed = self._remote.remove_all(objects.directory_of(tenant))
                require_marker(self._remote)
        Upload.objects.filter(request__tenant_id=tenant).delete()
        return Counter(objects=removed, archives=index.delete()[0])

    def _download(self, session: ArchivedSession) -> list[Detail]:
        """Empty if somebody has removed the object."""
        try:
            return objects.unpack(self._remote.get(session.path))
        except NotFound:
            require_store(self._remote)
            return []

    def _secure(self, doomed: QuerySet[Request], tenant: str, session_id: str, *, full: bool) -> bool:
        """Sees to it that a verified object holds the session."""
        known = ArchivedSession.objects.filter(tenant_id=tenant, session_id=session_id).first()
        missing = doomed.filter(tenant_id=tenant, session_id=session_id, upload=None)
        if known and (known.full_path or not full) and not missing.exists():
            return True
        try:
            with _reporting_outage():
                self._upload(known or ArchivedSession(tenant_id=tenant, session_id=session_id), full=full)
        except ArchiveUnreachable as error:
            log.warning("Session %s stays here: %s", session_id, error)
            return False
        return True

    def _upload(self, session: ArchivedSession, *, full: bool) -> None:
        earlier, full = session.path, full or bool(session.full_path)
        local = _details(_rows_of(session.tenant_id, session.session_id))
        requests = objects.merged(self._download(session) if earlier else [], local)
        path = objects.path_of(session.tenant_id, session.session_id, requests[-1]["ts"], full=full)
        content = objects.pack(requests)
        (self._remote.replace if path == earlier else self._remote.put)(path, content)
        require_marker(self._remote)

        session.first_ts, session.last_ts = requests[0]["ts"], requests[-1]["ts"]
        session.requests = sum(each["kind"] == "request" for each in requests)
        session.full_path, session.full_bytes = (path, len(content)) if full else ("", 0)
        session.content_path, session.content_bytes = ("", 0) if full else (path, len(content))
        session.archived_at = int(time.time() * 1000)
        with transaction.atomic(using=metrics_connection().alias):
            session.save()
            Upload.objects.bulk_create([Upload(request_id=each["id"]) for each in local], ignore_conflicts=True)
        if earlier and earlier != path:
            # One that stays is only a duplicate.
            with suppress(ArchiveUnreachable):
                self._remote.remove(earlier)


def _rows_of(tenant: str, session_id: str) -> QuerySet[Request]:
    return Request.objects.filter(tenant_id=tenant, session_id=session_id)


def _details(rows: QuerySet[Request]) -> list[Detail]:
    ids = list(rows.values_list("id", flat=True))
    pages = (Request.objects.filter(id__in=ids[start : start + _PAGE]) for start in range(0, len(ids), _PAGE))
    return [detail.model_dump(mode="json") for page in pages for detail in details(page, text=True)]
