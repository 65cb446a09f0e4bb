import shutil
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
from django.db import connections
from django.test import Client

from dashboard.archive import ArchiveUnreachable
from dashboard.capture.writer import write
from dashboard.coldstore import eviction
from dashboard.coldstore.models import ArchivedSession, StoreMarker
from dashboard.coldstore.store import ColdStore
from dashboard.database import metrics_connection, used_bytes
from dashboard.locks import housekeeping_turn
from dashboard.models import Request, RequestContent
from tests.support.api import STRANGER, fetch, get
from tests.support.outcomes import change, outcome

pytestmark = pytest.mark.django_db(databases=["metrics"], transaction=True)
NOW, DAY = 1_800_000_000_000, 86_400_000
"""15 January 2027."""


def session(name, *days_ago, **fields):
    texts = [(days, (change(before=f"{name} on day {days}"),)) for days in days_ago]
    shared = {"session_id": name, "capture_content": True, "removed": 10} | fields
    return write([outcome(ts=int(NOW - days * DAY), changes=changes, **shared) for days, changes in texts])


def kept():
    return sorted(Request.objects.values_list("session_id", flat=True))


def texts(requests):
    return [content["before"] for request in requests for content in request["content"]]


def state(name, **params):
    return get(f"sessions/{name}/transcript", **params)["state"]


def test_an_idle_session_gives_up_its_text_and_an_old_one_everything(cold):
    session("active", 3, 0.5), session("idle", 3, 2)
    [old] = session("old", 40)
    as_served = get(f"requests/{old.id}")["request"]
    totals = get("stats", diagnostics=0)
    cold.enforce()
    assert kept() == ["active", "active", "idle", "idle"]
    assert get("sessions/old/transcript", fetch=1)["state"] == "fetched"
    assert (get("stats", diagnostics=0), get("retention")["early"]) == (totals, None)
    assert set(RequestContent.objects.values_list("request__session_id", flat=True)) == {"active"}
    idle, whole = "archive/_single/2027/01/idle.content.jsonl.gz", "archive/_single/2026/12/old.full.jsonl.gz"
    assert set(cold.objects) == {idle, whole}
    assert cold.objects[whole] == [as_served]
    index = get("archive")
    assert (index["remote"], index["reachable"]) == (str(cold.remote), True)
    listed = [(each["content_path"], each["full_path"], each["requests"]) for each in index["archived"]]
    assert listed == [(idle, "", 2), ("", whole, 1)]
    assert index["archived"][0]["content_bytes"] == (cold.remote / idle).stat().st_size


def test_only_a_fetch_asks_the_remote_and_it_stores_nothing(cold):
    session("old", 41, 40), session("hot", 0), write([outcome(ts=NOW, session_id="plain")])
    cold.enforce()
    cold.calls.unlink()
    assert (state("old"), state("hot"), state("plain", fetch=1)) == ("cold", "hot", "never_archived")
    assert fetch("archive/hot").status_code == 404
    pages = [Client().get("/dashboard/archive/", {"q": wanted}).text for wanted in ("OL", "other")]
    assert ['title="old"' in page for page in pages] == [True, False]
    assert "idle for 1 day." in pages[0]
    assert fetch("archive/old", **STRANGER).status_code == 403
    seen_by_others = fetch("archive", **STRANGER).text + Client(**STRANGER).get("/dashboard/archive/").text
    assert ("idle for 1 day." in seen_by_others, str(cold.remote) in seen_by_others) == (True, False)
    assert not cold.calls.exists()
    assert state("old", fetch=1) == "fetched"
    assert texts(get("archive/old")["requests"]) == ["old on day 41", "old on day 40"]
    assert kept() == ["hot", "plain"]


@pytest.mark.sqlite_is_enough
def test_an_outage_is_never_taken_for_a_session_that_was_not_archived(cold):
    session("old", 40)
    cold.enforce()
    cold.go_down()
    assert (state("old", fetch=1), fetch("archive/old").status_code) == ("unreachable", 503)
    assert "archive" in get("whoami")["degraded"]
    assert b"unreachable" in Client().get("/dashboard/archive/").content
    cold.behave()
    unmounted = cold.remote.rename(cold.remote.with_name("elsewhere"))
    assert fetch("archive/old").status_code == 503
    unmounted.rename(cold.remote)
    assert fetch("archive/old").status_code == 200
    assert get("archive")["reachable"]
    [path] = cold.remote.rglob("*.gz")
    path.write_bytes(b"not gzip")
    assert "damaged" in fetch("archive/old").json()["error"]
    assert state("old", fetch=1) == "damaged"
    path.unlink()
    assert "removed" in fetch("archive/old").json()["error"]
    assert state("old", fetch=1) == "missing"


@pytest.mark.parametrize(
    "fault",
    ["exit 1", '[ "$1" = rcat ] && exit 0', """[ "$1" = lsjson ] && echo '{"Size": 7}' && exit 0"""],
    ids=["down", "stores nothing", "stores too little"],
)
@pytest.mark.sqlite_is_enough
def test_nothing_is_deleted_until_its_upload_is_verified(cold, fault):
    session("old", 41, 40), session("idle", 2)
    cold.configure(dashboard_max_rows_per_tenant=1)
    cold.behave(fault)
    cold.enforce(dashboard_retention=3600, dashboard_max_bytes=1)
    assert (len(kept()), RequestContent.objects.count()) == (3, 3)
    assert (get("archive")["reachable"], get("archive")["archived"]) == (False, [])
    cold.behave()
    cold.enforce(dashboard_retention=3600)
    assert kept() == []
    assert sum(len(texts(requests)) for requests in cold.objects.values()) == 3


def test_a_session_that_goes_on_keeps_what_was_archived_of_it(cold):
    session("long", 5)
    cold.enforce()
    session("long", 3)
    assert texts(get("archive/long")["requests"]) == ["long on day 5", "long on day 3"]
    # The upload is cut short, over an object that holds the only copy of day 5.
    cold.behave('[ "$1" = rcat ] && for last; do :; done && head -c 9 > "$last" && exit 1')
    cold.enforce()
    assert [texts(each) for each in cold.objects.values()] == [["long on day 5"]]
    cold.behave()
    cold.enforce()
    cold.enforce(dashboard_retention=3600)
    assert kept() == []
    assert {path: texts(each) for path, each in cold.objects.items()} == {
        "archive/_single/2027/01/long.full.jsonl.gz": ["long on day 5", "long on day 3"]
    }


@pytest.mark.sqlite_is_enough
def test_any_session_id_stays_inside_its_tenants_directory(cold):
    names = ["../../up", "..", "-v *", "é" * 150]
    for name in names:
        session(name, 40)
    cold.enforce()
    assert [path.rpartition("/")[0] for path in cold.objects] == ["archive/_single/2026/12"] * len(names)
    assert texts(get(f"archive/{quote('-v *')}")["requests"]) == ["-v * on day 40"]


def test_a_quota_takes_the_oldest_whole_sessions_of_that_tenant_alone(cold):
    cold.configure(archive_remote="", dashboard_max_rows_per_tenant=4)
    session("first", 9, 8), session("second", 10, 7), session("third", 6, 5, 4)
    session("theirs", 20, tenant_id="other")
    cold.enforce()
    assert kept() == ["theirs", "third", "third", "third"]
    assert (get("stats")["requests"], get("retention")["early"]["limit"]) == (7, "quota")
    session("third", 3, 2, 1)
    cold.enforce()
    assert [(NOW - row.ts) // DAY for row in Request.objects.filter(session_id="third").order_by("ts")] == [4, 3, 2, 1]


@pytest.mark.parametrize(("required", "left"), [(True, 3), (False, 0)])
def test_a_full_disk_drops_what_failed_to_upload_only_if_told_to(cold, monkeypatch, required, left):
    monkeypatch.setattr(eviction, "disk_usage", lambda: (95 << 30, 100 << 30))
    session("a", 0.3), session("b", 0.2), session("c", 0.1)
    cold.go_down()
    cold.configure(dashboard_disk_high=0.9, archive_required=required, dashboard_min_keep_bytes=used_bytes())
    cold.enforce()
    assert len(kept()) == 3
    cold.configure(dashboard_disk_high=0.9, archive_required=required, dashboard_min_keep_bytes=0)
    cold.enforce()
    assert len(kept()) == left


def test_the_real_disk_is_measured_where_the_database_is_a_file(cold):
    session("a", 0.1)
    cold.configure(dashboard_disk_high=0, dashboard_min_keep_bytes=0)
    cold.enforce()
    assert (kept(), len(cold.objects)) == (([], 1) if metrics_connection().vendor == "sqlite" else (["a"], 0))


def test_a_worker_whose_turn_it_is_not_does_nothing(cold):
    session("old", 40)
    with housekeeping_turn() as ours, ThreadPoolExecutor(1) as other:
        other.submit(cold.enforce).result()
        other.submit(connections.close_all)
    assert (ours, kept()) == (True, ["old"])
    cold.enforce()
    assert kept() == []


def test_a_purge_keeps_the_index_until_the_objects_are_gone(cold):
    session("same", 40, tenant_id="a"), session("same", 40, tenant_id="ab")
    cold.enforce()
    cold.go_down()
    with pytest.raises(ArchiveUnreachable):
        ColdStore().purge("a")
    assert ArchivedSession.objects.count() == 2
    cold.behave()
    assert ColdStore().purge("a") == {"objects": 1, "archives": 1}
    assert ColdStore().purge("a") == {"objects": 0, "archives": 0}
    assert list(cold.objects) == ["archive/ab/2026/12/same.full.jsonl.gz"]
    assert (get("archive")["archived"], fetch("archive/same", {"tenant": "ab"}).status_code) == ([], 404)
    shutil.rmtree(cold.remote)
    with pytest.raises(ArchiveUnreachable):
        ColdStore().purge("ab")


@pytest.mark.parametrize("left_behind", ["", ".", "archive/a"], ids=["nothing", "a mount point", "another store"])
@pytest.mark.sqlite_is_enough
def test_nothing_is_deleted_while_the_store_is_unmounted(cold, left_behind):
    session("gone", 40, tenant_id="a"), session("uploaded", 2, tenant_id="a")
    cold.enforce()
    session("new", 41, tenant_id="a")
    real = cold.remote.rename(cold.remote.with_name("elsewhere"))
    if left_behind:
        (cold.remote / left_behind).mkdir(parents=True)
    # Between two probes, and so not yet known to be away.
    assert not ColdStore().release(Request.objects.filter(session_id="uploaded"), text_only=True)
    cold.enforce(dashboard_retention=3600)
    with pytest.raises(ArchiveUnreachable, match="mounted"):
        ColdStore().purge("a")
    assert (kept(), ArchivedSession.objects.count(), cold.objects) == (["new", "uploaded"], 2, {})
    assert cold.remote.exists() == bool(left_behind)
    shutil.rmtree(cold.remote, ignore_errors=True)
    real.rename(cold.remote)
    cold.enforce(dashboard_retention=3600)
    assert (kept(), len(cold.objects)) == ([], 3)


@pytest.mark.sqlite_is_enough
def test_a_store_that_is_unmounted_during_its_first_upload_gets_nothing_deleted(cold):
    cold.enforce()
    session("old", 40)
    cold.behave(f'[ "$1" = rcat ] && mv {cold.remote} {cold.remote}.away')
    cold.enforce()
    cold.behave()
    cold.enforce()
    assert (kept(), get("archive")["archived"]) == (["old"], [])


def test_a_store_with_no_marker_is_known_by_its_objects_and_made_private(cold):
    session("first", 41)
    cold.enforce()
    (cold.remote / StoreMarker.objects.get().path).unlink()
    StoreMarker.objects.all().delete()
    next(cold.remote.rglob("*.gz")).chmod(0o644)
    session("second", 40)
    real = cold.remote.rename(cold.remote.with_name("elsewhere"))
    cold.enforce()
    assert kept() == ["second"]
    real.rename(cold.remote)
    cold.enforce()
    assert (kept(), len(cold.objects)) == ([], 2)
    assert not [path for path in cold.remote.rglob("*") if path.stat().st_mode & 0o077]


@pytest.mark.sqlite_is_enough
def test_a_lost_store_is_replaced_by_creating_the_file_that_the_log_names(cold, caplog):
    session("first", 41)
    cold.enforce()
    shutil.rmtree(cold.remote / "archive")
    session("second", 40)
    cold.enforce()
    (cold.remote / "archive").mkdir()
    (cold.remote / caplog.text.partition("create the file ")[2].split()[0]).touch()
    cold.enforce()
    assert (kept(), len(cold.objects)) == ([], 1)


def test_the_keys_in_a_connection_string_are_not_shown(cold):
    cold.configure(archive_remote=":local,secret_access_key='hunter:2':/srv/cold")
    assert get("archive")["remote"] == ":local:/srv/cold"
