import re

import pytest
from playwright.sync_api import expect

from dashboard.navigation import TABS
from tenants.services.feedback import LONGEST_COMMENT
from tests.support.browser import CACHED, MARKUP
from tests.support.hosted import MANAGER, PASSWORD, PROVIDER_KEY, QUESTION, Hosted
from tests.support.product import wait_until


@pytest.fixture(scope="module")
def service(upstream):
    with Hosted(upstream=upstream.url, env=CACHED, cheap_passwords=True) as hosted:
        yield hosted


@pytest.fixture(scope="module")
def manager(service):
    return service.register(MANAGER, label=MARKUP)


SEND_FIRST = """(button) => {
    const body = new URLSearchParams(new FormData(button.form, button));
    for (const text of button.form.querySelectorAll("textarea"))
        body.set(text.name, text.value.replaceAll("\\n", "\\r\\n"));
    fetch(location.href, { method: "POST", body, keepalive: true, redirect: "manual" });
}"""


def click_twice(page, name):
    """A real second click is sent only if it comes before the first one's answer. This one always is."""
    button = page.get_by_role("button", name=name, exact=True)
    button.evaluate(SEND_FIRST)
    with page.expect_navigation():
        button.click()


def tokens_in_use(person):
    return [token for token in person.get("me")["tokens"] if not token["revoked_at"]]


def enter_code(page, service, email, action):
    page.get_by_label("Code").fill(service.code_for(email, action))
    page.get_by_role("button", name="Verify").click()


def test_a_new_user_who_double_clicks_goes_from_registering_to_a_first_request(visit, service):
    dashboard = visit(service)
    page = dashboard.page
    page.goto(service.url)
    page.get_by_role("link", name="Create an account").click()
    page.get_by_label("Email").fill("ada@example.com")
    page.get_by_label("Password").fill(PASSWORD)
    assert dashboard.accessibility_faults() == []
    click_twice(page, "Create account")
    assert len(service.mail_to("ada@example.com")) == 1
    page.get_by_role("button", name="Mail me a new code").click()
    wait_until(lambda: len(service.mail_to("ada@example.com")) == 2)
    expect(page.get_by_role("status")).to_contain_text("a new one is on its way")
    page.get_by_label("Code").fill(service.code_for("ada@example.com"))
    click_twice(page, "Verify")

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


def test_a_double_click_makes_one_token_and_sends_one_answer(visit, service, manager):
    user = service.register()
    page = visit(service).signed_in_as(user).page
    page.goto(f"{service.url}/dashboard/settings/")
    click_twice(page, "Make a token")
    user.token = page.locator("#new-token code").inner_text()
    assert (len(tokens_in_use(user)), user.ask().status_code) == (2, 200)

    page.goto(f"{service.url}/dashboard/feedback/")
    for four in page.get_by_label("4", exact=True).all():
        four.check()
    page.get_by_label("What works").fill(comment := "One line.\n" * (LONGEST_COMMENT // 10 - 1) + "Last line.")
    click_twice(page, "Send")
    expect(page.get_by_text("Thank you.")).to_have_count(1)
    assert [each["comment"] for each in manager.get("feedback", tenant=user.id)["submissions"]] == [comment]


def test_the_admin_asks_before_it_revokes_and_a_reload_reissues_nothing(visit, service, manager):
    user, page = service.register(), visit(service).signed_in_as(manager).page

    def choose(table, sought, action):
        page.goto(f"{service.url}/admin/tenants/{table}/?q={sought}")
        page.get_by_role("row", name=user.email).get_by_role("checkbox").check()
        page.get_by_label("Action:").select_option(label=action)
        page.get_by_role("button", name="Go").click()

    choose("token", f"{user.token[:16]}…", "Revoke")
    expect(page.locator(".account-action")).to_contain_text(f"{user.token[:16]}… (first token) of {user.email}")
    assert len(tokens_in_use(user)) == 1
    click_twice(page, "Revoke")
    assert tokens_in_use(user) == []

    choose("tenant", user.token, "Reissue a token")
    click_twice(page, "Reissue a token")
    token = page.locator(".account-action code").inner_text()
    page.reload()
    assert [each["prefix"] for each in user.get("me")["tokens"]] == [token[8:16], user.token[8:16]]

    choose("tenant", user.email, "Purge data")
    expect(page.locator(".account-action")).to_contain_text("Its feedback")


def test_a_manager_puts_an_account_right_from_its_page(visit, service, manager):
    user, key = service.register(), {"x-api-key": "sk-ant-a-key-that-leaked-too"}
    user.http.post("/api/me/agent-key", headers=key).raise_for_status()
    page = visit(service).signed_in_as(manager).page
    page.goto(f"{service.url}/dashboard/tenants/{user.id}/")
    expect(page.locator(".removed").first).to_contain_text("Its feedback")

    save = page.locator("form:has([name=steps]) button")
    page.locator("[name=steps]:checked").first.click()
    save.click()
    expect(page.locator("#choices-preset")).to_have_value("custom")
    page.locator("#choices-preset").select_option("")
    save.click()
    expect(page.get_by_text("Follows the default", exact=True)).to_be_visible()

    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Reissue a token").click()
    expect(page.locator(".fresh")).to_contain_text("1 bound provider key")
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Unbind all").click()
    expect(page.get_by_text("No key is bound now.")).to_be_visible()
    assert service.ask(key).status_code == 401

    click_twice(page, "Mail a password reset")
    [mail] = [each for each in service.mail_to(user.email) if "new password" in each]
    page.goto(re.search(r"http\S+", mail)[0])
    page.get_by_label("Code").fill(service.code_for(user.email, "choose"))
    page.get_by_label("New password").fill("another one 43")
    click_twice(page, "Change password")
    assert service.sign_in(user.email, "another one 43").get("/api/me").is_success


def test_a_stale_form_and_a_deleted_account_have_a_way_on(visit, service, manager):
    dashboard = visit(service)
    page = dashboard.page
    dashboard.expect_status(403), dashboard.expect_status(404)
    page.goto(service.url)
    page.get_by_label("Email").fill(MANAGER)
    page.get_by_label("Password").fill(PASSWORD)
    page.context.clear_cookies()
    dashboard.signed_in_as(manager)
    page.get_by_role("button", name="Continue").click()
    expect(page.get_by_role("heading")).to_have_text("That form is out of date")
    page.get_by_role("link", name="Open the page again").click()
    expect(page.locator(".account-menu")).to_be_visible()
    for path, way_on in (("nowhere/", "Go to the dashboard"), ("tenants/0123456789abcdef/", "All accounts")):
        assert page.goto(f"{service.url}/dashboard/{path}").status == 404
        expect(page.get_by_role("link", name=way_on)).to_be_visible()


def test_a_managers_strategy_is_named_wherever_the_strategy_is_read(visit, service, manager):
    user = service.register()
    rule = {"name": "Office hours", "windows": [{"start": "00:00", "end": "24:00"}]}
    rule["target"] = {"mode": "list", "tenant_ids": [user.id]}
    manager.http.post("/api/keepalive/strategies", json=rule).raise_for_status()
    user.ask().raise_for_status()
    user.requests(1)
    assert "Office hours" in manager.http.get("/dashboard/tenants/", params={"q": user.email}).text
    dashboard = visit(service).signed_in_as(user)
    expect(dashboard.open("#overview").locator("#next")).to_contain_text("Now: Office hours")
    for tab in ("#keepalive", "#settings"):
        expect(dashboard.open(tab).locator("#view")).to_contain_text("“Office hours”, is in force")
    user.http.delete("/api/me/keepalive").raise_for_status()
    assert user.get("me")["tenant"]["managers_strategy"] is None


def test_a_manager_locks_and_caps_an_engineer_whose_pages_say_so(visit, service, manager):
    ada = service.register()
    ada.ask(QUESTION | {"messages": [{"role": "user", "content": "word " * 5000}]}).raise_for_status()
    ada.requests(1)
    dashboard = visit(service)
    page = dashboard.page

    dashboard.signed_in_as(manager)
    page.goto(f"{service.url}/dashboard/tenants/{ada.id}/")
    page.locator("#locks-preset").select_option("safe")
    page.get_by_role("button", name="Save locks").click()
    page.get_by_role("tab", name="Budgets").click()
    page.get_by_label("For", exact=True).select_option(label=ada.email)
    page.get_by_label("Dollars a month").fill("0.01")
    page.get_by_label("Hard limit").check()
    page.get_by_role("button", name="Save the budget").click()
    expect(page.get_by_role("row", name=ada.email)).to_contain_text("Refusing now")
    assert dashboard.accessibility_faults() == []
    assert ada.ask().status_code == 402

    dashboard.signed_in_as(ada)
    dashboard.open("#/components")
    expect(page.locator(".notice.budget")).to_contain_text("budget of your account is used up")
    preset = page.get_by_role("group", name="Preset in force")
    expect(preset).to_contain_text(f"{MANAGER} locked the preset at safe")
    expect(preset.get_by_role("button")).to_have_count(0)
    manager.http.delete(f"/api/budgets/accounts/{ada.id}").raise_for_status()
