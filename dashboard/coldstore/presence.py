"""Tells the real store from the empty folder that is left when it is unmounted, and from somebody else's."""

import logging
import secrets

from dashboard.archive import ArchiveUnreachable
from dashboard.coldstore.models import ArchivedSession, StoreMarker
from dashboard.coldstore.objects import ROOT
from dashboard.coldstore.remote import Remote

log = logging.getLogger(__name__)


class Absent(ArchiveUnreachable):
    """The remote answers, but it is not the store that was in use."""


def require_store(remote: Remote) -> None:
    """Writes nothing."""
    if not _is_marked(remote):
        _require_adoptable(remote)


def mark_store(remote: Remote) -> None:
    """Like `require_store`, and leaves our marker in a store that has none. Call it in the housekeeping turn."""
    marker = StoreMarker.objects.first() or StoreMarker.objects.create(path=f"{ROOT}/.store-{secrets.token_hex(8)}")
    if not _is_marked(remote):
        try:
            _require_adoptable(remote)
        except Absent:
            advice = "If the store is lost for good, create the file %s there to go on without it."
            log.warning(
                f"%s is not the cold storage that was in use. Is it mounted? {advice}", remote.name, marker.path
            )
            raise
        remote.put(marker.path, b"context-guru deletes nothing locally unless this file is here.\n")
        remote.make_private(ROOT)
    if marker.remote != remote.name:
        marker.remote = remote.name
        marker.save()


def require_marker(remote: Remote) -> None:
    """After a write, which may itself have made a folder look like the store."""
    if not _is_marked(remote):
        raise Absent("Cold storage went away while it was being written to.")


def _is_marked(remote: Remote) -> bool:
    marker = StoreMarker.objects.first()
    return marker is not None and marker.path in remote.files(ROOT, recursive=False)


def _require_adoptable(remote: Remote) -> None:
    """A store with no marker is ours if it holds what the index lists, or if it is new to us and nothing is listed."""
    marker, index = StoreMarker.objects.first(), ArchivedSession.objects.all()
    if index.exists():
        stored = set(remote.files(ROOT, recursive=True))
        if any(session.path in stored for session in index.iterator()):
            return
    elif marker is None or marker.remote != remote.name:
        return
    raise Absent("Cold storage is not where it was. It may not be mounted.")
