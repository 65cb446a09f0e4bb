import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.agent import Agent, bash, long_log, prose
from tests.support.browser import CACHED, MARKUP, Dashboard, new_page
from tests.support.product import Product
from tests.support.provider import FakeProvider, write_prices

expect.set_options(timeout=30_000)
# Otherwise each visit starts a new renderer process.
FRUGAL = ["--disable-gpu", "--renderer-process-limit=1", "--disable-site-isolation-trials"]


@pytest.fixture(scope="package")
def browser():
    # The headless shell draws the same pages, without the cost of a browser window around them.
    if not (chromium := shutil.which("chromium-headless-shell") or shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FRUGAL)


@pytest.fixture(scope="package")
def shared_page(browser):
    return new_page(browser)


@pytest.fixture
def visit(browser, shared_page):
    """Opens a product's dashboard. The test fails if the page logs an error or asks another origin for anything.

    A new browser context takes seconds, so only a second visit, or one with options for its context, gets its own.
    """
    opened = []

    def visit(product, **context):
        opened.append(Dashboard(new_page(browser, **context) if context or opened else shared_page, product.url))
        return opened[-1]

    yield visit
    for dashboard in opened:
        if dashboard.page is shared_page:
            dashboard.leave()
        else:
            dashboard.page.context.close()
    assert [problem for dashboard in opened for problem in dashboard.problems] == []


@pytest.fixture(scope="package")
def upstream():
    with FakeProvider() as provider:
        yield provider


@pytest.fixture(scope="package")
def busy(upstream, tmp_path_factory):
    """A proxy that has recorded three sessions. Tests may add requests to a session of their own."""
    flags = "--dashboard", "--dashboard-content", "--preset", "general"
    prices = write_prices(tmp_path_factory.mktemp("prices"))
    with Product(*flags, upstream=upstream.url, env=CACHED | {"MODEL_PRICES": prices}) as product:
        sent = 0
        for session, dialect, outputs in (
            ("long", "anthropic", [long_log(400, seed) for seed in range(12)] + ["ok"] * 40),
            ("marked:up", "anthropic", [f"{MARKUP}\n{long_log(400)}"]),
            ("short", "responses", ["ok"]),
        ):
            system = f"Working directory: /src/{MARKUP}\n{prose(1500)}"
            agent = Agent(upstream, product.url, dialect, system=system, headers={"x-context-guru-session": session})
            for output in outputs:
                agent.turn(bash("make"))
                agent.answer(output)
            agent.turn("Done.")
            sent += len(outputs) + 1
        product.wait_for("/api/stats", lambda stats: stats["requests"] == sent)
        yield product


@pytest.fixture(scope="package")
def blank():
    """A proxy that has seen no request."""
    with Product("--dashboard", env=CACHED) as product:
        yield product


@pytest.fixture
def dashboard(visit, busy):
    return visit(busy)
