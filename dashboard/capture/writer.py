"""Writes outcomes, a batch in one transaction.

Plain `executemany` is several times as quick as `bulk_create`, whose SQL-building would compete with the request
path for the interpreter.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any

from django.conf import settings
from django.db import connections, models, router, transaction
from django.db.backends.base.base import BaseDatabaseWrapper

from dashboard.capture.history import History
from dashboard.capture.rows import request_row, side_rows, storable
from dashboard.models import CompressedTextField, Request, RunPattern, SubscriptionUsage
from dashboard.redaction import short
from dashboard.signals import batch_written
from proxy.outcome import Outcome

_MAX_LIMIT_HEADERS = 32


def metrics_connection() -> BaseDatabaseWrapper:
    return connections[router.db_for_write(Request)]


def write(outcomes: Sequence[Outcome]) -> list[Request]:
    """Stores all of the outcomes or none, and returns their rows in the same order. Blocks."""
    connection, history = metrics_connection(), History()
    rows = [request_row(outcome) for outcome in outcomes]
    others: dict[type[models.Model], list[models.Model]] = defaultdict(list)
    with transaction.atomic(using=connection.alias), connection.cursor() as cursor:
        for outcome, row in zip(outcomes, rows, strict=True):
            # Cleaned first, because the thread's earlier rows are found by their stored names.
            _clean(row)
            history.annotate(row)
            cursor.execute(f"{_insert(Request)} RETURNING id", _parameters(row, connection))
            row.id, row._state.adding = cursor.fetchone()[0], False
            for other in side_rows(outcome, row.id, cap=settings.DASHBOARD.dashboard_content_cap):
                others[type(other)].append(other)
        # In one order everywhere, so that two workers cannot deadlock on a new pair of patterns.
        patterns = {pattern.pk: pattern for pattern in others.pop(RunPattern, [])}
        others = {RunPattern: [patterns[key] for key in sorted(patterns)], **others}
        for model, instances in others.items():
            values = [_parameters(_clean(instance), connection) for instance in instances]
            cursor.executemany(f"{_insert(model)} ON CONFLICT DO NOTHING", values)
        _note_subscription_usage(outcomes)
    batch_written.send_robust(Request, batch=list(zip(outcomes, rows, strict=True)))
    return rows


@cache
def _columns(model: type[models.Model]) -> "list[models.Field[Any, Any]]":
    return [field for field in model._meta.concrete_fields if not isinstance(field, models.AutoField)]


@cache
def _insert(model: type[models.Model]) -> str:
    names = [f'"{field.column}"' for field in _columns(model)]
    return f'INSERT INTO "{model._meta.db_table}" ({", ".join(names)}) VALUES ({", ".join(["%s"] * len(names))})'


def _clean(row: models.Model) -> models.Model:
    values = vars(row)
    for field in _columns(type(row)):
        values[field.attname] = storable(field, values[field.attname])
    return row


def _parameters(row: models.Model, connection: BaseDatabaseWrapper) -> list[Any]:
    values = vars(row)
    return [
        field.get_db_prep_save(values[field.attname], connection)
        if isinstance(field, models.JSONField | CompressedTextField)
        else values[field.attname]
        for field in _columns(type(row))
    ]


def _note_subscription_usage(outcomes: Sequence[Outcome]) -> None:
    latest = {each.tenant_id: each for each in sorted(outcomes, key=lambda each: each.ts) if each.limits}
    for tenant_id, outcome in sorted(latest.items()):
        headers = {short(name): short(value) for name, value in list(outcome.limits.items())[:_MAX_LIMIT_HEADERS]}
        values = {"ts": outcome.ts, "headers": headers}
        if not SubscriptionUsage.objects.filter(tenant_id=tenant_id, ts__lte=outcome.ts).update(**values):
            SubscriptionUsage.objects.get_or_create(tenant_id=tenant_id, defaults=values)
