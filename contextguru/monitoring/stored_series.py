"""The Prometheus series that are read from the databases: storage, and the month so far, in all and by tenant."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime
from operator import attrgetter
from typing import Any, NamedTuple

from django.conf import settings
from django.db.models import Count, F, Sum
from prometheus_client.core import Metric

from dashboard.coldstore.eviction import disk_usage
from dashboard.coldstore.models import ArchivedSession
from dashboard.database import snapshot, stored_bytes
from dashboard.filters import Selection
from dashboard.reports.measures import Query, sums
from dashboard.reports.totals import Activity
from dashboard.totals.figures import ACTIVITY
from dashboard.totals.reading import TotalsSource
from proxy.savings import LINES
from proxy.stats.metrics import family

_LONGEST_REUSE_S = 60


class Month(Activity):
    sessions: int = 0
    cache_saved_usd: float = 0.0


_MONTH = ACTIVITY | Query(sums("cache_saved_usd"))
_TENANT_FIGURES: dict[str, tuple[str, Callable[[Month], float | None]]] = {
    "sessions": ("Sessions.", lambda month: month.sessions),
    "saved_tokens_unique_total": ("Tokens left out, each counted once.", lambda month: month.saved_unique),
    "cost_usd": ("What providers billed for traffic.", lambda month: month.cost_usd),
    "baseline_cost_usd": ("What the clients' own messages would have cost.", lambda month: month.baseline_cost_usd),
    "cg_llm_cost_usd": ("What the components' model calls cost.", lambda month: month.cg_llm_cost_usd),
    "cache_saved_usd": ("What the provider's own cache saved.", lambda month: month.cache_saved_usd),
    "saved_usd": ("All that was saved, after every cost of ours.", lambda month: month.total_saved_usd),
    **{name: (line.description, attrgetter(name)) for name, line in LINES.items()},
    "keepalive_net_usd": ("Misses that pings avoided, less the pings.", lambda month: month.keepalive_net_usd),
    "added_latency_ms": ("Mean time that the pipeline took.", lambda month: month.cg_latency_ms_avg),
}
_TENANT_TOKENS = {
    ("tokens_total", "stage", "Tokens of message text."): {"before": "tokens_before", "after": "tokens_after"},
    ("billed_tokens_total", "tier", "Tokens that providers billed."): {
        **{tier: tier for tier in ("fresh_input", "cache_read", "cache_write")},
        "output": "output_tokens",
    },
}


class Reading(NamedTuple):
    families: list[Metric]
    labels: dict[str, str]
    """Each account's `label`, by its id."""


class StoredSeries:
    """A reading is reused for twenty times as long as it took, so that scrapes cannot load a large database."""

    def __init__(self) -> None:
        self._reading = Reading([], {})
        self._stale_at = 0.0
        self._lock = threading.Lock()

    def read(self) -> Reading:
        with self._lock:
            if (started := time.monotonic()) >= self._stale_at:
                self._reading = _read()
                self._stale_at = started + min(20 * (time.monotonic() - started), _LONGEST_REUSE_S)
            return self._reading


def _read() -> Reading:
    first = datetime.now(UTC).replace(day=1, hour=0, minute=0, second=0, microsecond=0)
    selection = Selection(tenant=None, since=int(first.timestamp() * 1000))
    with snapshot():
        source, tenant_id = TotalsSource(selection, by="tenant_id"), F("tenant_id")
        sessions, found = source.sessions_by(tenant_id), source.by(_MONTH, tenant_id)
        months = {tenant: Month(sessions=sessions.get(tenant, 0), **each) for tenant, each in found.items()}
        by_tenant = ArchivedSession.objects.values_list("tenant_id").order_by()
        sized = by_tenant.annotate(count=Count("*"), stored=Sum(F("content_bytes") + F("full_bytes")))
        archived = {tenant: (count, size) for tenant, count, size in sized}
    families = [*_storage(archived), *_whole_month(list(months.values()))]
    if not settings.HOSTED.upstreams:
        return Reading(families, {})
    # Its models exist only in a hosted service.
    from tenants.models import Tenant

    tenants = list(Tenant.objects.all())
    # No series carries an email address, even one that its owner gave as a name.
    labels = {each.pk: "" if "@" in each.label else each.label for each in tenants}
    accounts = [(each, months.get(each.pk, Month())) for each in tenants]
    return Reading([*families, *_tenants(accounts, labels, archived), *_budgets(labels)], labels)


def _budgets(labels: Mapping[str, str]) -> Iterator[Metric]:
    from tenants.budgets.standings import all_budgets, standings

    def holder(budget: Any) -> tuple[str, str, str]:
        if budget.team:
            return "team", str(budget.team_id), "" if "@" in budget.team.name else budget.team.name
        return "account", budget.account_id, labels.get(budget.account_id, "")

    found = standings(all_budgets())
    for name, description, figure in (
        ("limit_usd", "The budget for each month.", "budget.limit_usd"),
        ("spent_usd", "What is spent of it, month to date.", "spent_usd"),
        ("hard", "1 if requests are refused once it is used up.", "budget.hard"),
    ):
        samples = [(holder(each.budget), attrgetter(figure)(each)) for each in found]
        yield family(f"budget_{name}", description, ("kind", "id", "label"), samples, gauge=True)


def _gauge(name: str, description: str, figure: float) -> Metric:
    return family(name, description, (), [((), figure)], gauge=True)


def _storage(archived: Mapping[str, tuple[int, int]]) -> Iterator[Metric]:
    yield _gauge("dash_db_bytes", "The size of the metrics database.", stored_bytes())
    if disk := disk_usage():
        yield _gauge("dash_disk_used_ratio", "How full the disk under the metrics database is.", disk[0] / disk[1])
    yield _gauge("archive_configured", "1 if there is cold storage.", bool(settings.COLD_STORAGE.archive_remote))
    for place, name in enumerate(("sessions", "bytes")):
        total = sum(figures[place] for figures in archived.values())
        yield family(f"archive_{name}", f"The {name} in cold storage.", (), [((), total)])


def _whole_month(months: list[Month]) -> Iterator[Metric]:
    figures = {
        "baseline_cost_usd": ("What the clients' own messages would have cost", "baseline_cost_usd"),
        "spent_usd": ("The providers' bills, with our pings and model calls", "spent_usd"),
        "saved_usd": ("All that was saved, after every cost of ours", "total_saved_usd"),
        "net_saved_usd": ("The baseline, less the bill and our model calls", "net_saved_usd"),
        "frozen_tokens_total": ("Tokens left alone because they were cached", "frozen_tokens"),
    }
    for name, (description, column) in figures.items():
        yield _gauge(name, f"{description}, month to date.", sum(getattr(each, column) or 0 for each in months))
    lines = [((name.removesuffix("_usd"),), sum(getattr(each, name) for each in months)) for name in LINES]
    yield family("saving_line_usd", "Each line of saving, month to date.", ("line",), lines, gauge=True)


def _tenants(
    accounts: list[tuple[Any, Month]], labels: Mapping[str, str], archived: Mapping[str, tuple[int, int]]
) -> Iterator[Metric]:
    def gauge(name: str, description: str, figures: list[float | None]) -> Metric:
        """An unknown figure has no sample."""
        pairs = zip(accounts, figures, strict=True)
        samples = [((each.pk, labels[each.pk]), figure) for (each, _), figure in pairs if figure is not None]
        return family(f"tenant_{name}", description, ("tenant", "label"), samples, gauge=True)

    yield gauge("requests_total", "Requests, month to date.", [month.requests for _, month in accounts])
    yield gauge("total_cost_usd", "All that was spent, month to date.", [month.spent_usd or 0 for _, month in accounts])
    for name, (description, figure) in _TENANT_FIGURES.items():
        yield gauge(name, f"{description} Month to date.", [figure(month) for _, month in accounts])
    for (name, label, description), columns in _TENANT_TOKENS.items():
        samples = [
            ((each.pk, labels[each.pk], value), getattr(month, column))
            for each, month in accounts
            for value, column in columns.items()
        ]
        yield family(f"tenant_{name}", f"{description} Month to date.", ("tenant", "label", label), samples, gauge=True)
    for place, name in enumerate(("sessions", "bytes")):
        held: list[float | None] = [archived.get(each.pk, (0, 0))[place] for each, _ in accounts]
        yield gauge(f"archived_{name}", f"Its {name} in cold storage.", held)
    yield gauge("disabled", "1 if the account is disabled.", [each.disabled for each, _ in accounts])
