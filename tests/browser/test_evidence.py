import pytest
from playwright.sync_api import expect

from tests.support.agent import Agent, bash, long_log
from tests.support.browser import MARKUP
from tests.support.evidence import trials, write_run
from tests.support.product import Product


@pytest.fixture(scope="module")
def measuring(provider_server, tmp_path_factory):
    """A proxy with two benchmark runs, and one session that it left alone."""
    jobs = tmp_path_factory.mktemp("jobs")
    economy = [*trials(cost=0.4, solved=0), {"task": MARKUP, "exception": True}]
    write_run(jobs / "scored", off=trials(), economy=economy)
    write_run(jobs / "replayed", direct=trials(reward=None), economy=trials(cost=0.4, reward=None))
    flags = "--dashboard", "--preset", "economy", "--holdout", "1", "--dashboard-bench-dirs", jobs
    with Product(*flags, upstream=provider_server.url) as product:
        agent = Agent(provider_server, product.url, "anthropic")
        agent.turn(bash("make"))
        agent.answer(long_log(400))
        turn = agent.turn("Done.")
        assert turn.received[0].raw == turn.sent
        product.wait_for("/api/stats", lambda stats: stats["requests"] == 2)
        yield product


def test_a_run_leads_with_cost_per_solve_and_pairs_its_tasks(visit, measuring):
    dashboard = visit(measuring)
    page = dashboard.open("#benchmarks?benchmark=scored")
    assert dashboard.column("Arms", "Cost per solve") == ["$1.00", "unknown"]
    expect(page.locator(".chart circle")).to_have_count(2)
    assert dashboard.column("Tasks", "Task")[0] == MARKUP
    assert dashboard.column("Tasks", "off")[0] == "not run"
    assert "\N{MINUS SIGN}$0.10" in dashboard.column("Tasks", "economy")[1]
    dashboard.check_screen()
    page.get_by_label("where arms disagree").check()
    assert dashboard.column("Tasks", "Task") == ["t0", "t1", "t2", "t3", "t4"]


def test_a_run_with_no_reward_says_that_it_shows_cost_only(visit, measuring):
    page = visit(measuring).open("#benchmarks?benchmark=replayed")
    expect(page.get_by_text("This run shows cost only")).to_be_visible()
    expect(page.get_by_text("Cost per solve")).to_have_count(0)


def test_the_badge_reads_measured_only_when_the_holdout_says_so(visit, measuring):
    dashboard = visit(measuring)
    page = dashboard.open("#overview")
    expect(page.locator(".verdict")).to_contain_text("Too early")
    assert dashboard.column("The two arms", "Treated")[:2] == ["0", "unknown"]
    expect(page.locator(".headline .badge").first).to_have_text("Estimated")

    difference = {"pct": -20, "low_pct": -31, "high_pct": -8}
    dashboard.amend("holdout", verdict="cheaper", basis="measured", difference=difference, estimated_pct=-18)
    page.reload()
    expect(page.locator(".headline .badge").first).to_have_text("Measured")
    dashboard.check_screen()


def test_the_chosen_run_stays_on_its_tab(visit, measuring):
    dashboard = visit(measuring)
    page = dashboard.open("#benchmarks?benchmark=replayed")
    page.get_by_role("combobox", name="Run").select_option("scored")
    expect(page.get_by_role("heading", name="scored")).to_be_visible()
    page.get_by_role("tab", name="Overview").click()
    assert dashboard.hash == "#/overview"
