"""Who holds each credential seen in the last minute.

The event loop only reads memory. One thread does all of the database work, so a lookup can never store what a later
change has already replaced.
"""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from dataclasses import dataclass

from django.db import Error
from django.db.models import Max, prefetch_related_objects
from django.utils import timezone

from dashboard import health
from proxy.errors import Refused
from tenants.locks.models import Lock
from tenants.models import AgentKey, AuditEntry, Service, Tenant, Token
from tenants.signals import account_changed
from tenants.strategies.plan import running
from tenants.traffic.database_thread import PATIENCE_S, DatabaseThread
from tenants.traffic.tenancy import Tenancy, ends_holds, tenancy_of

log = logging.getLogger(__name__)

REMEMBER_S = 60
_BATCH_SIZE = 500
_NOTE_USE_EVERY_S = 60
_TROUBLE = "The accounts database is not answering. Agents that were active in the last minute keep working."


@dataclass(slots=True)
class _Known:
    tenancy: Tenancy
    seen_at: float
    noted_at: float = float("-inf")


@dataclass(frozen=True)
class _Batch:
    """Credentials that are looked up together, as all of them are after a restart."""

    digests: set[str]
    found: Future[dict[str, Tenancy]]


class Directory:
    def __init__(self, has_headroom: Callable[[str], bool], now: Callable[[], float] = time.monotonic) -> None:
        self._has_headroom, self._now = has_headroom, now
        self._withdrawals: Counter[str] = Counter()
        self._known: dict[str, _Known] = {}
        self._thread = DatabaseThread(now)
        self._next_batch: _Batch | None = None
        self._batch_lock = threading.Lock()
        self._last_change: int | None = None

    def recent(self, digest: str) -> Tenancy | None:
        known, now = self._known.get(digest), self._now()
        if known is None or now - known.seen_at > REMEMBER_S:
            return None
        known.seen_at = now
        return known.tenancy

    async def look_up(self, digest: str) -> Tenancy | None:
        try:
            return (await self._thread.aresult(self._join_batch(digest))).get(digest)
        except Error:
            message = "context-guru cannot check this token: its accounts database is not answering."
            raise Refused(503, "accounts_unavailable", message, retry_after=PATIENCE_S) from None

    def catch_up(self, **_: object) -> None:
        """Applies the changes that were committed so far. Blocks."""
        try:
            self._thread.result(self._thread.submit(self._catch_up))
        except Error:
            health.degraded("database", _TROUBLE)
        else:
            health.working("database")

    def tidy(self) -> None:
        """Notes which accounts are in use, and forgets the others. Blocks."""
        try:
            self._thread.result(self._thread.submit(self._tidy))
        except Error as error:
            log.debug("The use of tokens was not noted: %s", error)

    def close(self) -> None:
        self._thread.close()

    def _join_batch(self, digest: str) -> Future[dict[str, Tenancy]]:
        with self._batch_lock:
            batch = self._next_batch
            if batch is None or batch.found.running() or batch.found.done() or len(batch.digests) >= _BATCH_SIZE:
                digests = set[str]()
                batch = self._next_batch = _Batch(digests, self._thread.submit(lambda: self._look_up(digests)))
            batch.digests.add(digest)
        return batch.found

    def _look_up(self, digests: set[str]) -> dict[str, Tenancy]:
        with self._batch_lock:
            sought = list(digests)
        if self._last_change is None:
            self._catch_up()
        found = self._load(sought)
        self._known |= {digest: _Known(tenancy, self._now()) for digest, tenancy in found.items()}
        return found

    def _catch_up(self) -> None:
        if self._last_change is None:
            self._last_change = AuditEntry.objects.aggregate(last=Max("id"))["last"] or 0
        newer = AuditEntry.objects.filter(id__gt=self._last_change).order_by("id")
        if not (changes := list(newer.values_list("id", "target", "field", "after"))):
            return
        self._withdrawals.update(target for _, target, field, after in changes if ends_holds(field, after))
        targets = {target for _, target, _, _ in changes}
        stale = [digest for digest, known in self._known.items() if targets & {"", known.tenancy.id}]
        fresh = self._load(stale)
        for digest in stale:
            if digest in fresh:
                self._known[digest].tenancy = fresh[digest]
            else:
                del self._known[digest]
        self._last_change = changes[-1][0]
        for _, target, field, after in changes:
            account_changed.send_robust(AuditEntry, tenant=target, field=field, after=after)

    def _tidy(self) -> None:
        now = self._now()
        due = {digest: each for digest, each in self._known.items() if each.seen_at - each.noted_at > _NOTE_USE_EVERY_S}
        for digest in [digest for digest, each in self._known.items() if now - each.seen_at > REMEMBER_S]:
            del self._known[digest]
        if due:
            Token.objects.filter(digest__in=due).update(last_used_at=timezone.now())
            Tenant.objects.filter(pk__in={each.tenancy.id for each in due.values()}).update(last_seen_at=timezone.now())
        for each in due.values():
            each.noted_at = now

    def _load(self, digests: Iterable[str]) -> dict[str, Tenancy]:
        tokens = Token.objects.for_agents().filter(digest__in=digests, revoked_at=None).select_related("tenant")
        keys = AgentKey.objects.filter(digest__in=digests).select_related("tenant")
        owners = {token.digest: token.tenant for token in tokens} | {key.digest: key.tenant for key in keys}
        ends = {token.digest: token.expires_at for token in tokens}
        default = Service.current().default_config if owners else ""
        strategies, locks = (running(), list(Lock.objects.all())) if owners else ([], [])
        prefetch_related_objects(list(owners.values()), "session_overrides")
        return {
            digest: tenancy_of(owner, default, self._may_ping(owner.pk), strategies, locks).until(ends.get(digest))
            for digest, owner in owners.items()
        }

    def _may_ping(self, tenant: str) -> Callable[[], bool]:
        """A request that was under way during an opt-out is held after the release, and must still not be pinged."""
        withdrawals = self._withdrawals[tenant]
        return lambda: self._withdrawals[tenant] == withdrawals and self._has_headroom(tenant)
