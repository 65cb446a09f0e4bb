from playwright.sync_api import expect

from tests.support.campaigns import pause_often
from tests.support.hosted import MANAGER, Hosted
from tests.support.provider import write_prices


def test_a_manager_activates_a_campaign_and_adds_a_strategy(visit, upstream, tmp_path):
    with Hosted("--dashboard", upstream=upstream.url, env={"MODEL_PRICES": write_prices(tmp_path)}) as service:
        pause_often(owner := service.register(label="Platform"), upstream)
        namesake = service.register(label="Platform")
        dashboard = visit(service).signed_in_as(manager := service.register(MANAGER))
        assert [pick["skip_reason"] for pick in manager.get("kvcache/suggest")["cells"]] == ["adaptive"]
        without = {"config": {"cache": {"strategy": "none"}}}
        manager.http.patch(f"/api/tenants/{owner.id}", json=without).raise_for_status()
        page = dashboard.open("#campaigns")
        assert dashboard.column("Suggestions", "Policy") == ["keepalive-5m-once"]
        page.get_by_label("Campaign name").fill("Mornings")
        page.get_by_role("button", name="Activate").click()
        expect(page.get_by_role("heading", name="Mornings")).to_be_visible()
        dashboard.check_screen()
        page.get_by_text("30 days", exact=True).click()
        expect(page.get_by_text("1 hour that a running campaign holds")).to_be_visible()
        again = {"name": "Again", "enforceable_only": True, "refuse_empty": True}
        assert manager.http.post("/api/keepalive/campaigns", json=again).status_code == 409

        dashboard.open("#strategies")
        page.get_by_role("button", name="New strategy").click()
        page.get_by_label("Name", exact=True).fill("Office hours")
        page.get_by_label("Session id").fill("release")
        page.get_by_role("button", name="Override for an hour").click()
        expect(page.get_by_role("button", name="End", exact=True)).to_be_visible()
        dashboard.check_screen()
        page.get_by_role("button", name="End", exact=True).click()
        expect(page.get_by_text("No session has an override.")).to_be_visible()
        dashboard.expect_status(400)

        def refused(words):
            page.get_by_role("button", name="Save").click()
            expect(page.locator("form .notice")).to_have_text(words)

        page.get_by_role("textbox", name="From").fill("29:00")
        refused("Window 1: “From” is not a time of day; write one from 00:00 to 24:00.")
        page.get_by_role("textbox", name="From").fill("09:00")
        page.get_by_role("combobox", name="Accounts").select_option("list")
        refused("Choose at least one account.")
        page.get_by_label("Find an account").fill(namesake.email)
        page.locator(".account-choices").get_by_label("Platform").check()
        page.get_by_label("Ping after idle seconds").first.fill("300")
        refused("“Ping after idle seconds” may be at most 290 on a 5-minute cache.")
        page.get_by_label("Ping after idle seconds").first.fill("280")
        page.get_by_role("button", name="Save").click()
        row = page.get_by_role("row", name="Office hours")
        expect(row).to_contain_text(namesake.email)
        row.get_by_role("button", name="Pause").click()
        expect(row).to_contain_text("Paused")
        row.get_by_role("button", name="Results").click()
        expect(page.get_by_text("No pings yet")).to_be_visible()
        page.goto("about:blank")
