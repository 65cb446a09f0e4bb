from playwright.sync_api import expect

from tests.support.campaigns import pause_often
from tests.support.hosted import MANAGER, Hosted
from tests.support.provider import write_prices


def test_a_manager_activates_a_campaign_and_adds_a_strategy(visit, upstream, tmp_path):
    with Hosted("--dashboard", upstream=upstream.url, env={"MODEL_PRICES": write_prices(tmp_path)}) as service:
        pause_often(service.register(label="Platform"), upstream)
        dashboard = visit(service).signed_in_as(service.register(MANAGER))
        page = dashboard.open("#campaigns")
        assert dashboard.column("Suggestions", "Policy") == ["keepalive-5m-once"]
        page.get_by_label("Campaign name").fill("Mornings")
        page.get_by_role("button", name="Activate").click()
        expect(page.get_by_role("heading", name="Mornings")).to_be_visible()
        dashboard.check_screen()

        page.locator("#view").get_by_role("link", name="Cache strategies").click()
        page.get_by_role("button", name="New strategy").click()
        page.get_by_label("Name", exact=True).fill("Office hours")
        page.get_by_label("Session id").fill("release")
        page.get_by_role("button", name="Override for an hour").click()
        expect(page.get_by_role("button", name="End", exact=True)).to_be_visible()
        dashboard.check_screen()
        page.get_by_role("button", name="End", exact=True).click()
        expect(page.get_by_text("No session has an override.")).to_be_visible()
        page.get_by_role("button", name="Save").click()
        row = page.get_by_role("row", name="Office hours")
        row.get_by_role("button", name="Pause").click()
        expect(row).to_contain_text("Paused")
        row.get_by_role("button", name="Results").click()
        expect(page.get_by_text("No pings yet")).to_be_visible()
        page.goto("about:blank")
