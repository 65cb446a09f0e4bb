import random
import threading
from pathlib import Path

import pytest
from django.db import connections

from dashboard.archive import Archive
from dashboard.capture.writer import write
from dashboard.database import shrink, snapshot, stored_bytes, used_bytes
from dashboard.models import Request, RequestComponent, RequestContent, RequestModelCall, RunPattern
from dashboard.options import DashboardOptions
from dashboard.retention import Retention
from dashboard.signals import pruned
from proxy.clock import VirtualClock
from proxy.outcome import ComponentRun
from tests.support.api import get
from tests.support.outcomes import change, model_call, outcome

pytestmark = pytest.mark.django_db(databases=["metrics"], transaction=True)
NOW, DAY = 1_800_000_000_000, 86_400_000


def enforce(**options):
    Retention(DashboardOptions(**options), VirtualClock(NOW / 1000), batch=5, pause_s=0).enforce()


def aged(days, **fields):
    text = random.Random(days).randbytes(8000).hex()
    texts = {"changes": (change(before=text),), "model_calls": (model_call(),)}
    return outcome(ts=NOW - days * DAY, capture_content=True, removed=10, **texts | fields)


def ages(model, path="request__ts"):
    return sorted((NOW - ts) // DAY for ts in model.objects.values_list(path, flat=True))


@pytest.fixture
def announced():
    seen = []

    def receiver(before, text_only, **_):
        seen.append((before, text_only))

    pruned.connect(receiver)
    yield seen
    pruned.disconnect(receiver)


@pytest.mark.parametrize("days", [-3650, 3650])
def test_a_clock_that_is_set_ages_nothing(days):
    write([aged(1)])
    retention = Retention(DashboardOptions(dashboard_retention="2d"), clock := VirtualClock(NOW / 1000), pause_s=0)
    clock.jump(days * 86_400)
    retention.enforce()
    assert ages(Request, "ts") == [1]
    clock.advance(2 * 86_400 - min(days, 0) * 86_400)
    retention.enforce()
    assert ages(Request, "ts") == []


def test_old_requests_go_with_all_that_hangs_on_them(announced):
    write([aged(days, components=(ComponentRun(component=f"step-{days}"),)) for days in range(80, 110)])

    enforce()

    kept = list(range(80, 91))
    assert ages(Request, "ts") == ages(RequestComponent) == ages(RequestContent) == ages(RequestModelCall) == kept
    assert RunPattern.objects.count() == len(kept)
    assert announced[-1] == (NOW - 91 * DAY + 1, False)


def test_zero_means_unbounded():
    write([aged(9000)])

    enforce(dashboard_retention=0, dashboard_max_bytes=0)

    assert RequestContent.objects.count() == 1


def test_over_the_size_limit_the_oldest_text_goes_first_and_the_file_shrinks():
    write([aged(days) for days in range(80)])
    list(shrink())
    before, full = get("stats"), used_bytes()

    enforce(dashboard_max_bytes=full - 300_000)

    assert get("stats") == before
    assert 20 < len(kept := ages(RequestContent)) < 70
    assert kept == list(range(len(kept)))
    assert RequestModelCall.objects.exclude(before="").count() == len(kept)
    assert get("sessions/session-1/transcript")["state"] == "hot"
    if connections["metrics"].vendor == "sqlite":
        assert Path(connections["metrics"].settings_dict["NAME"]).stat().st_size == stored_bytes() <= full - 300_000


def test_when_text_is_not_enough_the_oldest_requests_go_and_that_is_logged_and_shown(caplog):
    write([aged(0), *(outcome(ts=NOW - minutes * 60_000) for minutes in range(1, 600))])
    limit = used_bytes() - 100_000

    enforce(dashboard_max_bytes=limit)

    times = list(Request.objects.order_by("-ts").values_list("ts", flat=True))
    assert 200 < len(times) < 600
    assert times == [NOW - minutes * 60_000 for minutes in range(len(times))]
    assert not RequestContent.objects.exists()
    assert used_bytes() <= limit
    assert get("stats")["requests"] == 600
    assert caplog.text.count("removed early, because the database reached its size limit") == 1
    kept = get("retention")
    assert (kept["requests_since"], kept["early"]["limit"], kept["early"]["at"]) == (times[-1] - 59_999, "size", NOW)


class Cautious(Archive):
    def release(self, doomed, *, text_only):
        return doomed.exclude(session_id="not-uploaded")


def test_what_the_archive_holds_back_stays_and_the_rest_goes(settings, announced):
    settings.DASHBOARD_ARCHIVE = f"{__name__}.Cautious"
    write([aged(days, session_id="not-uploaded" if days > 103 else "safe") for days in range(91, 110)])

    enforce()

    assert ages(Request, "ts") == list(range(104, 110))
    assert max(before for before, _ in announced) <= NOW - 109 * DAY


def test_a_report_sees_one_moment_while_the_writer_goes_on():
    def write_elsewhere():
        write([outcome()])
        connections.close_all()

    with snapshot():
        before = Request.objects.count()
        (writer := threading.Thread(target=write_elsewhere)).start()
        writer.join()

        assert Request.objects.count() == before
    assert Request.objects.count() == before + 1
