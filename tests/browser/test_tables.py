from urllib.parse import quote

from playwright.sync_api import expect

from tests.support.agent import Agent
from tests.support.browser import MARKUP


def test_requests_are_paged_by_cursor_in_both_directions(dashboard):
    page = dashboard.open("#requests?session=long")
    expect(page.get_by_text("1 to 50 of 53")).to_be_visible()
    with page.expect_request("**/api/requests?*before=*"):
        page.get_by_role("button", name="Next").click()
    expect(page.locator("tbody tr")).to_have_count(3)
    expect(page.get_by_role("button", name="Next")).to_be_disabled()
    expect(page.get_by_role("button", name="Previous")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("tbody tr")).to_have_count(50)


def test_a_new_request_appears_without_a_reload(dashboard, busy, upstream):
    page = dashboard.open("#requests?session=live")
    expect(page.locator(".pulse")).to_have_text("Live")
    agent = Agent(upstream, busy.url, headers={"x-context-guru-session": "live"})
    for rows in (1, 2):
        agent.turn("Hello.")
        agent.say("Again.")
        expect(page.locator("tbody tr")).to_have_count(rows)
    expect(dashboard.open("#sessions?session=live").locator("tbody")).to_contain_text("in flight")


def test_sessions_are_ordered_by_the_server_and_lead_to_their_requests(dashboard):
    page = dashboard.open("#sessions")
    assert not dashboard.column("Sessions", "Session")[0].startswith("long")
    page.get_by_role("button", name="Costliest first").click()
    first = page.locator("tbody tr").first
    expect(first).to_contain_text("long")
    assert dashboard.hash == "#/traffic/sessions?sort=costliest"
    page.get_by_label("More columns").check()
    expect(page.get_by_role("columnheader", name="Cache reads")).to_be_visible()
    first.get_by_text("53", exact=True).click()
    expect(page.get_by_text("1 to 50 of 53")).to_be_visible()


def test_a_sort_of_the_preset_steps_is_announced_and_kept_in_the_link(dashboard):
    page = dashboard.open("#components")
    assert dashboard.column("Preset steps", "Verdict")[0] == "Earning its place"
    page.get_by_role("button", name="Step", exact=True).click()
    assert dashboard.hash == "#/advanced/components?sort=component&dir=asc"
    page.reload()
    expect(page.get_by_role("columnheader", name="Step")).to_have_attribute("aria-sort", "ascending")
    names = [cell.split()[0] for cell in dashboard.column("Preset steps", "Step")]
    assert len(names) > 1
    assert names == sorted(names)


def test_usage_is_broken_down_by_the_chosen_dimension(dashboard):
    page = dashboard.open("#usage")
    page.get_by_role("combobox", name="By").select_option("provider")
    dashboard.settle()
    assert dashboard.column("Usage by provider", "Provider") == ["anthropic", "openai"]


def test_markup_in_a_project_a_tool_result_or_a_link_stays_text(dashboard):
    page = dashboard.open("#sessions")
    row = page.get_by_role("row").filter(has_text="marked:up")
    expect(row).to_contain_text(MARKUP)
    row.get_by_role("link", name="Changes").click()
    page.locator(".diff-elided").first.click()
    expect(page.locator(".diff-line").first).to_contain_text(MARKUP)
    dashboard.expect_status(404)
    dashboard.open(f"#sessions?model={quote(MARKUP)}&diff={quote(MARKUP)}")
    expect(page.get_by_role("dialog", name=MARKUP)).to_contain_text("No such session")
    expect(page.locator(".chip")).to_contain_text(MARKUP)
    expect(page.locator("main img, dialog img")).to_have_count(0)
