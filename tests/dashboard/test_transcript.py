from urllib.parse import quote

import pytest
from pytest import approx

from dashboard.archive import Archive, ArchiveUnreachable
from dashboard.capture.writer import write
from dashboard.models import Request
from proxy.outcome import ComponentRun
from tests.support.api import STRANGER, fetch, get, metrics_db
from tests.support.outcomes import change, model_call, outcome

pytestmark = metrics_db
URL = "sessions/session-1/transcript"


class Shelf(Archive):
    remote = "shelf:"
    held = None

    def entry(self, tenant, session_id):
        return {"tenant_id": "local", "session_id": session_id} if session_id == "session-1" else None

    def fetch(self, tenant, session_id):
        if isinstance(self.held, Exception):
            raise self.held
        return self.held


@pytest.fixture
def shelf(settings, monkeypatch):
    settings.DASHBOARD_ARCHIVE = f"{__name__}.Shelf"
    return lambda held: monkeypatch.setattr(Shelf, "held", held)


def rewritten(**fields):
    return outcome(removed=1000, capture_content=True, changes=(change(),), **fields)


def test_a_request_shows_its_components_its_diff_and_what_each_model_call_netted():
    run = ComponentRun(component="extract_llm", acted=True, saved_gross=4000, saved_usd=0.02, gates={"cached": 1})
    calls = model_call(saved_tokens=1000, accepted=True, cost_usd=0.001), model_call(cost_usd=0.002)
    [row] = write([rewritten(components=(run,), model_calls=calls)])

    found = get(f"requests/{row.id}")["request"]

    assert [(each["component"], each["gates"]) for each in found["components"]] == [("extract_llm", {"cached": 1})]
    assert [(each["before"], each["after"]) for each in found["content"]] == [(change().before, change().after)]
    assert [each["net_usd"] for each in found["extractions"]] == approx([0.004, -0.002])
    assert found["net_saved_usd"] == approx(found["baseline_cost_usd"] - found["cost_usd"] - 0.003)


def test_a_hot_transcript_runs_oldest_first_under_any_session_id():
    session = "team/a b?#é"
    write([rewritten(ts=ts, session_id=session) for ts in (3, 1, 2)])

    found = get(f"sessions/{quote(session, safe='')}/transcript", limit=2)

    assert (found["state"], found["total"], [row["ts"] for row in found["requests"]]) == ("hot", 3, [1, 2])


@pytest.mark.parametrize(
    ("stored", "state"),
    [(outcome(capture_content=True), "nothing_changed"), (outcome(removed=1000), "not_captured")],
)
def test_an_empty_transcript_says_why(stored, state):
    write([stored])

    assert get(URL)["state"] == state


def test_an_unknown_session_is_a_404_with_a_state():
    response = fetch(URL)

    assert (response.status_code, response.json()["state"]) == (404, "unknown_session")


def test_cold_storage_is_asked_only_on_fetch_and_only_read(shelf):
    [row] = write([rewritten()])
    archived = get(URL)["requests"]
    row.contents.all().delete()
    assert get(f"requests/{row.id}")["content_archived"] is True
    row.delete()

    shelf(ArchiveUnreachable("the remote is down"))
    assert get(URL)["state"] == "cold"
    assert get(URL, STRANGER, fetch=1)["state"] == "not_permitted"
    assert get(URL, fetch=1).items() >= {"state": "unreachable", "reachable": False}.items()
    shelf(None)
    assert get(URL, fetch=1)["state"] == "missing"
    shelf(archived)
    assert get(URL, fetch=1).items() >= {"state": "fetched", "requests": archived, "remote": "shelf:"}.items()
    assert (get(URL, fetch=1)["listed"], get(URL, STRANGER)["remote"]) == (0, "cold storage")
    assert not Request.objects.exists()
