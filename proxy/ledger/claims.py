"""Where the ledger keeps a pause's pings: on the row of the request that they repeated."""

from contextlib import suppress

from proxy.ledger.entry import Entry
from proxy.ledger.sealing import row_id
from proxy.ledger.store import LedgerRow, LedgerStore, LedgerUnavailable


def request_row(entry: Entry, store: LedgerStore) -> LedgerRow | None:
    """Read from the store, since another worker may have sent the pings."""
    request = entry.parent if entry.record.reply and entry.parent else entry
    with suppress(LedgerUnavailable):
        return next(iter(store.fetch([row_id(request.secret)])), None)
    return None
