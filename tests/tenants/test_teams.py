"""Whose figures are whose as people move. tests/tenants/test_every_route.py has what a lead may not see."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest
from django.db.models import QuerySet
from pytest import approx

from dashboard.capture.writer import write
from dashboard.models import Request
from dashboard.retention import delete
from dashboard.totals.periods import Period
from proxy.errors import Refused
from tenants.models import AuditEntry, Role, Team, Tenant
from tenants.services import accounts, purge, teams
from tenants.viewer import viewer_of
from tests.support.api import fetch, get, get_csv
from tests.support.outcomes import now_ms, outcome, traffic

pytestmark = pytest.mark.django_db(databases="__all__")
NOW = Period.MONTH.start(now_ms())
LAST = Period.MONTH.start(NOW - 1)


def named_viewer(request):
    return viewer_of(Tenant.objects.get(pk=request.headers["x-account"]))


def by(name):
    return {"HTTP_X_ACCOUNT": name}


def change(name, actor="boss", **changes):
    return accounts.update(accounts.find(actor), accounts.find(name), accounts.Changes(**changes))


@pytest.fixture(autouse=True)
def people(settings):
    """Each sent as many requests last month as this, and no two sets of them sent the same number."""
    settings.DASHBOARD_VIEWER = f"{__name__}.named_viewer"
    Tenant.objects.create(id="boss", email="boss@example.com", role=Role.MANAGER)
    for name, team, count in (("ann", "Web", 1), ("bob", "Web", 2), ("cat", "Data", 4), ("dan", "", 8)):
        Tenant.objects.create(id=name, email=f"{name}@example.com")
        sent = outcome(tenant_id=name, session_id=name, project=f"{name}-project", removed=100)
        write([replace(sent, ts=ts) for ts in (NOW - 1, NOW) for _ in range(count)])
        change(name, team=team)
    change("ann", role="lead")
    QuerySet(AuditEntry).update(at=datetime.fromtimestamp(LAST / 1000, UTC))  # they joined last month


def report(start, who="boss", **more):
    month = get("report", by(who))["months"][start == LAST]
    return get("report", by(who), month=month, **more)


def requests_by(key, start, who="boss", **more):
    return {line[key]: line["requests"] for line in report(start, who, by=key.removesuffix("_id"), **more)["lines"]}


def assert_lines_equal_the_overview():
    for start, end in ((LAST, NOW), (NOW, Period.MONTH.next_start(NOW + 1))):
        found = report(start, by="team")
        for line, team in (*((each, each["team"] or "(none)") for each in found["lines"]), (found["total"], "")):
            overview = get("stats", by("boss"), team=team, since=start, until=end)
            assert (line["requests"], line["spent_usd"], line["saved_usd"]) == approx(
                (overview["requests"], overview["spent_usd"], overview["total_saved_usd"]), abs=1e-7
            )


def test_a_first_team_takes_the_past_and_a_move_takes_only_this_month():
    assert requests_by("team", LAST) == requests_by("team", NOW) == {"Web": 3, "Data": 4, "": 8}

    change("bob", team="Ops")
    change("bob", team=" data ")
    change("cat", team="")

    assert requests_by("team", LAST) == {"Web": 3, "Data": 4, "": 8}
    assert requests_by("team", NOW) == {"Web": 1, "Data": 2, "": 12}
    assert_lines_equal_the_overview()
    moves = AuditEntry.objects.filter(target="bob", field="team", actor="boss").values_list("before", "after")
    assert list(moves) == [("Ops", "Data"), ("Web", "Ops"), ("", "Web")]


def test_a_first_team_can_be_put_right_within_its_month():
    change("dan", team="Web")
    assert requests_by("team", LAST) == {"Web": 11, "Data": 4}
    change("dan", team="")
    assert requests_by("team", LAST) == {"Web": 3, "Data": 4, "": 8}
    change("dan", team="Web")
    change("dan", team="Data")

    assert requests_by("team", LAST) == requests_by("team", NOW) == {"Web": 3, "Data": 12}
    assert fetch("stats", {"tenant": "dan"}, **by("ann")).status_code == 403


@pytest.mark.parametrize("who", ["boss", "ann"])
def test_a_team_is_found_in_any_case(who):
    assert requests_by("team", NOW, who, team="wEB") == {"Web": 3}


def test_a_rename_keeps_history_and_a_deleted_team_keeps_its_closed_months():
    teams.rename(None, Team.objects.get(name="Web"), "Front")
    teams.delete(None, Team.objects.get(name="Data"))

    assert requests_by("team", LAST) == {"Front": 3, "Data": 4, "": 8}
    assert requests_by("team", NOW) == {"Front": 3, "": 12}
    assert_lines_equal_the_overview()
    teams.create(None, "Ops")
    for taken, why in (("Data", "deleted team"), ("ops", "another team"), ("(none)", "cannot be"), ("a\0", "NUL")):
        with pytest.raises(Refused, match=why):
            teams.rename(None, Team.objects.get(name="Front"), taken)


def test_the_report_adds_up_after_an_account_is_deleted():
    purge.delete(accounts.find("boss"), accounts.find("bob"))
    write([outcome(tenant_id="bob", ts=NOW)])  # it was still under way

    assert requests_by("team", NOW) == {"Web": 1, "Data": 4, "": 9}
    assert_lines_equal_the_overview()


def test_the_filter_follows_a_move_on_every_report_and_outlives_the_requests():
    change("bob", team="Data")

    def web(path, **more):
        return get(path, by("boss"), team="Web", **more)

    assert web("requests")["total"] == len(get_csv("requests", by("boss"), team="Web")) == 4
    assert {each["session_id"]: each["turns"] for each in web("sessions")["sessions"]} == {"ann": 2, "bob": 2}
    assert web("stats", cache="hit")["requests"] == web("spend/explain")["requests"] == web("kvcache")["total"] == 4
    assert web("stats", since=NOW - 5, until=NOW + 5)["requests"] == 4
    assert {each["runs"] for each in web("components", cache="hit")["components"]} == {4}
    assert web("facets")["team"] == ["(none)", "Data", "Web"]
    assert web("facets", since=NOW)["project"] == ["ann-project"]
    assert web("facets", since=NOW, project="bob-project")["team"] == ["Data"]
    assert get("stats", by("boss"), team="No such team")["requests"] == 0

    delete(list(Request.objects.values_list("id", flat=True)), text_only=False)

    assert (web("stats")["requests"], web("stats")["sessions"], web("stats", since=NOW)["sessions"]) == (4, 2, 1)
    assert sum(each["requests"] for each in web("series")["buckets"]) == 4
    assert {each["key"]: each["requests"] for each in web("breakdown", dim="project")["groups"]} == {
        "ann-project": 2,
        "bob-project": 2,
    }
    assert {each["runs"] for each in web("components")["components"]} == {4}


def test_varied_traffic_of_teams_adds_up():
    for seed, name in enumerate(("ann", "bob", "cat", "dan")):
        write(traffic(sessions=4, turns=6, seed=seed, end=NOW + 600_000, trouble=0.25, content=False, tenant_id=name))
    change("bob", team="Data")
    assert_lines_equal_the_overview()


def test_a_lead_reads_only_the_months_that_were_the_teams():
    change("bob", team="Data")
    change("cat", team="Web")

    assert requests_by("account_id", LAST, "ann") == {"ann": 1, "bob": 2}
    assert requests_by("account_id", NOW, "ann") == {"ann": 1, "cat": 4}
    for asked, requests in (
        ({}, 2),
        ({"tenant": "*"}, 8),
        ({"team": "Web"}, 8),
        ({"tenant": "bob"}, 2),
        ({"tenant": "cat"}, 4),
        ({"team": "Data"}, 0),
        ({"team": "Data", "tenant": "cat"}, 0),
        ({"team": "(none)"}, 0),
    ):
        assert get("stats", by("ann"), **asked)["requests"] == get("requests", by("ann"), **asked)["total"] == requests
    assert fetch("stats", {"tenant": "dan"}, **by("ann")).status_code == 403


def test_a_lead_has_projects_only_in_their_own_view():
    assert requests_by("project", NOW, "ann", tenant="me") == {"ann-project": 1}
    assert report(NOW, "ann")["by"] == ["team", "account", "model"]
    for path, asked in (("report", "by"), ("breakdown", "dim"), ("stats", "project"), ("stats", "run")):
        assert fetch(path, {"team": "Web", asked: "project"}, **by("ann")).status_code == 403
    assert get("requests", by("ann"), team="Web", q="bob-project")["total"] == 0
    assert get("requests", by("boss"), team="Web", q="bob-project")["total"] == 4


@pytest.mark.parametrize("loss", [{"team": ""}, {"role": "user"}])
def test_a_member_or_a_lead_with_no_team_is_a_user(loss):
    change("ann", **loss)

    assert requests_by("account_id", LAST, "ann") == {"ann": 1}
    assert get("stats", by("ann"), team="Web", tenant="*", until=NOW)["requests"] == 1
    assert "Data" not in get("facets", by("ann"))["team"]


def test_only_a_manager_sets_a_team():
    for target in ("ann", "bob"):
        with pytest.raises(Refused, match="Only a manager"):
            change(target, actor="ann", team="Data")
