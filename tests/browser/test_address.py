"""The address holds what is on the screen, so a reload, a copied link and Back all show the same."""

from playwright.sync_api import expect

HOUR_WRITE = "1-h write, × input"  # noqa: RUF001


def test_a_page_of_requests_outlasts_a_reload_and_back_returns_to_its_row(dashboard):
    page = dashboard.open("#requests?session=long")
    page.get_by_role("button", name="Next").scroll_into_view_if_needed()
    height = page.evaluate("scrollY")
    page.get_by_role("tab", name="Sessions").dispatch_event("click")
    expect(page.get_by_role("group", name="Sessions")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("button", name="Next")).to_be_in_viewport()
    assert abs(page.evaluate("scrollY") - height) < 50 < height

    page.get_by_role("button", name="Next").click()
    expect(page.get_by_text("51 to 53 of 53")).to_be_visible()
    page.get_by_role("group", name="Requests").get_by_role("link").first.click()
    page.reload()
    expect(page.get_by_role("dialog")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect(page.get_by_text("51 to 53 of 53")).to_be_visible()
    page.get_by_title("Remove this filter").click()
    expect(page.get_by_text("1 to 50 of")).to_be_visible()


def test_cache_detail_keeps_its_prices_baseline_order_and_page(dashboard):
    page = dashboard.open("#kvcache?session=long")
    page.get_by_label(HOUR_WRITE).fill("0")
    page.get_by_label("Output, ").fill("7")
    page.keyboard.press("Tab")
    page.get_by_label("Baseline").select_option("no-cache")
    page.get_by_role("group", name="Group by").get_by_role("button", name="Model").click()
    page.get_by_role("button", name="Written").click()
    dashboard.settle().get_by_role("button", name="Next").click()
    expect(page.get_by_text("16 to 30 of 53")).to_be_visible()
    shown = dashboard.settle().locator("#view").inner_text()
    page.reload()
    assert dashboard.settle().locator("#view").inner_text() == shown
    expect(page.get_by_label(HOUR_WRITE)).to_have_value("0")
    expect(page.get_by_label("Output, ")).to_have_value("7")


def test_a_link_with_bad_keys_leaves_no_dead_page(dashboard):
    dashboard.expect_status(400)
    page = dashboard.open("#kvcache?session=long&baseline=optimal&mult_read=-3&k=x&page=99&group=constructor")
    expect(page.get_by_text("cannot be a baseline")).to_be_visible()
    expect(page.get_by_label("Baseline")).to_have_value("fixed-5m")
    expect(page.get_by_text("46 to 53 of 53")).to_be_visible()
    dashboard.open("#usage?dim=nonsense").get_by_role("link", name="Open the tab afresh").click()
    expect(page.get_by_role("group", name="Usage by model")).to_be_visible()


def test_a_range_that_was_once_reversed_can_be_applied_and_names_its_year(dashboard):
    page = dashboard.open("#sessions")
    menu, apply = page.locator(".range > summary"), page.locator(".range").get_by_role("button", name="Apply")
    menu.click()
    page.get_by_label("From").fill("2020-03-02T00:00")
    page.get_by_label("To (empty for now)").fill("2020-03-01T00:00")
    apply.click()
    assert dashboard.hash == "#/traffic/sessions"
    page.get_by_role("button", name="Last hour").click()
    menu.click()
    apply.click()
    expect(menu).to_contain_text("Since")
    dashboard.open("#sessions?from=1583107200000&to=1583020800000")
    expect(menu).to_contain_text("Mar 1, 2020, 00:00 to Mar 2, 2020, 00:00")
