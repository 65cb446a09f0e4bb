import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.browser import Dashboard

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens a product's dashboard. The test fails if the page logs an error or asks another origin for anything."""
    opened = []

    def visit(product, **context):
        opened.append(Dashboard(browser, product.url, **context))
        return opened[-1]

    yield visit
    for dashboard in opened:
        dashboard.page.context.close()
    assert [problem for dashboard in opened for problem in dashboard.problems] == []
