"""Makes the totals of a database that has only requests. A migration runs this, so every model comes from `apps`."""

import logging
from collections import defaultdict
from datetime import UTC, date, datetime
from typing import Any

from django.apps.registry import Apps
from django.db import connections
from django.db.models import Max, Min, Sum

from dashboard.totals import once
from dashboard.totals.periods import BY_ACCOUNT, COLUMNS, Period
from dashboard.totals.writing import Amounts, add_amounts, add_requests
from proxy.caller import LOCAL_TENANT
from proxy.savings import LINES

log = logging.getLogger(__name__)

_BATCH = 5000
_MONTHLY_SPEND = "tenants_monthlyspend"
_SPENT = ("billed_usd", "cg_llm_cost_usd", "keepalive_ping_usd", "manual_ping_usd")


def add_stored_requests(apps: Apps) -> None:
    requests, counted = apps.get_model("dashboard", "Request").objects, apps.get_model("dashboard", "Counted")
    # In the order of time, so that a batch touches few totals.
    ids = list(requests.order_by("ts").values_list("id", flat=True))
    if len(ids) > 10 * _BATCH:
        log.warning("Adding up %d stored requests. This is done once, and may take some minutes.", len(ids))
    for start in range(0, len(ids), _BATCH):
        add_requests(ids[start : start + _BATCH], apps)
    local = requests.filter(tenant_id=LOCAL_TENANT, kind="request", status=200).values_list(*once.RECORDED, named=True)
    counted.objects.bulk_create((counted(**once.record_of(row)) for row in local), batch_size=_BATCH)


def add_removed_requests(apps: Apps) -> None:
    """A hosted service kept each account's spend by month. What that has beyond the stored requests goes on the 1st."""
    total, removed_until = apps.get_model("dashboard", "Total"), defaultdict[str, int](int)
    lines = [each.name for each in total._meta.fields if each.name in LINES]
    sums = {
        f"m_{name}": Sum(name, default=0) for name in ("requests", "unpriced_requests", "baseline_usd", *_SPENT, *lines)
    }
    for tenant_id, month, requests, unpriced, spent_usd, saved_usd in _monthly_spend():
        start = int(datetime.combine(date.fromisoformat(str(month)), datetime.min.time(), UTC).timestamp() * 1000)
        stored = total.objects.filter(level=BY_ACCOUNT, period=Period.MONTH, ts=start, tenant_id=tenant_id)
        found = {name.removeprefix("m_"): value for name, value in stored.aggregate(**sums).items()}
        if (missing := requests - found["requests"]) > 0:
            figures = {
                "requests": missing,
                "unpriced_requests": min(max(unpriced - found["unpriced_requests"], 0), missing),
                "billed_usd": spent_usd - sum(found[name] for name in _SPENT),
                "baseline_usd": spent_usd + saved_usd - sum(found[name] for name in ("baseline_usd", *lines)),
            }
            add_amounts({(start, (tenant_id, *[""] * len(COLUMNS[1:]))): Amounts(figures)}, apps)
            own = apps.get_model("dashboard", "Request").objects.filter(tenant_id=tenant_id, ts__gte=start)
            end = min(Period.MONTH.next_start(start + 1), int(datetime.now(UTC).timestamp() * 1000))
            oldest = own.aggregate(oldest=Min("ts", default=end))["oldest"]
            removed_until[tenant_id] = max(removed_until[tenant_id], min(oldest, end))
    archived = apps.get_model("coldstore", "ArchivedSession").objects.exclude(full_path="")
    for tenant_id, last_ts in archived.values_list("tenant_id").annotate(Max("last_ts")).order_by():
        removed_until[tenant_id] = max(removed_until[tenant_id], last_ts + 1)
    for tenant_id, before in removed_until.items():
        apps.get_model("dashboard", "Removal").objects.create(tenant_id=tenant_id, before=before)


def _monthly_spend() -> list[tuple[Any, ...]]:
    """It is in the accounts database, whose app only a hosted service installs."""
    connection = connections["default"]
    if _MONTHLY_SPEND not in connection.introspection.table_names():
        return []
    with connection.cursor() as cursor:
        cursor.execute(
            f"SELECT tenant_id, month, requests, unpriced_requests, spent_usd, saved_usd FROM {_MONTHLY_SPEND}"
        )
        return list(cursor.fetchall())
