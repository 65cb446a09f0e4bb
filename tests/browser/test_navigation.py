from playwright.sync_api import expect

from dashboard.filters import DIMENSIONS
from dashboard.navigation import TABS

EVERY_FILTER = "&".join(f"{name}=x" for name in DIMENSIONS)
# Every view there is, as a manager has them.
ALL_TABS = [
    {"id": view, "group": group}
    for group, views in {
        "overview": "overview",
        "savings": "keepalive tools usage benchmarks",
        "traffic": "sessions requests",
        "admin": "config strategies tenants setup settings archive feedback",
        "advanced": "components kvcache campaigns",
    }.items()
    for view in views.split()
]
HASHES = {
    **{f"#{tab['id']}": f"#/{tab['group']}/{tab['id']}" for tab in ALL_TABS[1:]},
    **dict.fromkeys(("", "#", "#overview", "#/overview", "#home", "#nonsense", "#OVERVIEW", "#%E0%"), "#/overview"),
    "#constructor": "#/overview",
    "#cache": "#/savings/keepalive",
    "#savings/usage": "#/savings/usage",
    "#/savings/usage/": "#/savings/usage",
    "#/admin/campaigns": "#/advanced/campaigns",
    "#/behaviour/tools": "#/savings/tools",
    "#/behaviour": "#/advanced/components",
    "#/admin": "#/admin/config",
    "#/traffic/nonsense": "#/traffic/sessions",
    f"#requests?{EVERY_FILTER}": f"#/traffic/requests?{EVERY_FILTER}",
    "#requests?model=&agent=codex": "#/traffic/requests?agent=codex",
    "#requests?from=now-24h&to=now": "#/traffic/requests?from=now-24h",
    "#requests?from=1700000000000&to=now-1w": "#/traffic/requests?from=1700000000000&to=now-1w",
    "#requests?from=yesterday": "#/traffic/requests",
    "#usage?range=86400000": "#/savings/usage?from=now-1d",
    "#usage?range=300000": "#/savings/usage?from=now-5m",
    "#usage?range=0": "#/savings/usage",
    "#usage?range=86400000&from=now-1h": "#/savings/usage?from=now-1h",
    "#components?sort=net_usd&dir=asc": "#/advanced/components?sort=net_usd&dir=asc",
    "#components?sort=net_usd&dir=desc": "#/advanced/components?sort=net_usd",
    "#requests?req=9": "#/traffic/requests?req=9",
    "#requests?req=0": "#/traffic/requests",
    "#requests?diff=s&req=9&acct=t": "#/traffic/requests?req=9",
    "#sessions?req=0&diff=a%2Fb%3Fc": "#/traffic/sessions?diff=a%2Fb%3Fc",
    "#tenants?acct=7": "#/admin/tenants?acct=7",
}


def test_every_hash_resolves_to_its_canonical_form(visit, blank):
    resolve = """async ([hashes, tabs]) => {
        const { formatHash, parseHash } = await import("/static/dashboard/kit/hash.js");
        return hashes.map((hash) => formatHash(parseHash(hash, tabs)));
    }"""
    resolved = visit(blank).open().evaluate(resolve, [list(HASHES), ALL_TABS])
    assert dict(zip(HASHES, resolved, strict=True)) == HASHES


def test_tabs_keep_the_names_and_order_that_links_rely_on():
    declared = [{"id": tab.id, "group": tab.group} for tab in TABS]
    assert [tab for tab in declared if tab in ALL_TABS] == [tab for tab in ALL_TABS if tab in declared]


def test_an_old_link_is_rewritten_without_a_step_in_the_history(visit, blank):
    dashboard = visit(blank)
    page = dashboard.open("#sessions")
    dashboard.open("#usage?range=86400000")
    assert dashboard.hash == "#/savings/usage?from=now-1d"
    page.go_back()
    expect(page.get_by_role("heading", level=1)).to_have_text("Sessions")


def test_the_old_home_page_leads_to_the_overview(visit, blank):
    page = visit(blank).open("home.html")
    expect(page).to_have_url(f"{blank.url}/dashboard/#/overview")


def test_each_level_is_one_tab_stop_and_arrows_move_without_opening(visit, blank):
    dashboard = visit(blank)
    page = dashboard.open("#sessions")
    focused = page.locator(":focus")
    for expected in ("context-guru", "Traffic", "", "Sessions"):
        page.keyboard.press("Tab")
        expect(focused).to_have_text(expected)
    page.keyboard.press("ArrowRight")
    expect(focused).to_have_text("Requests")
    assert dashboard.hash == "#/traffic/sessions"
    page.keyboard.press("Space")
    expect(page.get_by_role("tabpanel", name="Requests")).to_be_visible()
    expect(focused).to_have_attribute("aria-selected", "true")
    page.keyboard.press("Tab")
    expect(focused).to_contain_text("All time")

    page.get_by_role("tab", name="Traffic").focus()
    for key, expected in (
        ("Home", "Overview"),
        ("ArrowLeft", "Advanced"),
        ("ArrowRight", "Overview"),
        ("End", "Advanced"),
    ):
        page.keyboard.press(key)
        expect(focused).to_have_text(expected)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("Preset steps")


def test_locally_a_managers_tabs_are_disabled_with_their_reason(visit, blank):
    dashboard = visit(blank)
    page = dashboard.open("#tenants")
    assert dashboard.hash == "#/admin/config"
    tenants = page.get_by_role("tab", name="Tenants")
    expect(tenants).to_be_disabled()
    expect(tenants).to_have_accessible_description(page.get_by_text("need a hosted service").inner_text())
    expect(page.get_by_role("tab", name="Settings")).to_have_count(0)


def test_filters_and_the_range_follow_to_another_tab_and_a_sort_does_not(visit, blank):
    dashboard = visit(blank)
    page = dashboard.open("#sessions?model=m&from=now-1h&sort=costliest")
    page.get_by_role("tab", name="Requests").click()
    assert dashboard.hash == "#/traffic/requests?model=m&from=now-1h"
