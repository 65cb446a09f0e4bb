import pytest
from playwright.sync_api import expect

from bench.simulator.replies import Call
from tests.support.agent import Agent
from tests.support.browser import MARKUP
from tests.support.declaring import NOTES, SKILLS, WIKI, as_claude_code, claude_text
from tests.support.product import Product
from tests.support.provider import BOUND_MODEL, write_prices


@pytest.fixture
def product(upstream, tmp_path):
    flags = "--dashboard", "--dashboard-content", "--dashboard-db", ":memory:"
    with Product(*flags, upstream=upstream.url, env={"MODEL_PRICES": write_prices(tmp_path)}) as product:
        yield product


def start_session(upstream, product):
    agent = Agent(upstream, product.url, model=BOUND_MODEL)
    as_claude_code(agent.client, text=claude_text(SKILLS | {"<b>x</b>": MARKUP}))
    return agent, agent.turn(Call(NOTES[0])).tools


def test_a_tick_becomes_a_saving_on_the_overview_survives_a_restart_and_can_be_undone(visit, upstream, product):
    running, _ = start_session(upstream, product)
    product.wait_for("/api/tools", lambda tools: tools["unused"])
    dashboard = visit(product)
    page = dashboard.open()
    lever = page.locator(".levers li", has_text="Tools and skills filter")
    ranked = page.locator(".panel", has_text="Tools and skills to remove")
    expect(lever).to_contain_text("Nothing yet")
    expect(ranked.locator(".declared").first).to_have_text("wiki")

    ranked.get_by_role("link").click()
    wiki = dashboard.settle().locator(".unused > li", has_text="claude mcp remove wiki")
    expect(page.get_by_text("A change applies to new threads.")).to_be_visible()
    wiki.get_by_role("checkbox").check()
    expect(page.get_by_text("From the next new thread")).to_be_visible()
    page.locator("#view details").evaluate_all("all => all.forEach((each) => (each.open = true))")
    expect(page.locator(".regions pre").first).to_be_visible()
    dashboard.check_screen()

    running.answer("ok")
    assert set(WIKI) <= set(running.turn().tools)
    assert not set(WIKI) & set(start_session(upstream, product)[1])
    saved = product.wait_for("/api/stats", lambda stats: stats["requests"] == 3)["decl_filter_usd"]
    assert saved > 0.001
    dashboard.open("#overview")
    expect(lever.locator(".amount")).to_have_text(f"${saved:.4f}")
    expect(ranked).not_to_contain_text("wiki")

    page.goto("about:blank")
    product.restart()
    assert not set(WIKI) & set(start_session(upstream, product)[1])
    product.wait_for("/api/tools", lambda tools: tools["coverage"]["captured"])
    dashboard.open("#tools").get_by_role("group", name="Switched off").get_by_role("checkbox").click()
    expect(page.get_by_text("Nothing is switched off.")).to_be_visible()
    assert set(WIKI) <= set(start_session(upstream, product)[1])
