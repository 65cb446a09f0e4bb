"""However the matching requests are found, a filtered report is the report of those requests alone."""

from dataclasses import replace

import pytest

from dashboard.capture.writer import write
from dashboard.models import Request
from proxy.declarations import Declaration, Declarations, Inventory, Use
from tests.support.api import get
from tests.support.outcomes import traffic

pytestmark = pytest.mark.django_db(databases=["default", "metrics"])
TOOLBOX = Declarations(tuple(Declaration(kind="tool", name=name, tokens=900) for name in ("Bash", "Read")))


def reports(**filters):
    stats = get("stats", **filters)
    return {
        "p95": (stats["cg_latency_ms_p95"], stats["upstream_ms_p95"]),
        "runs": {each["component"]: each["runs"] for each in get("components", **filters)["components"]},
        "tools": {each["name"]: (each["calls"], each["unused_reads"]) for each in get("tools", **filters)["tools"]},
    }


@pytest.mark.parametrize("few", [0, 10_000], ids=["by a mask", "by their ids"])
def test_a_filter_gives_what_deleting_the_other_requests_would(monkeypatch, few):
    monkeypatch.setattr("dashboard.reports.matches.FEW", few)
    inventory = Inventory(toolbox=TOOLBOX, prompt=Declarations(()), uses=(Use("Bash"),))
    write(
        [
            replace(each, run=f"p{number % 3}", inventory=inventory if each.kind == "request" else None)
            for number, each in enumerate(traffic())
        ]
    )
    filtered, whole = reports(run="p1"), reports()

    Request.objects.exclude(run="p1").delete()

    assert filtered == reports(q="session") != whole
    assert all(filtered.values())
