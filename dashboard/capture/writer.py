"""Writes outcomes and adds them to the totals, a batch in one transaction."""

from collections import defaultdict
from collections.abc import Sequence

from django.conf import settings
from django.db import models, transaction

from dashboard.capture.history import RecentThreads
from dashboard.capture.inserts import new_row, table
from dashboard.capture.recent import keeps_recent_edits, recent_edits
from dashboard.capture.rows import request_row, side_rows
from dashboard.database import lock_totals, metrics_connection
from dashboard.models import USUAL, Request, RunPattern, SubscriptionUsage
from dashboard.redaction import short
from dashboard.signals import batch_written
from dashboard.totals import once
from dashboard.totals.models import Counted
from dashboard.totals.writing import add_requests, subtract_requests
from proxy.outcome import Outcome
from proxy.request_priority import request_priority

BATCH_SIZE = 100
_MAX_LIMIT_HEADERS = 32


def write(outcomes: Sequence[Outcome]) -> list[Request]:
    """Stores all of the outcomes or none, and returns their rows in the same order. Blocks."""
    connection, history = metrics_connection(), RecentThreads()
    rows, cap = [], settings.DASHBOARD.dashboard_content_cap
    others: dict[type[models.Model], list[models.Model]] = defaultdict(list)
    with transaction.atomic(using=connection.alias), connection.cursor() as cursor:
        for outcome in outcomes:
            request_priority.pause()
            rows.append(row := request_row(outcome))
            history.annotate(row)
            row.eventful = bool(outcome.model_calls) or any(getattr(row, name) != USUAL[name] for name in USUAL)
            request_priority.pause()
            table(Request).insert(cursor, row)
            if outcome.changes and not outcome.capture_content and keeps_recent_edits():
                recent_edits.keep(row, outcome.changes)
            for other in side_rows(outcome, row.id, cap=cap):
                others[type(other)].append(other)
        # In one order everywhere, so that two workers cannot deadlock on a new pair of patterns.
        others[RunPattern] = [each for _, each in sorted({each.pk: each for each in others[RunPattern]}.items())]
        others[Counted] = [new_row(Counted, **once.record_of(row)) for row in rows if once.can_be_imported(row)]
        for model, instances in others.items():
            request_priority.pause()
            table(model).insert_missing(cursor, instances)
        _note_subscription_usage(outcomes)
        request_priority.pause()
        _add_to_totals(rows)
    request_priority.pause()
    batch_written.send_robust(Request, batch=list(zip(outcomes, rows, strict=True)))
    return rows


def write_imported(outcomes: Sequence[Outcome], digests: Sequence[str] = ()) -> list[once.Known]:
    """Writes those that were never counted. Says for each how it had been, if it had."""
    with transaction.atomic(using=metrics_connection().alias):
        # Before looking, so that two imports at once do not both add a request.
        lock_totals()
        _remove(once.imported_unfinished(outcomes))
        known = once.already_counted(outcomes, digests)
        write([outcome for outcome, how in zip(outcomes, known, strict=True) if not how])
    return known


def _add_to_totals(rows: Sequence[Request]) -> None:
    """The last step, because from here to the commit other workers wait."""
    add_requests([row.id for row in rows])
    request_priority.pause()
    _remove(once.imported_early(rows))


def _remove(ids: Sequence[int]) -> None:
    """Takes rows that a better record replaces out of the totals too."""
    if ids:
        subtract_requests(ids)
        Request.objects.filter(id__in=ids).only("id").delete()


def _note_subscription_usage(outcomes: Sequence[Outcome]) -> None:
    latest = {each.tenant_id: each for each in sorted(outcomes, key=lambda each: each.ts) if each.limits}
    for tenant_id, outcome in sorted(latest.items()):
        headers = {short(name): short(value) for name, value in list(outcome.limits.items())[:_MAX_LIMIT_HEADERS]}
        values = {"ts": outcome.ts, "headers": headers}
        if not SubscriptionUsage.objects.filter(tenant_id=tenant_id, ts__lte=outcome.ts).update(**values):
            SubscriptionUsage.objects.get_or_create(tenant_id=tenant_id, defaults=values)
