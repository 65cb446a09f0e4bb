"""Bills a background response once, when a later fetch shows its usage.

What its row needs waits in the ledger's store, sealed under the response's id, so any worker can finish it.
"""

import logging
from dataclasses import dataclass

import msgspec

from proxy.accounting.reported import asked_tariff, header
from proxy.ledger.sealing import row_id, seal, secret, unseal
from proxy.ledger.store import LedgerRow, LedgerStore, LedgerUnavailable
from proxy.outcome import Money, Outcome, Sink
from proxy.pipeline.request import Prepared
from proxy.pricing import Prices
from proxy.usage import Billed

log = logging.getLogger(__name__)
_KEPT_SECONDS = 30 * 86400
_COLUMNS = (
    *("ts", "session_id", "thread", "provider", "route", "model", "agent", "project", "run"),
    *("subscription", "preset", "mode", "bypassed", "experiment", "arm"),
)


@dataclass(frozen=True, kw_only=True)
class BackgroundBills:
    """Its methods block."""

    prices: Prices
    store: LedgerStore
    book: Sink

    def expect(self, prepared: Prepared, response_id: str) -> bool:
        """Whether the request's row can wait for the usage."""
        outcome = header(prepared)
        record = msgspec.json.encode([{name: getattr(outcome, name) for name in _COLUMNS}, asked_tariff(prepared)])
        try:
            key = self._key(outcome.tenant_id, response_id)
            return self.store.insert(_row(row_id(key), outcome.tenant_id, prepared.sent_at, seal(key, record)))
        except LedgerUnavailable as error:
            log.warning("a background response will have no cost: %s", error)
            return False

    def settle(self, tenant: str, response_id: str, billed: Billed) -> None:
        """Does nothing for a response that was billed before, or that did not start here."""
        try:
            key = self._key(tenant, response_id)
            rows = self.store.fetch([row_id(key)])
            if not (rows and self.store.insert(_row(row_id(secret(key, b"billed")), tenant, rows[0].sent_at, b""))):
                return
        except LedgerUnavailable as error:
            log.warning("a background response is not billed until it is fetched again: %s", error)
            return
        columns, asked = msgspec.json.decode(unseal(key, rows[0].record))
        charge = self.prices.charge(billed, columns["model"], at=rows[0].sent_at, asked=asked)
        self.book(
            Outcome(
                **columns,
                tenant_id=tenant,
                response_id=response_id,
                usage=billed.total,
                money=Money.of(charge) if charge else None,
                token_accounting="complete" if charge and charge.complete else "partial",
            )
        )

    def _key(self, tenant: str, response_id: str) -> bytes:
        return secret(self.store.salt(tenant), b"background", response_id.encode(errors="replace"))


def _row(key: str, tenant: str, sent_at: float, record: bytes) -> LedgerRow:
    return LedgerRow(
        id=key,
        tenant=tenant,
        thread=key,
        session_key="",
        sent_at=sent_at,
        warm_until=0.0,
        expires_at=sent_at + _KEPT_SECONDS,
        note=b"",
        record=record,
    )
