import re

import pytest
from playwright.sync_api import expect

from tests.support.hosted import MANAGER, Hosted


@pytest.fixture(scope="module")
def people(upstream):
    """A user and a manager, who have each sent one request."""
    with Hosted("--dashboard", upstream=upstream.url) as service:
        both = service.register("user@example.com", label="Platform"), service.register(MANAGER, label="Operations")
        for person in both:
            person.ask().raise_for_status()
            person.requests(1)
        yield both


def test_a_manager_sees_whose_each_request_is_until_the_scope_is_one_account(visit, people):
    user, manager = people
    dashboard = visit(manager.service).signed_in_as(manager)
    page = dashboard.open("#requests")
    assert dashboard.column("Requests", "Account") == ["Operations", "Platform"]
    page.get_by_role("link", name="Platform").click()
    expect(page.get_by_role("dialog")).to_contain_text(user.email)
    dashboard.check_screen()
    page.keyboard.press("Escape")
    for choice, person in (("Platform", user), ("Mine", manager)):
        page.get_by_role("combobox", name="Account").select_option(label=choice)
        expect(page.locator("tbody a")).to_have_attribute("href", re.compile(f"req={person.requests(1)[0]['id']}$"))
        expect(page.get_by_role("columnheader", name="Account")).to_have_count(0)


def test_a_user_has_no_scope_selector_and_never_asks_for_the_roster(visit, people):
    user, _ = people
    dashboard = visit(user.service).signed_in_as(user)
    page = dashboard.open("#requests?tenant=*")
    expect(page.locator("tbody tr")).to_have_count(1)
    expect(page.get_by_role("combobox", name="Account")).to_have_count(0)
    expect(page.get_by_role("columnheader", name="Account")).to_have_count(0)
    assert "/api/tenants" not in dashboard.asked
