import time

from playwright.sync_api import expect

from contextguru.remembered import remembering
from dashboard.adapt.store import Estimate, Findings
from tests.support.product import Product

SECOND_CLICK = "button => button.dispatchEvent(new MouseEvent('click', {bubbles: true, detail: 2}))"


def test_the_overview_applies_the_best_option_once_and_takes_it_back(visit):
    with Product("--dashboard") as product:
        with remembering(product.data_dir) as choices:
            results = {
                "conservative": Estimate(saved_usd=1, saved_pct=2),
                "economy": Estimate(saved_usd=7, saved_pct=14),
            }
            choices.findings = Findings(at=time.time(), sessions=3, results=results)
        dashboard = visit(product)
        page = dashboard.open()
        expect(page.get_by_role("listitem").filter(has_text="Use the preset economy")).to_contain_text("$6.00")
        page.get_by_role("button", name="Apply: Preset").dblclick()
        expect(page.get_by_text("Now: economy")).to_be_visible()
        # The second click of a slow double click finds another button in that place.
        page.get_by_role("button", name="Undo: Preset").evaluate(SECOND_CLICK)
        dashboard.settle()
        assert sum(path.endswith("/apply") for path in dashboard.asked) == 1
        assert product.get("/api/config")["config"]["preset"] == "economy"
        page.get_by_role("button", name="Undo: Preset").click()
        expect(page.get_by_text("Now: conservative")).to_be_visible()
        page.goto("about:blank")
