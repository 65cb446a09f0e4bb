import re

import pytest
from playwright.sync_api import expect

from dashboard.navigation import TABS
from tests.support.browser import MARKUP
from tests.support.hosted import MANAGER, PASSWORD, PROVIDER_KEY, Hosted
from tests.support.product import wait_until


@pytest.fixture(scope="module")
def service(upstream):
    with Hosted(upstream=upstream.url) as hosted:
        yield hosted


@pytest.fixture(scope="module")
def manager(service):
    return service.register(MANAGER, label=MARKUP)


def enter_code(page, service, email, action):
    page.get_by_label("Code").fill(service.code_for(email, action))
    page.get_by_role("button", name="Verify").click()


def test_a_new_user_goes_from_registering_to_a_first_request_on_the_overview(visit, service):
    dashboard = visit(service)
    page = dashboard.page
    page.goto(service.url)
    page.get_by_role("link", name="Create an account").click()
    page.get_by_label("Email").fill("ada@example.com")
    page.get_by_label("Password").fill(PASSWORD)
    assert dashboard.accessibility_faults() == []
    page.get_by_role("button", name="Create account").click()
    enter_code(page, service, "ada@example.com", "confirm")

    shell = page.locator(".copyable code", has_text="export ANTHROPIC_BASE_URL").inner_text()
    exported = dict(re.findall(r'export (\w+)="(.*)"', shell))
    assert exported["ANTHROPIC_BASE_URL"] == f"{service.url}/anthropic"
    name, token = exported["ANTHROPIC_CUSTOM_HEADERS"].split(": ")
    service.ask({name: token, "x-api-key": PROVIDER_KEY}).raise_for_status()
    wait_until(lambda: service.http.get("/api/stats", headers={name: token}).json()["requests"])
    page.reload()
    expect(page.locator("#view")).not_to_contain_text(token)

    page.get_by_role("tab", name="Overview").click()
    expect(page.locator("#view")).to_contain_text("1 request in 1 session")
    page.locator(".account-menu summary").click()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_an_action_in_the_admin_leads_to_its_audit_entry(visit, service, manager):
    user, page = service.register(), visit(service).page
    page.goto(f"{service.url}/admin/tenants/tenant/")
    page.get_by_label("Email").fill(MANAGER)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Continue").click()
    enter_code(page, service, MANAGER, "sign in")

    page.get_by_role("row", name=user.email).get_by_role("checkbox").check()
    page.get_by_label("Action:").select_option(label="Disable")
    page.get_by_role("button", name="Go").click()
    page.get_by_label("Reason").fill("Left the company")
    page.get_by_role("button", name="Disable").click()
    expect(page.locator(".messagelist")).to_contain_text(f"Disabled {user.email}")
    assert user.ask().status_code == 403

    page.get_by_role("link", name=user.email).click()
    page.get_by_role("link", name="audit entries").click()
    entry = page.get_by_role("row", name="disabled_reason")
    expect(entry).to_contain_text(re.compile(f"{MANAGER}.*{user.email}.*Left the company", re.DOTALL))


def test_going_back_to_the_settings_does_not_bring_a_withdrawn_consent_back(visit, service):
    user = service.register()
    page = visit(service).signed_in_as(user).page
    page.goto(f"{service.url}/dashboard/settings/")
    user.http.put("/api/me", json={"capture_content": False}).raise_for_status()

    def tick_and_save(name):
        page.locator(f"[name={name}]").check()
        with page.expect_navigation():
            page.locator("form:has([name=capture_content]) button").click()

    tick_and_save("keepalive_opt_out")
    page.go_back()
    tick_and_save("keepalive_subscription")
    account = user.get("me")["tenant"]
    assert (account["capture_content"], account["keepalive_subscription"]) == (False, True)


def test_each_account_tab_is_accessible_and_fits_a_phone(visit, service, manager, subtests):
    dashboard = visit(service).signed_in_as(manager)
    for tab in TABS:
        if tab.id in ("tenants", "setup", "settings", "feedback"):
            with subtests.test(tab.id):
                dashboard.page.goto(service.url + tab.url)
                expect(dashboard.page.get_by_role("tab", name=tab.title)).to_have_attribute("aria-selected", "true")
                dashboard.check_screen()
