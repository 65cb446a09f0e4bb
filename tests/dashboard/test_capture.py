import math
import random
import sqlite3
import threading
import time
from collections import Counter
from contextlib import closing
from dataclasses import fields
from pathlib import Path

import pytest
from django.db import OperationalError, connections

from dashboard.capture.overflow import Overflow
from dashboard.capture.recorder import LINGER_S, Recorder
from dashboard.capture.writer import BATCH_SIZE, write
from dashboard.models import Request, RequestContent, RequestModelCall
from dashboard.signals import batch_written
from proxy.outcome import ComponentRun, Money, Outcome, Parameters
from proxy.request_priority import request_priority
from tests.support.api import configure, get, metrics_db
from tests.support.outcomes import change, model_call, outcome, traffic
from tests.support.product import wait_until

KEY = "sk-ant-api03-" + "Zq7Kx2Lm9P" * 4
committed = pytest.mark.django_db(databases=["metrics"], transaction=True)


@pytest.fixture
def recorder():
    recorder = Recorder(50, retry_s=0.02)
    yield recorder
    recorder.stop()


def test_every_field_of_an_outcome_has_a_column_or_a_table():
    columns = {field.name for field in Request._meta.fields}
    elsewhere = {"limits", "parameters", "usage", "money", "rates", "passes", "potential"}
    elsewhere |= {"components", "changes", "capture_content", "model_calls"}
    # For the inventory, which has tables of its own.
    elsewhere |= {"inventory", "declaration_rate"}
    # For the span alone.
    elsewhere |= {"traceparent", "error"}

    assert {field.name for kind in (Outcome, Money, Parameters) for field in fields(kind)} - columns == elsewhere


@metrics_db
def test_text_is_stored_only_with_consent():
    write([outcome(changes=(change(),), model_calls=(model_call(),))])

    assert not RequestContent.objects.exists()
    assert list(RequestModelCall.objects.values_list("before", "summary", "cost_usd")) == [("", "", 0.00375)]


@pytest.mark.parametrize(("requests", "waits"), [(BATCH_SIZE - 1, True), (BATCH_SIZE, False)])
def test_the_writer_waits_for_agents_only_while_it_has_no_backlog(monkeypatch, requests, waits):
    patient = []
    monkeypatch.setattr(request_priority, "give", lambda until: patient.append(math.isfinite(until)))
    recorder = Recorder(1000, write=lambda batch: request_priority.pause())
    for _ in range(requests):
        recorder.record(outcome())

    recorder.start()
    recorder.stop()

    assert patient == [waits]


@metrics_db
def test_content_is_redacted_and_capped(settings):
    configure(settings, dashboard_content_cap=100)
    leaky = change(before=f"key {KEY} " + "é" * 500, after="short")
    write([outcome(capture_content=True, changes=(leaky,) * 30, model_calls=(model_call(summary=KEY),))])

    stored = RequestContent.objects.all()

    assert len(stored) == 24
    assert (stored[0].before, stored[0].after, stored[0].truncated) == ("key [REDACTED] " + "é" * 42, "short", True)
    assert RequestModelCall.objects.get().summary == "[REDACTED]"


@committed
def test_a_key_in_any_short_field_never_reaches_the_disk():
    names = dict.fromkeys(["session_id", "thread", "model", "agent", "project", "route", "stop_reason"], KEY)
    run = ComponentRun(component="c", err=f"401 for {KEY}", gates={KEY: 1}, details={KEY: 1})
    asked = Parameters(reasoning_effort=KEY, thinking_mode=KEY, tool_choice=KEY)
    more = {"tools_called": (KEY,), "limits": {"x": KEY}, "model_calls": (model_call(rejection=KEY),)}
    write([outcome(**names, **more, components=(run,), parameters=asked)])

    path = Path(connections["metrics"].settings_dict["NAME"])
    if connections["metrics"].vendor == "sqlite":
        on_disk = b"".join(file.read_bytes() for file in path.parent.glob(f"{path.name}*"))
        assert b"401 for [REDACTED]" in on_disk
        assert KEY[13:].encode() not in on_disk
    assert KEY[13:] not in str(get(f"requests/{Request.objects.get().id}"))


@metrics_db
def test_absurd_names_and_numbers_are_stored_and_served():
    asked = Parameters(max_tokens=10**30, thinking_budget=-(10**30), temperature=math.inf, top_p=math.nan)
    write([outcome(model="m\0\ud83d" + "x" * 5000, parameters=asked), outcome(parameters=Parameters(temperature=0))])

    plain, absurd = get("requests")["requests"]

    assert absurd["model"].startswith("m\ufffd\ufffdxxx")
    assert (absurd["max_tokens"], absurd["temperature"], absurd["top_p"]) == (2**31 - 1, None, None)
    assert (plain["temperature"], plain["top_p"]) == (0, None)
    assert get("stats", model=absurd["model"])["requests"] == 1


@metrics_db
def test_receivers_get_each_outcome_with_its_row_and_cannot_break_the_write():
    seen, outcomes = [], traffic(sessions=1, turns=3)

    def receiver(batch, **_):
        seen.extend(batch)
        raise RuntimeError("a faulty receiver")

    batch_written.connect(receiver)
    try:
        write(outcomes)
    finally:
        batch_written.disconnect(receiver)

    assert seen == list(zip(outcomes, Request.objects.order_by("id"), strict=True))


class Database:
    """Takes writes once it is `back`."""

    def __init__(self, *, back=False):
        self.back, self.rows = back, []

    def __call__(self, batch):
        if not self.back:
            raise OperationalError("away")
        self.rows += batch


def test_a_long_outage_loses_no_request_and_keeps_few_in_memory(tmp_path):
    database = Database()
    recorder = Recorder(3, write=database, overflow=Overflow(tmp_path), retry_s=0.01)
    recorder.start()
    for number in range(1500):
        recorder.record(outcome(ts=number))
    wait_until(lambda: recorder.counters.queued < 3 + 2 * BATCH_SIZE)

    database.back = True

    assert recorder.flush()
    recorder.stop()
    assert sorted(each.ts for each in database.rows) == list(range(1500))
    assert (recorder.counters.dropped, list(tmp_path.iterdir())) == (0, [])


def test_with_no_disk_either_requests_wait_in_memory(tmp_path):
    (tmp_path / "file").touch()
    database = Database()
    recorder = Recorder(3, write=database, overflow=Overflow(tmp_path / "file" / "folder"), retry_s=0.01)
    for number in range(300):
        recorder.record(outcome(ts=number))
    recorder.start()
    wait_until(lambda: recorder.counters.errors >= 2)

    database.back = True
    recorder.stop()

    assert [each.ts for each in database.rows] == list(range(300))


def test_what_a_stop_could_not_write_is_written_once_by_the_next_start(tmp_path):
    sent = traffic(sessions=8, turns=20)
    sent.append(outcome(model=KEY, capture_content=True, changes=(change(before="my own words"),)))
    first = Recorder(4096, write=Database(), overflow=Overflow(tmp_path), retry_s=0.01)
    first.start()
    for each in sent:
        first.record(each)
    first.stop(timeout=0.1)
    on_disk = "".join(file.read_text() for file in tmp_path.iterdir())

    database = Database(back=True)
    workers = [Recorder(4096, write=database, overflow=Overflow(tmp_path)) for _ in range(2)]
    for step in (Recorder.start, Recorder.flush, Recorder.stop):
        for worker in workers:
            step(worker)

    assert Counter((each.ts, each.money) for each in database.rows) == Counter((each.ts, each.money) for each in sent)
    assert KEY[13:] not in on_disk
    assert "my own words" not in on_disk


def test_a_write_that_ends_after_the_stop_is_not_repeated(tmp_path):
    began, released = threading.Event(), threading.Event()
    recorder = Recorder(3, write=lambda batch: began.set() or released.wait(), overflow=Overflow(tmp_path))
    recorder.start()
    recorder.record(outcome())
    began.wait()
    recorder.stop(timeout=0)
    assert list(tmp_path.iterdir())

    released.set()

    wait_until(lambda: recorder.counters.written == 1)
    assert not Overflow(tmp_path).take()


def test_a_forgotten_tenant_leaves_the_queue_and_the_disk_and_the_others_are_written(tmp_path):
    database, overflow = Database(back=True), Overflow(tmp_path)
    overflow.put([outcome(ts=1, tenant_id="gone"), outcome(ts=2, tenant_id="stays")])
    overflow.put([outcome(ts=3, tenant_id="gone")])
    (tmp_path / "0.json").write_text('[{"ts":')
    recorder = Recorder(9, write=database, overflow=overflow)
    recorder.record(outcome(ts=4, tenant_id="gone"))
    recorder.record(outcome(ts=5, tenant_id="stays"))

    recorder.forget("gone")

    assert not any("gone" in file.read_text() for file in tmp_path.iterdir())
    for step in (recorder.start, recorder.flush, recorder.stop):
        step()
    assert sorted(each.ts for each in database.rows) == [2, 5]


def test_the_writer_goes_on_after_all_that_it_waited_with_is_forgotten():
    database = Database(back=True)
    recorder = Recorder(9, write=database)
    recorder.start()
    recorder.record(outcome(tenant_id="gone"))
    time.sleep(LINGER_S / 4)
    recorder.forget("gone")
    time.sleep(LINGER_S)

    recorder.record(outcome(tenant_id="stays"))

    assert recorder.flush(5)
    recorder.stop()
    assert database.rows[-1].tenant_id == "stays"


def test_a_damaged_file_is_kept_and_holds_up_no_other(tmp_path):
    (tmp_path / "0.json").write_text('[{"ts":')
    Overflow(tmp_path).put([outcome(ts=7)])

    assert [each.ts for each in Overflow(tmp_path).take()] == [7]
    assert [file.name for file in tmp_path.iterdir()] == ["0.taken"]


def test_the_queue_holds_no_more_text_than_will_be_stored():
    written = []
    recorder = Recorder(3, write=written.extend)
    recorder.record(outcome(capture_content=True, changes=(change(before="x" * 5_000_000),) * 40))
    recorder.start()
    recorder.stop()

    assert sum(len(each.before) for each in written[0].changes) < 1_000_000


@committed
def test_stopping_writes_what_is_queued(recorder):
    recorder.start()
    for each in traffic(sessions=2):
        recorder.record(each)

    recorder.stop()

    assert Request.objects.count() == recorder.counters.captured == recorder.counters.written


@committed
def test_an_outcome_that_cannot_be_stored_loses_only_itself(recorder):
    for messages in (1, "many", 3):
        recorder.record(outcome(messages=messages))
    recorder.start()

    assert recorder.flush()
    assert list(Request.objects.order_by("id").values_list("messages", flat=True)) == [1, 3]
    assert (recorder.counters.dropped, recorder.counters.errors) == (1, 1)


@pytest.fixture
def sqlite_options(monkeypatch):
    """The options of connections that are opened from now on."""
    if connections["metrics"].vendor != "sqlite":
        pytest.skip("these faults are SQLite's")
    options = dict(connections["metrics"].settings_dict["OPTIONS"])
    monkeypatch.setitem(connections.settings["metrics"], "OPTIONS", options)
    return options


@committed
def test_requests_wait_out_a_locked_database(sqlite_options, recorder):
    sqlite_options["timeout"] = 0.01
    with closing(sqlite3.connect(connections["metrics"].settings_dict["NAME"])) as other:
        other.execute("BEGIN IMMEDIATE")
        recorder.start()
        recorder.record(outcome())
        wait_until(lambda: recorder.counters.errors >= 2)

    assert recorder.flush()
    assert (Request.objects.count(), recorder.counters.dropped) == (1, 0)


@committed
def test_requests_wait_out_a_full_disk(sqlite_options, recorder, settings):
    configure(settings, dashboard_content_cap=4_000_000)
    roomy = sqlite_options["init_command"]
    sqlite_options["init_command"] += "; PRAGMA incremental_vacuum; PRAGMA max_page_count=1"
    recorder.start()
    recorder.record(outcome(capture_content=True, changes=(change(before=random.Random(1).randbytes(10**6).hex()),)))
    wait_until(lambda: recorder.counters.errors >= 2)

    sqlite_options["init_command"] = roomy

    assert recorder.flush()
    assert (Request.objects.count(), RequestContent.objects.count(), recorder.counters.dropped) == (1, 1, 0)
