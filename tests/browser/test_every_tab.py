from playwright.sync_api import expect

from dashboard.navigation import TABS

LOCAL_TABS = [tab for tab in TABS if tab.audience in ("everyone", "operator")]


def test_every_tab_with_traffic_is_sound_accessible_and_fits_a_phone(dashboard, subtests):
    for tab in LOCAL_TABS:
        with subtests.test(tab.id):
            dashboard.check_tab(tab)


def test_an_empty_dashboard_says_on_every_tab_why_it_is_empty(visit, blank):
    dashboard = visit(blank)
    for tab in LOCAL_TABS:
        page = dashboard.open(f"#{tab.id}")
        expect(page.get_by_role("heading", level=1)).to_have_text(tab.title)
        assert page.locator(".state.failed").all_inner_texts() == []
        if tab.filtered:
            expect(page.locator("#view .state").first).to_be_visible()


def test_dark_mode_follows_the_system_and_stays_legible(dashboard):
    dashboard.page.emulate_media(color_scheme="dark")
    page = dashboard.open("#overview")
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    assert dashboard.accessibility_faults() == []
    dashboard.open("#overview?req=2")
    assert dashboard.accessibility_faults() == []


def test_a_chosen_theme_outlasts_a_reload(dashboard):
    page = dashboard.open()
    page.get_by_role("button", name="Dark mode").click()
    page.reload()
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")


def test_a_view_that_cannot_load_says_why_and_can_try_again(dashboard):
    dashboard.expect_status(503)
    dashboard.answer("sessions", {"error": "the database is not answering"}, status=503)
    page = dashboard.open("#sessions")
    expect(page.get_by_role("alert")).to_contain_text("the database is not answering")
    page.unroute_all()
    page.get_by_role("button", name="Try again").click()
    expect(page.get_by_role("link", name="long")).to_be_visible()


def test_the_page_allows_only_its_own_origin(blank):
    assert blank.http.get("/dashboard/").headers["content-security-policy"].startswith("default-src 'self';")
