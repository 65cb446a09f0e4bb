import pytest
from playwright.sync_api import expect

from tests.support.browser import MARKUP
from tests.support.hosted import MANAGER, Hosted


@pytest.fixture(scope="module")
def people(upstream):
    """A manager, a lead and a member, who have sent one, two and three requests. None is in a team yet."""
    with Hosted("--dashboard", upstream=upstream.url) as service:
        everyone = [service.register(email) for email in (MANAGER, "lead@example.com", "member@example.com")]
        for count, person in enumerate(everyone, 1):
            for _ in range(count):
                service.ask(person.headers | {"x-context-guru-session": person.id}).raise_for_status()
            person.requests(count)
        yield everyone


def test_a_manager_makes_a_team_and_its_lead_then_reads_its_report(visit, people):
    manager, lead, member = people
    dashboard = visit(manager.service).signed_in_as(manager)
    page = dashboard.page
    page.goto(f"{dashboard.url}/admin/tenants/team/add/")
    page.get_by_label("Name").fill(MARKUP)
    page.get_by_role("button", name="Save", exact=True).click()
    page.wait_for_url("**/team/")
    page.goto(f"{dashboard.url}/admin/tenants/tenant/")
    for person in (lead, member):
        page.locator(f"[name=_selected_action][value='{person.id}']").check()
    page.locator("[name=action]").select_option(label="Move to a team")
    page.get_by_role("button", name="Go").click()
    page.get_by_label("Team").select_option(label=MARKUP)
    page.get_by_role("button", name="Move to a team").click()
    expect(page.get_by_text("Moved 2 accounts.")).to_be_visible()
    manager.http.patch(f"/api/tenants/{lead.id}", json={"role": "lead"}).raise_for_status()

    dashboard.open("#report")
    expect(page.get_by_text("is not over")).to_be_visible()
    assert dashboard.column("Monthly report", "Team") == [MARKUP, "No team"]
    assert dashboard.column("Monthly report", "Requests") == ["5", "1"]
    page.get_by_label("Then by").select_option("account")
    expect(page.locator("tbody tr")).to_have_count(3)
    assert "by=team%2Caccount" in dashboard.hash
    dashboard.check_screen()

    page.goto("about:blank")
    dashboard.signed_in_as(lead).open("#report")
    assert dashboard.column("Monthly report", "Account") == [member.email, lead.email]
    page.get_by_role("link", name=member.email).click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Overview")
    expect(page.get_by_role("combobox", name="Account")).to_have_value(member.id)
    dashboard.check_screen()
    dashboard.open("#requests")
    expect(page.locator("tbody tr")).to_have_count(2)
    page.get_by_role("combobox", name="Account").select_option("*")
    expect(page.locator("tbody tr")).to_have_count(5)
    dashboard.expect_status(404)
    for drawer, things in ((f"req={member.requests(3)[0]['id']}", "requests"), (f"diff={member.id}", "sessions")):
        page.evaluate("hash => (location.hash = hash)", f"#requests?tenant=*&{drawer}")
        expect(page.get_by_role("dialog")).to_contain_text(f"not one of your {things}")
