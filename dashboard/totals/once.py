"""Keeps a request from being counted twice, by `import` and the proxy or by two imports, even after its row is gone."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, compress
from typing import Any, Literal

from django.db.models import Q

from dashboard.capture.rows import stable_key
from dashboard.models import Request
from dashboard.redaction import short
from dashboard.totals.models import Counted
from proxy.caller import LOCAL_TENANT
from proxy.outcome import Outcome
from proxy.routes.registry import OPENAI_PROVIDERS

Known = Literal["", "imported", "proxied"]
"""How a request came to be counted. Empty if it is new."""
SAME_START_MS = 2000
"""A transcript's time for a request and the proxy's differ by less than this."""
LONGEST_REPLY_MS = 3_600_000
_LONGEST_WAIT_MS = 60_000
"""From the time in a transcript until the request is sent."""
_LOOKUP = 400
RECORDED = (
    *("tenant_id", "response_id", "session_key", "thread", "ts", "imported"),
    *("fresh_input", "cache_read", "cache_write", "output_tokens"),
)
"""The columns of a request that `record_of` reads."""


def can_be_imported(row: Request | Outcome) -> bool:
    return row.tenant_id == LOCAL_TENANT and row.kind == "request" and row.status == 200


def record_of(row: Any) -> dict[str, Any]:
    """The columns of `Counted` for a stored request."""
    return {
        "tenant_id": row.tenant_id,
        "reply_key": _reply_key(row.response_id, row.session_key, row.thread, row.ts),
        "session_key": row.session_key,
        "thread_key": stable_key(row.thread),
        "ts": row.ts,
        "prompt_tokens": row.fresh_input + row.cache_read + row.cache_write,
        "output_tokens": row.output_tokens,
        "imported": row.imported,
    }


def already_counted(outcomes: Sequence[Outcome], digests: Sequence[str] = ()) -> list[Known]:
    """For each request from a transcript. One that repeats an earlier one of these counts as imported.

    `digests` are the ids that were made for them, under which an import that had no usable id has stored them.
    """
    records, digests = [_record_for(outcome) for outcome in outcomes], digests or [""] * len(outcomes)
    keys = [(record.reply_key, stable_key(digest)) for record, digest in zip(records, digests, strict=True)]
    replies = {
        (stored.reply_key, stored.prompt_tokens): stored
        for stored in _among("reply_key", {key for pair in keys for key in pair}, _alike(records))
    }
    # What one request matches exactly is not also taken for another that is merely near it.
    exact = {(key, record.prompt_tokens) for pair, record in zip(keys, records, strict=True) for key in pair}
    spare, proxied = defaultdict(list), defaultdict(list)
    for key in replies.keys() - exact:
        spare[key[0]].append(replies[key])
    idless = [_lacks_ids(each) or each.response_id == digest for each, digest in zip(outcomes, digests, strict=True)]
    for stored in _among("session_key", {each.session_key for each in compress(records, idless)}, Q(imported=False)):
        proxied[stored.session_key].append(stored)
    found: list[Known] = []
    for record, pair, by_usage in zip(records, keys, idless, strict=True):
        twins = chain(
            filter(None, (replies.get((key, record.prompt_tokens)) for key in pair)),
            (each for each in spare[record.reply_key] if _same_reply(each, record)),
            (each for each in proxied[record.session_key] if by_usage and _same_turn(each, record)),
        )
        twin = next(twins, None)
        found.append("" if twin is None else "imported" if twin.imported else "proxied")
        replies.setdefault((record.reply_key, record.prompt_tokens), twin or record)
    return found


def _alike(records: Sequence[Counted]) -> Q:
    """Narrows the look-up where a gateway gave one id to thousands of replies."""
    times = [record.ts for record in records] or [0]
    near = Q(ts__gt=min(times) - LONGEST_REPLY_MS, ts__lt=max(times) + LONGEST_REPLY_MS)
    return near | Q(prompt_tokens__in={record.prompt_tokens for record in records})


def imported_early(rows: Iterable[Request]) -> list[int]:
    """The ids of imported rows that are these proxied requests: an import may get to a reply first."""
    proxied = [row for row in rows if can_be_imported(row) and not row.imported]
    if not proxied:
        return []
    times = [row.ts for row in proxied]
    near = Q(ts__gt=min(times) - _LONGEST_WAIT_MS, ts__lt=max(times) + LONGEST_REPLY_MS)
    sessions = {row.session_key for row in proxied}
    candidates = Request.objects.filter(near, session_key__in=sessions, kind="request", imported=True)
    found = []
    for other in candidates.values_list("id", *RECORDED, named=True):
        record = Counted(**record_of(other))
        for row in proxied:
            own = Counted(**record_of(row))
            same_id = own.reply_key == record.reply_key and _same_reply(own, record)
            if same_id or (_lacks_ids(row) and own.session_key == record.session_key and _same_turn(own, record)):
                Counted.objects.filter(reply_key=record.reply_key, ts=record.ts, imported=True).update(imported=False)
                found.append(other.id)
                proxied.remove(row)
                break
    return found


def imported_unfinished(outcomes: Sequence[Outcome]) -> list[int]:
    """The ids of imported rows whose reply was still being written. They no longer count as known."""
    records = {(each.reply_key, each.ts, each.prompt_tokens): each for each in map(_record_for, outcomes)}
    sessions, times = {each.session_key for each in records.values()}, {each.ts for each in records.values()}
    candidates = Request.objects.filter(session_key__in=sessions, ts__in=times, kind="request", imported=True)
    found = []
    for row in candidates.values_list("id", *RECORDED, named=True):
        stored = Counted(**record_of(row))
        new = records.get((stored.reply_key, stored.ts, stored.prompt_tokens))
        if new and new.output_tokens > stored.output_tokens:
            Counted.objects.filter(**record_of(row)).delete()
            found.append(row.id)
    return found


def _reply_key(response_id: str, *otherwise: object) -> int:
    return stable_key(response_id) if response_id else stable_key(*otherwise)


def _record_for(outcome: Outcome) -> Counted:
    session_key, thread = stable_key(outcome.tenant_id, outcome.session_id), short(outcome.thread)
    return Counted(
        reply_key=_reply_key(short(outcome.response_id), session_key, thread, outcome.ts),
        session_key=session_key,
        thread_key=stable_key(thread),
        ts=outcome.ts,
        prompt_tokens=outcome.usage.prompt,
        output_tokens=outcome.usage.output_tokens,
        imported=True,
    )


def _among(column: str, keys: set[int], condition: Q) -> Iterable[Counted]:
    listed = list(keys)
    for start in range(0, len(listed), _LOOKUP):
        yield from Counted.objects.filter(condition, Q((f"{column}__in", listed[start : start + _LOOKUP])))


def _lacks_ids(row: Request | Outcome) -> bool:
    """Codex may record no reply id. Then a request is known by its usage or, after a hidden round, its time."""
    return row.provider in OPENAI_PROVIDERS


def _same_reply(stored: Counted, new: Counted) -> bool:
    """Given the same id, which some gateways give to every reply. Hidden rounds add to a proxied request's usage."""
    apart = abs(stored.ts - new.ts)
    if stored.imported:
        return stored.prompt_tokens == new.prompt_tokens or apart == 0
    longest = LONGEST_REPLY_MS if stored.session_key == new.session_key else SAME_START_MS
    return stored.prompt_tokens == new.prompt_tokens or apart < longest


def _same_turn(proxied: Counted, new: Counted) -> bool:
    same_usage = (proxied.prompt_tokens, proxied.output_tokens) == (new.prompt_tokens, new.output_tokens)
    return same_usage or (proxied.thread_key == new.thread_key and abs(proxied.ts - new.ts) < SAME_START_MS)
