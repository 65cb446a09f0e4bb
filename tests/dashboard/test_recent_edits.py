import pytest

from dashboard.capture.overflow import Overflow
from dashboard.capture.recent import RecentEdits
from dashboard.capture.rows import trimmed
from dashboard.capture.writer import write
from dashboard.models import Request, RequestContent
from dashboard.reports.detail import details
from tests.support.api import STRANGER, fetch, get, metrics_db
from tests.support.outcomes import change, outcome

pytestmark = metrics_db
TEXT = "the recipe for marzipan"


@pytest.fixture(autouse=True)
def own_memory(monkeypatch):
    memory = RecentEdits(capacity=20_000)
    for module in ("capture.writer", "reports.detail", "reports.transcript"):
        monkeypatch.setattr(f"dashboard.{module}.recent_edits", memory)


def edited(text=TEXT, **fields):
    return outcome(removed=1000, changes=(change(before=text, after="cut"),), **fields)


def shown(row, extra=None):
    return [each["before"] for each in get(f"requests/{row.id}", extra)["request"]["content"]]


def test_only_a_trusted_viewer_of_the_same_tenant_sees_an_edit_from_memory():
    own, other = write([edited(), edited("another's", tenant_id="other")])
    assert (shown(own), shown(own, STRANGER)) == ([TEXT], [])
    assert fetch(f"requests/{other.id}").status_code == 404
    transcript = fetch("sessions/session-1/transcript")
    assert (transcript.json()["state"], TEXT in transcript.text, "another's" in transcript.text) == ("hot", True, False)
    assert TEXT not in fetch("sessions/session-1/transcript", **STRANGER).text


def test_it_reaches_no_table_archive_or_waiting_file(tmp_path):
    write([waiting := trimmed(edited(), 100, text=True, for_memory=True)])
    assert waiting.changes
    assert not RequestContent.objects.exists()
    assert details(Request.objects.all(), text=True)[0].content == []
    assert TEXT not in Overflow(tmp_path).put([waiting]).read_text()


def test_the_oldest_edits_give_way():
    rows = write([edited(letter * 8000) for letter in "abc"])
    assert [bool(shown(row)) for row in rows] == [False, True, True]


def test_a_hosted_service_keeps_none(settings):
    settings.HOSTED = settings.HOSTED.model_copy(update={"upstreams": "upstreams.yaml"})
    [row] = write([edited()])
    assert shown(row) == []
