import csv
import re

from playwright.sync_api import expect

from tests.support.provider import PLAIN_MODEL


def test_a_facet_narrows_the_view_and_its_chip_undoes_that(dashboard):
    page = dashboard.open("#sessions")
    page.get_by_role("button", name="Filters").click()
    page.get_by_label("Model").select_option("gpt-5")
    expect(page.locator("tbody tr")).to_have_count(1)
    expect(page.get_by_label("Model").get_by_role("option", name=PLAIN_MODEL)).to_be_attached()
    page.get_by_role("button", name="Model: gpt-5").click()
    expect(page.get_by_role("link", name="long")).to_be_visible()


def test_filters_that_match_nothing_offer_the_way_back(dashboard):
    page = dashboard.open("#requests?project=nowhere")
    page.get_by_role("link", name="Show everything").click()
    expect(page.locator("tbody tr")).to_have_count(50)


def test_a_quick_range_stays_relative_and_is_one_window_for_the_whole_screen(dashboard):
    page = dashboard.open("#usage")
    page.get_by_text("Time range").locator("..").click()
    page.get_by_role("button", name="Last 6 hours").click()
    dashboard.settle()
    assert dashboard.hash == "#/savings/usage?from=now-6h"
    asked = [url for url in dashboard.asked if "since=" in url]
    assert len(asked) >= 3
    assert len({re.search(r"since=(\d+)", url)[1] for url in asked}) == 1
    assert not any("until=" in url for url in asked)


def test_an_absolute_range_is_read_in_the_viewers_time_zone_and_must_run_forward(visit, busy):
    dashboard = visit(busy, timezone_id="Asia/Tokyo")
    page = dashboard.open("#requests")
    page.get_by_text("Time range").locator("..").click()
    page.get_by_label("From").fill("2024-01-01T09:00")
    page.get_by_label("To (empty").fill("2023-01-01T09:00")
    page.get_by_role("button", name="Apply").click()
    assert dashboard.hash == "#/traffic/requests"
    page.get_by_label("To (empty").fill("2024-01-02T09:00")
    page.get_by_role("button", name="Apply").click()
    expect(page.get_by_text("No requests match")).to_be_visible()
    assert dashboard.hash == "#/traffic/requests?from=1704067200000&to=1704153600000"
    expect(page.locator(".pulse")).to_have_count(0)


def test_the_export_holds_the_whole_filtered_set_and_not_one_page(dashboard):
    page = dashboard.open("#requests?session=long")
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert [row["session_id"] for row in rows] == ["long"] * 53
