"""What a release stored opens, whole, in this version."""

import gzip
import json
from pathlib import Path

import pytest

from tests.stored.save import DATABASES, EMAIL
from tests.support.hosted import Hosted

RELEASES = sorted(path.parent for path in Path(__file__).with_name("stored").glob("*/expected.json.gz"))


def test_there_is_a_release_to_open():
    assert RELEASES


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_an_account_its_history_and_its_running_threads_survive_an_upgrade(release, provider):
    expected = json.loads(gzip.decompress((release / "expected.json.gz").read_bytes()))
    service = Hosted("--dashboard", "--dashboard-content", "--dashboard-retention", "0", upstream=provider.url)
    service.data_dir.mkdir()
    for name in DATABASES:
        (service.data_dir / f"{name}.db").write_bytes(gzip.decompress((release / f"{name}.db.gz").read_bytes()))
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
