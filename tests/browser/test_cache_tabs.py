import pytest
from playwright.sync_api import expect

from tests.support.agent import Agent
from tests.support.product import Product, wait_until
from tests.support.provider import refuse, write_prices

KEY = "sk-ant-held-in-memory-only"


@pytest.fixture(scope="module")
def pinging(upstream, tmp_path_factory):
    """One ping for each pause, after a second. The header holds the thread for the button after that."""
    folder = tmp_path_factory.mktemp("cache")
    block = "keepalive_idle_seconds: 1, keepalive_tool_wait_max_pings: 1, keepalive_min_prefix_tokens: 0"
    (config := folder / "config.yaml").write_text(f"cache: {{{block}}}")
    flags = "--dashboard", "--config", config, "--cache-strategy", "auto"
    with Product(*flags, upstream=upstream.url, env={"MODEL_PRICES": write_prices(folder)}) as product:
        yield product


def held_agent(upstream, product):
    agent = Agent(upstream, product.url, key=KEY, headers={"x-context-guru-ping": "1"})
    agent.turn()
    product.wait_for("/api/keepalive", lambda ledger: ledger["pings"] == 1, session=agent.session)
    return agent


def test_a_warm_session_counts_down_and_can_be_pinged_once(visit, upstream, pinging):
    agent = held_agent(upstream, pinging)
    assert "x-context-guru-ping" not in upstream.last.headers
    dashboard = visit(pinging)
    page = dashboard.open(f"#keepalive?session={agent.session}")
    expect(page.get_by_role("group", name="Losers")).to_contain_text(agent.session[:8])
    expect(timer := page.get_by_role("timer")).not_to_have_text(timer.inner_text())
    held = []
    page.route("**/api/me/cache/ping", lambda route: held.append(route), times=1)
    page.get_by_role("button", name="Ping").click()
    expect(page.get_by_text("Pinging.")).to_be_visible()
    wait_until(lambda: page.evaluate("1") and held)[0].continue_()
    expect(page.get_by_text("Pinged for $")).to_contain_text(agent.session[:8])
    expect(page.get_by_text("2 pings, 1 by the Ping button")).to_be_visible()
    dashboard.expect_status(429)
    page.get_by_role("button", name="Ping").click()
    expect(page.get_by_text("every 30 seconds")).to_be_visible()
    assert pinging.get("/stats")["keepalive"]["spend_usd"] > 0
    pinging.wait_for("/api/stats", lambda stats: stats["manual_pings"]["count"] == 1, session=agent.session)


def test_a_refused_ping_harms_no_request_and_a_sessions_end_releases_it(upstream, pinging):
    def reason():
        return pinging.get("/api/cachestate", session=agent.session).get("ping_reason")

    agent = held_agent(upstream, pinging)
    upstream.override(refuse(400))
    assert pinging.http.post("/api/me/cache/ping", json={"session": agent.session}).status_code == 502
    assert reason() == "stopped"
    agent.answer("ok")
    agent.turn()
    wait_until(lambda: reason() is None)
    pinging.http.post("/signal", json={"session": agent.session, "event": "SessionEnd"}).raise_for_status()
    wait_until(lambda: reason() == "stopped")
    assert KEY not in pinging.log
    assert not any(KEY.encode() in path.read_bytes() for path in pinging.data_dir.glob("*.db*"))


def test_an_edited_price_is_simulated_again_and_hindsight_is_no_baseline(dashboard):
    page = dashboard.open("#kvcache")
    hour = page.get_by_role("group", name="Policies").get_by_role("row").filter(has_text="fixed-1h")
    expect(hour).to_contain_text("MORE")
    page.get_by_label("1-h write, × input").fill("0")  # noqa: RUF001
    page.keyboard.press("Tab")
    expect(hour).to_contain_text("cheaper")
    assert "optimal" not in page.get_by_label("Baseline").inner_text()
    page.get_by_role("group", name="Requests in the analysis").get_by_role("link").first.click()
    expect(page.get_by_role("dialog")).to_be_visible()


def test_pingable_and_a_press_agree_when_two_sessions_send_the_same_messages(upstream, pinging):
    first = Agent(upstream, pinging.url, headers={"x-context-guru-ping": "1"})
    first.turn()
    first.answer("ok")
    twins = [first, first.fork(session=f"twin-of-{first.session}")]
    for agent in twins:
        agent.turn()
    # One planned ping serves both, and the ledger refuses the other.
    for agent in twins:
        pinging.wait_for(
            "/api/cachestate", lambda state: "none" not in state and "pings_left" not in state, session=agent.session
        )

    for agent in twins:
        pingable = pinging.get("/api/cachestate", session=agent.session)["pingable"]
        pressed = pinging.http.post("/api/me/cache/ping", json={"session": agent.session})
        assert pressed.status_code == (200 if pingable else 409)
