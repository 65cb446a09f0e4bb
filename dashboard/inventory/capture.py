"""Stores the declarations and calls of each written batch, on the writer's thread, and prunes them."""

from collections import Counter
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, OuterRef

from dashboard.capture.inserts import new_row, table
from dashboard.capture.rows import stable_key
from dashboard.database import metrics_connection
from dashboard.inventory.models import Carried, Catalogue, DeclarationText, Entry, ToolUse
from dashboard.models import Request
from dashboard.redaction import capped, short
from proxy.declarations import Declarations, Use
from proxy.outcome import Outcome
from proxy.request_priority import request_priority

_MARK_TEXTS_EVERY_MS = 3_600_000
_MAX_USES = 500


class _Sightings:
    """The catalogues of one batch."""

    def __init__(self) -> None:
        self._seen: dict[int, tuple[Catalogue, Declarations]] = {}

    def add(self, part: str, declared: Declarations, row: Request, consent: bool) -> int:
        identity = {
            "tenant_id": row.tenant_id,
            "part": part,
            "agent": row.agent,
            "project": row.project,
            "main_thread": not row.thread,
            "has_text": consent,
        }
        key = stable_key(identity, declared.digest)
        if key not in self._seen or self._seen[key][0].last_ts < row.ts:
            catalogue = Catalogue(id=key, skills=declared.skills, last_ts=row.ts, texts_ts=row.ts, **identity)
            self._seen[key] = catalogue, declared
        return key

    def store(self) -> None:
        marked = dict(Catalogue.objects.filter(id__in=self._seen).values_list("id", "texts_ts"))
        # In one order everywhere, so that two workers cannot deadlock.
        texts: dict[int, DeclarationText] = {}
        for key, (catalogue, declared) in sorted(self._seen.items()):
            request_priority.pause()
            later = Catalogue.objects.filter(id=key, last_ts__lt=catalogue.last_ts)
            if key not in marked:
                catalogue.entries = _entries(catalogue, declared, texts)
                Catalogue.objects.bulk_create([catalogue], ignore_conflicts=True)
            elif catalogue.has_text and catalogue.last_ts - marked[key] > _MARK_TEXTS_EVERY_MS:
                _entries(catalogue, declared, texts)
                later.update(last_ts=catalogue.last_ts, texts_ts=catalogue.last_ts)
            else:
                later.update(last_ts=catalogue.last_ts)
        rows = [texts[key] for key in sorted(texts)]
        DeclarationText.objects.bulk_create(
            rows, update_conflicts=True, unique_fields=["id"], update_fields=["last_ts"]
        )


def _entries(catalogue: Catalogue, declared: Declarations, texts: dict[int, DeclarationText]) -> list[Entry]:
    """Adds their texts to `texts`, given consent."""
    entries, tenant = [], catalogue.tenant_id
    for item in declared.items:
        key = None
        if catalogue.has_text:
            text, truncated = capped(item.text, settings.DASHBOARD.dashboard_content_cap)
            key = stable_key(tenant, text, truncated)
            texts[key] = DeclarationText(key, tenant, catalogue.last_ts, truncated, text)
        name, server = short(item.name), short(item.server)
        entries.append(Entry(item.kind, name, server, item.tokens, item.yours, item.kept, item.filtered, key))
    return entries


def record(*, batch: list[tuple[Outcome, Request]], **_: Any) -> None:
    sightings, carried, uses = _Sightings(), [], []
    for outcome, row in batch:
        request_priority.pause()
        if row.kind != "request":
            continue
        # An imported request has calls, but no declarations.
        called = outcome.inventory.uses if outcome.inventory else map(Use, outcome.tools_called)
        origin = {"request_id": row.id, "tenant_id": row.tenant_id, "session_key": row.session_key, "ts": row.ts}
        uses += [
            new_row(ToolUse, **origin, name=tool, skill=skill, calls=calls)
            for (tool, skill), calls in Counter(called).most_common(_MAX_USES)
        ]
        if inventory := outcome.inventory:
            carried.append(
                new_row(
                    Carried,
                    **origin,
                    toolbox_id=sightings.add("toolbox", inventory.toolbox, row, outcome.capture_content),
                    prompt_id=sightings.add("prompt", inventory.prompt, row, outcome.capture_content),
                    rate=outcome.money.declaration_rate if outcome.money else None,
                )
            )
    if carried or uses:
        connection = metrics_connection()
        with transaction.atomic(using=connection.alias), connection.cursor() as cursor:
            sightings.store()
            table(Carried).insert_missing(cursor, carried)
            table(ToolUse).insert_missing(cursor, uses)


def prune(*, before: int, text_only: bool, **_: Any) -> None:
    """The other rows go with their requests. A text that is still being sent is stored again within the hour."""
    DeclarationText.objects.filter(last_ts__lt=before).delete()
    if not text_only:
        in_use = (Exists(Carried.objects.filter(**{part: OuterRef("id")})) for part in ("toolbox", "prompt"))
        Catalogue.objects.filter(*(~each for each in in_use), last_ts__lt=before).delete()
