"""The totals equal the sum of every request that was written, whatever becomes of the rows."""

import random
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import count
from operator import attrgetter
from zoneinfo import ZoneInfo

import pytest
from django.db import connections
from pytest import approx

from dashboard.capture.writer import write, write_imported
from dashboard.filters import Selection
from dashboard.models import Request
from dashboard.reports.breakdown import breakdown
from dashboard.reports.components import components
from dashboard.reports.series import series
from dashboard.reports.stats import stats
from dashboard.retention import delete
from dashboard.totals.figures import KEPT
from dashboard.totals.models import Counted, SessionDay, Total
from dashboard.totals.periods import DAY_MS, QUARTER_MS
from dashboard.totals.reading import TotalsSource
from proxy.caller import LOCAL_TENANT
from proxy.savings import LINES
from proxy.usage import Usage
from tenants.services.purge import sweep
from tests.support.api import fetch, get
from tests.support.outcomes import RATES, USAGE, observed, outcome, traffic

pytestmark = pytest.mark.django_db(databases=["default", "ledger", "metrics"])
COST = RATES.cost(USAGE)
HOUR_MS = 3_600_000


def at(text, zone="UTC"):
    return int(datetime.fromisoformat(text).replace(tzinfo=ZoneInfo(zone)).timestamp() * 1000)


END = at("2026-04-02T03:00")


def remove(rows):
    delete(list(rows.values_list("id", flat=True)), text_only=False)


class Killed(BaseException):
    pass


def killed_at(statement, work, *arguments):
    """Whether the work got to its end before that statement."""
    statements = count()

    def execute(run, sql, *more):
        if "SAVEPOINT" not in sql and next(statements) == statement:
            raise Killed
        return run(sql, *more)

    with suppress(Killed), connections["metrics"].execute_wrapper(execute):
        work(*arguments)
        return True
    return False


def sums_of(outcomes):
    """Worked out here, from what was sent to the writer."""
    requests = [each for each in outcomes if each.kind == "request"]
    priced = [each.money for each in requests if each.money]
    spent = sum(each.money.cost_usd for each in outcomes if each.money) + sum(each.cg_llm_cost_usd for each in outcomes)
    return {
        "requests": len(requests),
        "cache_read": sum(each.usage.cache_read for each in requests),
        "spent_usd": spent,
        "total_saved_usd": sum(m.baseline_cost_usd + sum(getattr(m, name) for name in LINES) for m in priced) - spent,
    }


def shown(*reports):
    return {name: sum(getattr(each, name) or 0 for each in reports) for name in sums_of([])}


def assert_totals_are_of(written, rng):
    since = END - rng.randrange(70 * 96) * QUARTER_MS
    for selection in (
        Selection(tenant=None),
        Selection(tenant=None, since=since, values={"model": "gpt-5"}),
        Selection(tenant=rng.choice(("ann", "bob", LOCAL_TENANT)), until=since),
    ):
        chosen = [
            each
            for each in written
            if selection.tenant in (None, each.tenant_id)
            and (selection.since or 0) <= each.ts < (selection.until or END * 2)
            and selection.values.get("model") in (None, each.model)
        ]
        expected, found = approx(sums_of(chosen), abs=1e-8), stats(selection)
        assert shown(found) == expected
        assert shown(*breakdown(selection, "project").groups) == expected
        assert shown(*series(selection, "auto", ZoneInfo("Asia/Kathmandu")).buckets) == expected
        requests = [each for each in chosen if each.kind == "request"]
        assert found.sessions == len({(each.tenant_id, each.session_id) for each in requests})
        assert found.cache_miss == Counter(each.cache_miss_reason for each in requests)
        runs = Counter(run.component for each in chosen for run in each.components)
        assert {each.component: each.runs for each in components(selection).components if each.runs} == runs


@pytest.mark.parametrize("seed", range(3))
def test_totals_equal_the_sum_of_what_was_written_under_kills_retention_purges_and_repeated_imports(seed):
    rng, written, transcript = random.Random(seed), [], []

    def new_requests(step, tenant):
        played = traffic(sessions=3, turns=4, seed=step, end=END - rng.randrange(60 * DAY_MS), tenant_id=tenant)
        return [replace(each, response_id=f"reply-{step}-{number}") for number, each in enumerate(played)]

    events = rng.sample(["proxy", "import", "retention"] * 4 + ["purge"], 13)
    for step, event in enumerate(["proxy", "import", *events]):
        if event == "proxy":
            batch = new_requests(step, tenant := rng.choice(("ann", "bob", LOCAL_TENANT)))
            while not killed_at(rng.randrange(45), write, batch):
                assert shown(stats(Selection(tenant=None))) == approx(sums_of(written), abs=1e-8)
            written += batch
            if tenant == LOCAL_TENANT:
                transcript += [replace(each, imported=True) for each in batch if each.kind == "request"]
        elif event == "import":
            unseen = [
                replace(each, imported=True) for each in new_requests(step, LOCAL_TENANT) if each.kind == "request"
            ]
            transcript += unseen
            while not killed_at(rng.randrange(45), write_imported, transcript):
                pass
            written += unseen
        elif event == "retention":
            remove(Request.objects.filter(ts__lt=END - rng.randrange(50 * DAY_MS)))
        else:
            tenant = rng.choice([each.tenant_id for each in written if each.tenant_id != LOCAL_TENANT] or ["ann"])
            while not killed_at(rng.randrange(80), sweep, tenant):
                pass
            written = [each for each in written if each.tenant_id != tenant]
        assert_totals_are_of(written, rng)


def test_every_kept_figure_equals_the_rows_in_any_range():
    rng = random.Random(1)
    written = [*traffic(end=END, hours=1200), *traffic(seed=2, end=END, hours=2), observed(ts=END)]
    write(written)
    for _ in range(12):
        since, until = sorted(rng.choice(written).ts + rng.choice((0, 1)) for _ in range(2))
        selection = Selection(tenant=LOCAL_TENANT, since=since, until=until)
        by_rows = replace(selection, values={"q": "session"})

        kept, counted = TotalsSource(selection).total(KEPT), KEPT.total(selection)

        assert {name: kept.get(name, 0) for name in KEPT.names} == approx({n: counted.get(n, 0) for n in KEPT.names})
        others = attrgetter("sessions", "first_ts", "last_ts", "accounting", "cache_miss", "uncompressed")
        assert others(stats(selection)) == others(stats(by_rows))
        for one, other in zip(components(selection).components, components(by_rows).components, strict=True):
            assert one.gates == other.gates
            assert one.model_dump(exclude={"gates"}) == approx(other.model_dump(exclude={"gates"}))


def test_a_purge_leaves_no_total_behind():
    write(traffic(tenant_id="ann") + traffic(seed=2))

    sweep("ann"), sweep(LOCAL_TENANT)

    assert not (Total.objects.exists() or SessionDay.objects.exists() or Counted.objects.exists())


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
@pytest.mark.parametrize("proxy_first", [True, False])
def test_a_request_that_is_both_proxied_and_imported_counts_once_as_proxied(provider, proxy_first):
    proxied = outcome(ts=END, provider=provider, response_id="reply-1", removed=1000)
    reply_id = "reply-1" if provider == "anthropic" else "made-up-by-the-reader"
    read = outcome(ts=END + 900, provider=provider, response_id=reply_id, imported=True, project="other")

    if not proxy_first:
        write_imported([read])
    write([proxied])
    remove(Request.objects.all())

    assert write_imported([read]) == ["proxied"]
    found = get("stats")
    assert (found["requests"], found["imported_requests"], found["saved_unique"]) == (1, 0, 1000)
    assert [group["key"] for group in get("breakdown", dim="project")["groups"]] == ["shop"]


def test_requests_to_which_a_gateway_gave_one_id_are_each_imported_once():
    read = [outcome(ts=END + n, response_id="same", usage=Usage(100 + n), imported=True) for n in range(3)]

    assert write_imported([*read, read[0]]) == ["", "", "", "imported"]
    assert write_imported(read) == ["imported"] * 3


def test_a_reply_that_was_imported_while_it_was_being_written_is_counted_whole_and_once():
    early, whole = (
        outcome(ts=END, response_id="r", usage=Usage(100, output_tokens=n), imported=True) for n in (1, 800)
    )

    assert [write_imported([each]) for each in (early, whole, whole, early)] == [[""], [""], ["imported"], ["imported"]]

    found = get("stats")
    assert (found["requests"], found["output_tokens"], found["cost_usd"]) == (1, 800, approx(whole.money.cost_usd))
    assert (Request.objects.count(), Counted.objects.count()) == (1, 1)


@pytest.mark.parametrize("zone", ["Asia/Kolkata", "Asia/Kathmandu", "America/St_Johns", "Europe/Berlin", "UTC"])
def test_days_start_at_the_viewers_midnight_even_when_the_clocks_change_and_the_rows_are_gone(zone):
    midnights = [at(f"2026-03-{day:02}", zone) for day in (7, 8, 9, 29, 30)]
    write([outcome(ts=midnight + after) for midnight in midnights for after in (0, 23 * HOUR_MS - 1)])
    remove(Request.objects.all())

    days = get("series", bucket=DAY_MS, tz=zone)["buckets"]

    assert [(day["ts"], day["requests"]) for day in days] == [(midnight, 2) for midnight in midnights]
    assert [day["until"] for day in days[:2]] == midnights[1:3]
    assert get("stats", since=midnights[1], until=midnights[2])["cost_usd"] == approx(2 * COST)


def test_a_zone_may_be_minutes_and_an_unknown_one_is_refused():
    write([outcome(ts=END)])

    assert get("series", bucket=DAY_MS, tz=330)["buckets"][0]["ts"] == at("2026-04-02", "Asia/Kolkata")
    for bad in ("Mars/Olympus", "../x", "Europe", "99999", "+-5"):
        assert "bad tz=" in fetch("series", {"tz": bad}).json()["error"]


def test_a_view_that_needs_single_requests_says_from_when_it_has_them():
    write([outcome(ts=END - DAY_MS, model="retired"), outcome(ts=END)])
    assert get("requests")["requests_since"] is None

    remove(Request.objects.filter(ts__lt=END))

    since = END - DAY_MS + 1
    assert get("retention") == {"requests_since": since, "early": None}
    assert get("facets")["model"] == ["claude-sonnet-4-5", "retired"]
    for route in ("requests", "sessions", "stats?stop_reason=tool_use", "breakdown?dim=stream", "series?bucket=60000"):
        assert get(route)["requests_since"] == since, route
    for route in ("stats", "stats?project=shop", "breakdown", "series", "components", f"requests?since={since}"):
        assert get(route)["requests_since"] is None, route


def test_an_end_of_a_range_whose_requests_are_gone_takes_in_its_quarter_of_an_hour():
    write([outcome(ts=END + 60_000), outcome(ts=END + 600_000)])
    ranges = {"since": END + 300_000}, {"until": END + 300_000}
    assert [get("stats", **each)["requests"] for each in ranges] == [1, 1]

    remove(Request.objects.all())

    assert [get("stats", **each)["requests"] for each in ranges] == [2, 2]
