from playwright.sync_api import expect

from tests.support.product import wait_until


def test_the_first_screen_gives_the_servers_saving_and_how_sure_each_part_is(dashboard, busy):
    stats = busy.get("/api/stats", session="long")
    page = dashboard.open("#overview?session=long")
    assert stats["total_saved_usd"] > 0.01
    expect(page.locator(".headline .amount")).to_have_text(f"${stats['total_saved_usd']:.2f}")
    expect(page.locator(".saved .levers h3")).to_have_text(["Cache strategy", "Your preset", "Tools and skills filter"])
    expect(page.locator(".saved .levers .badge")).to_have_text(["Upper bound", "Estimated", "Estimated"])
    expect(page.get_by_text("provider's own cache discount is not counted")).to_be_in_viewport()


def test_the_headline_waits_for_no_slower_report_and_names_the_next_step(dashboard, busy):
    page, held = dashboard.page, []
    page.route("**/api/{holdout,adapt/tools}", lambda route: held.append(route))
    page.goto(f"{busy.url}/dashboard/")
    expect(page.locator(".headline .badge")).to_have_text("Estimated")

    best = {"option": "all", "title": "Leave out 2 tools", "summary": "", "evidence": "Run `this`.", "saved_usd": 900}
    advice = busy.get("/api/adapt/tools") | {"options": [best], "recommended": "all"}
    measured = busy.get("/api/holdout") | {"basis": "measured"}
    wait_until(lambda: page.evaluate("1") and len(held) == 2)
    for route in held:
        route.fulfill(json=measured if "holdout" in route.request.url else advice)
    expect(page.locator(".headline .badge")).to_have_text("Measured")
    expect(page.get_by_text("That would have saved $900.00 more")).to_be_in_viewport()
    page.get_by_role("button", name="Leave out 2 tools").click()
    expect(page.locator("#next:focus code").first).to_have_text("this")


def test_a_loss_is_called_a_loss(dashboard):
    dashboard.amend("stats", total_saved_usd=-1.5, total_saved_pct=-15, spent_usd=11.5, without_usd=10)
    page = dashboard.open()
    expect(page.locator(".headline .amount .bad")).to_have_text("\N{MINUS SIGN}$1.50")
    expect(page.locator(".headline")).to_contain_text("It made the bill 15.0% larger")


def test_the_page_says_when_its_figures_are_not_a_plain_bill(dashboard, busy):
    page = dashboard.open()
    caveats = (
        *("Simulated data.", "Observe mode.", "3 requests went unrecorded", "Subscription login.", "API-equivalent."),
        *("worth about $1.25", "Imported.", "Partial.", "None of these requests could be priced"),
    )
    assert [words for words in caveats if words in page.locator("main").inner_text()] == []
    dashboard.amend("whoami", simulated=True)
    dashboard.amend("capture", capture={"mode": "observe", "dropped": 3})
    dashboard.amend("requests", requests=[busy.get("/api/requests/1")["request"] | {"subscription": True}])
    counts = dict.fromkeys(("observed_requests", "imported_requests", "unpriced_requests", "subscription_requests"), 2)
    dashboard.amend("stats", **counts, potential_saved_usd=1.25, priced_requests=0)
    page.reload()
    for words in caveats:
        expect(page.locator("main")).to_contain_text(words)
    page.get_by_text("Detailed diagnostics").click()
    expect(page.locator(".tile").filter(has_text="Output side")).to_contain_text("unknown")


def test_a_plot_gives_exact_figures_to_the_pointer_and_to_the_keyboard(dashboard, busy):
    total = busy.get("/api/stats", session="long")["total_saved_usd"]
    page = dashboard.open("#overview?session=long")
    expect(page.locator(".chart")).to_have_count(0)
    page.get_by_text("Detailed diagnostics").click()
    plot = dashboard.settle().get_by_role("group", name="Saved over time")
    plot.hover(position={"x": plot.bounding_box()["width"] - 2, "y": 50})
    expect(plot.get_by_role("status")).to_contain_text(f"Saved so far${total:.4f}")
    page.mouse.move(0, 0)
    expect(plot.get_by_role("status")).to_be_hidden()
    plot.press("ArrowRight")
    expect(plot.get_by_role("status")).to_contain_text("Saved so far")


def test_a_live_window_refreshes_by_itself_and_a_past_one_does_not(visit, busy):
    # Its own context, because the clock cannot be put back.
    dashboard = visit(busy, timezone_id="UTC")
    page = dashboard.page
    page.clock.install()
    dashboard.open()
    with page.expect_request("**/api/stats?*"):
        page.clock.fast_forward(10_000)
    dashboard.open("#overview?to=4000000000000")
    dashboard.asked.clear()
    page.clock.fast_forward(30_000)
    dashboard.settle()
    assert dashboard.asked == []
