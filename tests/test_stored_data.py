"""What a release stored opens, whole, in this version."""

import gzip
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.stored.save import DATABASES, EMAIL
from tests.support.hosted import Hosted

RELEASES = sorted(path.parent for path in Path(__file__).with_name("stored").glob("*/expected.json.gz"))


def stored_by(release, provider):
    service = Hosted("--dashboard", "--dashboard-content", "--dashboard-retention", "0", upstream=provider.url)
    service.data_dir.mkdir()
    for name in DATABASES:
        (service.data_dir / f"{name}.db").write_bytes(gzip.decompress((release / f"{name}.db.gz").read_bytes()))
    return service, json.loads(gzip.decompress((release / "expected.json.gz").read_bytes()))


def restored_from(release, provider):
    service, expected = stored_by(release, provider)
    shutil.rmtree(service.data_dir)
    assert service.run("context-guru", "restore", release / "backup").stderr == ""
    return service, expected


def test_there_is_a_release_to_open():
    assert RELEASES


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
@pytest.mark.parametrize("opened", [stored_by, restored_from])
def test_an_account_its_history_and_its_running_threads_survive_an_upgrade(release, opened, provider):
    service, expected = opened(release, provider)
    with service:
        http = service.sign_in(EMAIL)
        stats = http.get("/api/stats").json()
        assert {name: stats[name] for name in expected["stats"]} == pytest.approx(expected["stats"])
        oldest = http.get("/api/requests?reason=compacted").json()["requests"][-1]
        assert "value = 57" in http.get(f"/api/requests/{oldest['id']}").json()["request"]["content"][0]["before"]
        token = http.post("/api/me/tokens", json={"label": "after the upgrade"}).json()["token"]
        for thread in expected["threads"]:
            service.http.post(
                thread["path"], content=thread["body"], headers=thread["headers"] | {"x-context-guru-token": token}
            )
            assert provider.last.raw.decode() == thread["forwarded"] != thread["body"]


def test_what_an_account_spent_on_requests_that_0_1_0_had_removed_is_in_its_totals(provider):
    service, expected = stored_by(Path(__file__).with_name("stored") / "0.1.0", provider)
    with closing(sqlite3.connect(service.data_dir / "metrics.db")) as metrics, metrics:
        for table in (
            "dashboard_requestcomponent",
            "dashboard_requestcontent",
            "inventory_carried",
            "inventory_tooluse",
        ):
            metrics.execute(f"DELETE FROM {table} WHERE request_id <= 4")
        assert metrics.execute("DELETE FROM dashboard_request WHERE id <= 4").rowcount == 4
    with service:
        http = service.sign_in(EMAIL)
        stats, listed = http.get("/api/stats").json(), http.get("/api/requests").json()

    for name in ("requests", "cost_usd", "total_saved_usd"):
        assert stats[name] == pytest.approx(expected["stats"][name]), name
    assert (listed["total"], listed["requests_since"]) == (stats["requests"] - 4, listed["requests"][-1]["ts"])
