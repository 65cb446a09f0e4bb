import re
import sqlite3
from contextlib import closing

import pytest

from tests.support.hosted import MANAGER, PASSWORD, Hosted
from tests.support.product import wait_until


def wrong(code):
    return f"{(int(code) + 1) % 10**6:06}"


def test_an_account_exists_only_once_its_address_is_verified(service, manager):
    http, given = service.browser(), {"email": "New@Example.com", "password": PASSWORD}
    sent = http.post("/api/register", json=given)
    assert sent.status_code == 201
    assert sent.json().items() >= {"next": "verify", "code_valid_secs": 300, "code_max_attempts": 5}.items()
    assert "new@example.com" not in [each["email"] for each in manager.get("tenants")["tenants"]]
    assert http.post("/api/login", json=given).status_code == 401

    code = {"email": "new@example.com", "code": service.code_for("new@example.com")}
    verified = http.post("/api/verify", json=code, headers={"x-forwarded-proto": "https"})
    assert verified.status_code == 201
    assert re.fullmatch("cg_live_[a-z2-7]{26}", verified.json()["token"])
    expected = {"role": "user", "preset": "conservative", "config_inherited": True, "capture_content": True}
    assert verified.json()["tenant"].items() >= expected.items()
    [cookie] = [each for each in verified.headers.get_list("set-cookie") if each.startswith("cg_dash=")]
    assert {"HttpOnly", "Max-Age=2592000", "SameSite=Lax", "Secure"} <= set(cookie.split("; "))
    assert http.post("/api/verify", json=code).status_code == 401


def test_the_named_address_is_a_manager_in_any_case(manager):
    assert manager.get("me")["tenant"].items() >= {"email": MANAGER, "role": "manager"}.items()


def test_registering_a_taken_address_looks_the_same_and_changes_nothing(service, bystander):
    again = service.browser().post("/api/register", json={"email": bystander.email, "password": "another password"})
    assert again.status_code == 201
    assert "already has an account" in service.mail_to(bystander.email)[-1]
    assert service.sign_in(bystander.email).get("/api/me").is_success


def test_a_password_earns_a_code_which_dies_after_five_wrong_tries(service, user):
    http = service.browser()
    http.post("/api/login", json={"email": user.email, "password": PASSWORD}).raise_for_status()
    assert not http.cookies
    code = service.code_for(user.email, "sign in")
    tries = [http.post("/api/verify", json={"email": user.email, "code": each}) for each in [wrong(code)] * 5 + [code]]
    assert [each.status_code for each in tries] == [401] * 6
    assert http.post("/api/login", json={"token": user.token}).status_code == 401


def test_password_attempts_are_limited_by_email_whichever_door_they_come_through(service):
    given = {"email": "nobody@example.com", "password": "a wrong guess"}
    assert [service.browser().post("/api/login", json=given).status_code for _ in range(5)] == [401] * 5
    refused = service.browser().post("/api/login", json=given)
    assert (refused.status_code, 0 < int(refused.headers["retry-after"]) <= 60) == (429, True)
    http = service.browser()
    http.get("/admin/login/")
    form = {"username": given["email"], "password": "x", "csrfmiddlewaretoken": http.cookies["csrftoken"]}
    assert http.post("/admin/login/", data=form).status_code == 429


def test_one_ipv6_network_may_register_three_times_a_minute(service):
    def register(number, password=PASSWORD):
        headers = {"x-forwarded-for": f"192.0.2.{number}, 2001:db8::{number}"}
        given = {"email": f"many{number}@example.com", "password": password}
        return service.http.post("/api/register", json=given, headers=headers).status_code

    assert [register(number, "short") for number in range(4)] == [400] * 4
    assert [register(number) for number in range(4)] == [201, 201, 201, 429]


def test_a_changed_password_ends_the_other_sessions(service, user):
    elsewhere = service.sign_in(user.email)
    assert sorted(each["current"] for each in user.get("me/sessions")["sessions"]) == [False, True]
    change = {"old_password": PASSWORD, "new_password": "something else"}
    assert user.http.post("/api/me/password", json=change | {"old_password": "no"}).status_code == 403
    user.http.post("/api/me/password", json=change).raise_for_status()
    assert elsewhere.get("/api/me").status_code == 401
    [session] = user.get("me/sessions")["sessions"]
    assert user.get("me/audit")["audit"][0].items() >= {"field": "password", "after": "changed"}.items()
    user.http.delete(f"/api/me/sessions/{session['id']}").raise_for_status()
    assert user.http.get("/api/me").status_code == 401


def test_a_reset_ends_every_session_and_its_code_opens_none(service, user):
    http = service.browser()
    answers = [http.post("/api/password-reset", json={"email": each}) for each in ("none@example.com", user.email)]
    assert answers[0].content == answers[1].content
    code = {"email": user.email, "code": service.code_for(user.email, "choose")}
    assert http.post("/api/verify", json=code).status_code == 401
    assert http.post("/api/password-reset/verify", json=code | {"new_password": "short"}).status_code == 400
    http.post("/api/password-reset/verify", json=code | {"new_password": "something else"}).raise_for_status()
    assert (http.get("/api/me").status_code, user.http.get("/api/me").status_code) == (401, 401)
    signed_in = service.sign_in(user.email, "something else")
    cookie = signed_in.cookies["cg_dash"]
    signed_in.post("/api/logout").raise_for_status()
    assert service.http.get("/api/me", headers={"cookie": f"cg_dash={cookie}"}).status_code == 401
    assert service.mail_to("none@example.com") == []


def test_no_secret_is_stored_or_logged(service, user):
    key = "sk-ant-a-key-that-was-bound"
    user.http.post("/api/me/agent-key", headers={"x-api-key": key}).raise_for_status()
    user.ask().raise_for_status()
    wait_until(lambda: user.get("me")["tokens"][0]["last_used_at"])
    with closing(sqlite3.connect(service.data_dir / "accounts.db")) as database:
        kept = "\n".join(database.iterdump())
    assert "argon2$argon2id$v=19$" in kept
    for secret in (user.token.removeprefix("cg_live_"), PASSWORD, key, user.http.cookies["cg_dash"]):
        assert secret not in kept + service.log


def test_a_password_is_hashed_with_64_megabytes_and_three_passes():
    with Hosted() as service:
        service.sign_in(service.register().email)
        with closing(sqlite3.connect(service.data_dir / "accounts.db")) as database:
            assert "argon2$argon2id$v=19$m=65536,t=3,p=2$" in "\n".join(database.iterdump())


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ({"label": "x", "colour": "red"}, 400, "colour"),
        ({"label": "x" * 101}, 400, "label"),
        ({"label": "a\0b"}, 400, "NUL"),
        ({"holdout": 2}, 400, "holdout"),
        ({"up_anthropic": "chat"}, 400, "choose from main"),
        ({"label": "x" * 300_000}, 413, "256 KiB"),
    ],
)
def test_a_bad_write_is_refused_with_its_cause(bystander, body, status, cause):
    answer = bystander.http.put("/api/me", json=body)
    assert (answer.status_code, cause in answer.json()["error"]) == (status, True)


def test_another_site_can_use_neither_the_api_nor_a_form(bystander):
    assert (
        bystander.http.put("/api/me", json={"label": "x"}, headers={"origin": "https://a.example"}).status_code == 403
    )
    assert bystander.http.post("/dashboard/settings/", data={"action": "profile", "label": "x"}).status_code == 403


def test_signing_in_never_leads_to_another_site(bystander):
    for wanted, reached in (("//a.example/", "/dashboard/"), ("/dashboard/setup/", "/dashboard/setup/")):
        assert bystander.http.get("/dashboard/sign-in/", params={"next": wanted}).headers["location"] == reached


def test_a_superuser_from_the_shell_is_a_manager_who_can_sign_in_without_mail(service):
    made = service.run("context-guru", "createsuperuser", "--noinput", "--email", "Root@example.com")
    assert made.returncode == 0, made.stderr
    code = re.search(r"\d{6}", service.run("context-guru", "signincode", "root@example.com").stdout)[0]
    http = service.browser()
    tenant = http.post("/api/verify", json={"email": "root@example.com", "code": code}).json()["tenant"]
    assert (tenant["role"], tenant["has_password"]) == ("manager", False)
    token = http.post("/api/me/tokens").json()["token"]
    assert service.browser().post("/api/login", json={"token": token}).json()["tenant"]["id"] == tenant["id"]
    http.put("/api/me", json={"label": "root"}).raise_for_status()
