"""A proxy with no option but `--dashboard`, as a new user has it."""

import json

import pytest
from playwright.sync_api import expect

from tests.support.agent import Agent, bash
from tests.support.declaring import as_claude_code
from tests.support.product import Product
from tests.support.provider import write_prices

SECRET = "ghp_" + "k3" * 18


@pytest.fixture(scope="module")
def product(upstream, tmp_path_factory):
    prices = write_prices(tmp_path_factory.mktemp("prices"))
    with Product("--dashboard", upstream=upstream.url, env={"MODEL_PRICES": prices}) as product:
        yield product


def orders(count, batch):
    return json.dumps([{"id": n, "item": f"marzipan-{batch}", "note": SECRET} for n in range(count)], indent=4)


def edited_request(upstream, product, outputs):
    agent = Agent(upstream, product.url)
    agent.turn([bash(f"orders {n}") for n in range(len(outputs))])
    agent.answer(*outputs)
    agent.turn("Done.")
    found = product.wait_for("/api/requests", lambda page: page["total"] == 2, session=agent.session)
    return found["requests"][0]


def test_empty_tabs_fill_even_after_copy_and_the_edit_is_shown_with_nothing_stored(visit, upstream, product):
    dashboard = visit(product, permissions=["clipboard-write"])
    dashboard.page.clock.install()
    page = dashboard.open()
    page.get_by_role("button", name="Copy").first.press("Enter")
    usage = page.context.new_page()
    usage.goto(f"{product.url}/dashboard/#usage")
    expect(usage.get_by_text("No requests yet")).to_be_visible()
    request = edited_request(upstream, product, [orders(40, 0)])
    page.clock.fast_forward(10_000)
    expect(usage.get_by_role("group", name="Usage by model")).to_be_visible()
    expect(page.get_by_text("2 requests in 1 session")).to_be_visible()

    for drawer in (f"req={request['id']}", f"diff={request['session_id']}"):
        shown = dashboard.open(f"#requests?{drawer}").get_by_role("dialog")
        expect(shown.locator("del").filter(has_text="marzipan-0").first).to_be_visible()
        expect(shown).to_contain_text("None of it is stored")
        expect(shown).to_contain_text("[REDACTED]")
        expect(shown).not_to_contain_text(SECRET)


def test_a_diff_says_which_changes_and_how_much_text_it_leaves_out(visit, upstream, product):
    dashboard = visit(product)
    for count, notices in ((24, 0), (30, 1)):
        request = edited_request(upstream, product, [orders(300, 0), *(orders(12, n) for n in range(1, count))])
        page = dashboard.open(f"#config?req={request['id']}")
        expect(page.locator(".diff")).to_have_count(24)
        expect(page.get_by_text("first 24 changes are shown")).to_have_count(notices)
    cut = page.locator(".diff").filter(has_text="Only the first 16 KiB")
    expect(cut.locator(".diff-line.uncompared").first).to_be_visible()
    expect(cut.locator("ins")).to_have_count(0)


def test_the_agents_own_tool_is_switched_off_only_after_asking_and_config_lists_it(visit, upstream, product):
    agent = Agent(upstream, product.url)
    as_claude_code(agent.client)
    agent.turn()
    product.wait_for("/api/tools", lambda tools: tools["unused"])
    dashboard = visit(product)
    page = dashboard.open("#tools?open=the-agent-s-own-tools")
    switch = page.get_by_role("group", name="The agent's own tools").get_by_label("Switch off Bash")
    switch.click()  # A question that nobody listens for is dismissed.
    expect(switch).not_to_be_checked()
    assert product.get("/api/toolfilter")["excluded"] == []
    page.once("dialog", lambda question: question.accept())
    switch.dblclick()
    expect(page.get_by_role("group", name="Switched off")).to_contain_text("Bash")
    expect(dashboard.open("#config").get_by_role("group", name="left out in force")).to_contain_text("Bash")


def test_what_is_in_force_is_changed_where_it_is_read(visit, product):
    dashboard = visit(product)

    def change(label, option):
        page.get_by_role("button", name=f"Change: {label}").click()
        page.get_by_label("Change to").select_option(option)
        page.get_by_role("button", name=f"Apply: {label}").dblclick()
        expect(page.get_by_text(f"{label}: {option}")).to_be_visible()

    page = dashboard.open("#keepalive")
    change("Cache strategy", "auto")
    assert product.get("/api/adapt")["cache_strategy"] == "auto"
    page.get_by_role("button", name="Turn off").click()
    expect(page.get_by_text("Cache strategy: none is on")).to_be_visible()

    dashboard.open("#components")
    expect(page.get_by_text("Compaction window: the agent's own")).to_be_visible()
    change("Preset", "economy")
    expect(page.get_by_text("Compaction window: 200,000 tokens")).to_be_visible()
    page.get_by_role("button", name="Change: Compaction window").click()
    page.get_by_role("combobox", name="Window").select_option("250000")
    page.get_by_role("button", name="Apply: Compaction window").dblclick()
    expect(page.get_by_text("Compaction window: 250,000 tokens")).to_be_visible()

    product.http.post("/api/adapt/compaction/apply", json={"option": "revert"}).raise_for_status()
    page.get_by_role("button", name="Change: Preset").click()
    expect(page.get_by_role("alert")).to_contain_text("changed elsewhere")
    expect(page.get_by_text("Preset: conservative")).to_be_visible()
