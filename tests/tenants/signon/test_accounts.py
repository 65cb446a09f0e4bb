"""Which account a sign-on opens, and what its groups make of it."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.hosted import PASSWORD


def standing(person, **claims):
    person.sign_on(**claims)
    account = person.account
    return account["role"], account["team"]


def changes(person, field):
    entries = person.http.get("/api/me/audit").json()["audit"]
    return [(entry["before"], entry["after"]) for entry in reversed(entries) if entry["field"] == field]


def test_a_newcomer_gets_an_account_and_the_setup_tab_for_half_a_day(visitor):
    person = visitor(name="Ada\0 L.")
    assert person.sign_on().headers["location"] == "/dashboard/setup/"
    assert {"email": person.email, "label": "Ada L.", "role": "user"}.items() <= person.account.items()
    [cookie] = [each for each in person.http.cookies.jar if each.name == "cg_dash"]
    assert round((datetime.fromtimestamp(cookie.expires, UTC) - datetime.now(UTC)) / timedelta(hours=1)) == 12
    assert person.sign_on().headers["location"] == "/dashboard/"


def test_only_a_verified_address_links_an_account_whose_password_then_stops_working(visitor, beside):
    owner = beside.register("kate@example.com")
    for claims in (
        {"email_verified": False},
        {"email_verified": "false"},
        {"email_verified": None},
        {"email_verified": None, "user_info": {"email_verified": True}},
        {"email": "\N{KELVIN SIGN}ate@example.com"},
    ):
        claimant = visitor(email=owner.email)
        assert (claimant.sign_on(**claims).status_code, claimant.account) == (403, None)
    assert owner.get("me")["tenant"]["has_password"]

    person = visitor(email="Kate@Example.com")
    person.sign_on()
    assert (person.account["id"], person.account["has_password"]) == (owner.id, False)
    assert owner.http.get("/api/me").status_code == 401
    assert owner.http.post("/api/login", json={"email": owner.email, "password": PASSWORD}).status_code == 403


def test_an_account_that_signs_on_has_no_other_way_in(visitor, beside, boss):
    person, stranger = visitor(), beside.browser()
    person.sign_on()
    token = person.http.post("/api/me/tokens", json={}).json()["token"]
    refused = [
        stranger.post("/api/login", json={"token": token}),
        person.http.post("/api/me/password", json={"new_password": PASSWORD}),
        boss.http.post(f"/api/tenants/{person.account['id']}/password-reset", json={}),
    ]
    assert [answer.status_code for answer in refused] == [403] * 3
    for email in (person.email, boss.email, (with_password := beside.register()).email):
        stranger.post("/api/password-reset", json={"email": email}).raise_for_status()
    beside.code_for(with_password.email, "choose")
    assert beside.mail_to(person.email) == []


def test_a_changed_address_follows_unless_it_is_unverified_taken_or_foreign(visitor, boss):
    person = visitor()
    person.sign_on()
    first = person.account
    for claims in (
        {"email": "x@example.com", "email_verified": False},
        {"email": boss.email},
        {"email": "x@a.example"},
    ):
        person.sign_on(**claims)
        assert person.account["email"] == first["email"]
    person.sign_on(email="married@example.com")
    assert (person.account["id"], changes(person, "email")) == (first["id"], [(first["email"], "married@example.com")])


def test_a_disabled_account_and_a_foreign_domain_stay_out(visitor, boss):
    person = visitor()
    person.sign_on()
    boss.http.patch(f"/api/tenants/{person.account['id']}", json={"disabled": True, "disabled_reason": "Left"})
    assert ("disabled: Left" in person.sign_on(groups=["admins"]).text, person.account) == (True, None)
    foreigner = visitor(email="someone@notexample.com", groups=["admins"])
    assert ("Only addresses at example.com" in foreigner.sign_on().text, foreigner.account) == (True, None)


def test_a_group_that_gives_a_role_is_no_team_though_it_fits_the_pattern(visitor, boss):
    person = visitor()
    assert standing(person, groups=["team-admins", "team-web"]) == ("manager", "web")
    assert standing(person, groups=["team-leads", "team-web"]) == ("lead", "web")
    assert standing(person, groups=["team-leads"]) == ("lead", "")


def test_groups_give_and_take_role_and_team_and_it_is_audited(visitor, boss):
    person = visitor()
    assert standing(person, groups=["admins", "leads", "team-web", "7f3a"]) == ("manager", "Payments")
    assert standing(person, groups=["leads", "team-web", "team-api"]) == ("lead", "api")
    assert standing(person, groups=None, user_info={"groups": "team-web"}) == ("user", "web")
    assert standing(person, groups=[]) == ("user", "")
    assert changes(person, "role") == [("user", "manager"), ("manager", "lead"), ("lead", "user")]
    assert changes(person, "team") == [("", "Payments"), ("Payments", "api"), ("api", "web"), ("web", "")]


def test_a_missing_groups_claim_takes_nothing_away_and_confirms_no_role(visitor, boss):
    user, lead = visitor(groups=["team-web"]), visitor(groups=["leads", "team-web"])
    assert [standing(user), standing(user, groups=None)] == [("user", "web")] * 2
    lead.sign_on()
    too_many = {"groups": None, "_claim_names": {"groups": "src1"}}
    assert ("team lead cannot be confirmed" in lead.sign_on(**too_many).text, lead.account) == (True, None)
    assert (standing(lead), changes(lead, "role")) == (("lead", "web"), [("user", "lead")])


@pytest.mark.parametrize("groups", [[], None])
def test_the_last_manager_stays_one(boss, groups):
    assert standing(boss, groups=groups) == ("manager", "")


def test_pages_say_what_comes_from_the_provider_and_ask_for_no_password(visitor, beside, boss):
    person, other = visitor(), beside.register()
    person.sign_on()
    own = person.http.get("/dashboard/settings/").text
    assert ("role and team come from your groups" in own, "new_password" in own) == (True, False)
    assert "new_password" in other.http.get("/dashboard/settings/").text
    for page in ("/dashboard/tenants/{}/", "/admin/tenants/tenant/{}/change/"):
        linked, unlinked = (boss.http.get(page.format(id)).text for id in (person.account["id"], other.id))
        assert ("Comes from Acme ID" in linked, "Comes from Acme ID" in unlinked) == (True, False)
        assert "password reset" not in linked
    assert "Sign-on finds a team by its name" in boss.http.get("/admin/tenants/team/add/").text


def test_with_passwords_off_every_route_to_one_is_closed(visitor, beside, only, boss):
    owner, http = beside.register(), only.browser()
    address = {"email": owner.email}
    for path, body in (
        ("register", {"email": "new@example.com", "password": PASSWORD}),
        ("login", address | {"password": PASSWORD}),
        ("login", {"token": owner.token}),
        ("password-reset", address),
        ("password-reset/verify", address | {"code": "123456", "new_password": PASSWORD}),
    ):
        assert (answer := http.post(f"/api/{path}", json=body)).status_code == 403, answer.text
    change = {"old_password": PASSWORD, "new_password": PASSWORD}
    assert owner.http.post(f"{only.url}/api/me/password", json=change, headers={"origin": only.url}).status_code == 403
    assert http.get("/api/whoami").json()["register"] == "closed"

    assert [http.get(f"/dashboard/{page}/").status_code for page in ("register", "reset", "reset/verify")] == [403] * 3
    http.get("/dashboard/verify/")
    form = {"username": owner.email, "password": PASSWORD, "csrfmiddlewaretoken": http.cookies["csrftoken"]}
    for page in ("/dashboard/sign-in/", "/admin/login/"):
        assert "password" not in http.get(page).text.lower()
        assert http.post(page, data=form).status_code == 403
    assert only.mail_to(owner.email) == []
    for page in ("/dashboard/settings/", "/admin/", "/admin/tenants/tenant/"):
        text = boss.http.get(only.url + page).raise_for_status().text
        assert not re.search("new_password|password reset|Change password", text), page


def test_with_passwords_off_and_the_provider_down_the_shell_lets_a_manager_in(only, issuer, boss):
    http, issuer.is_down = only.browser(), True
    try:
        code = re.search(r"\d{6}", only.run("context-guru", "signincode", boss.email).stdout)[0]
        http.get("/dashboard/verify/")
        form = {"email": boss.email, "code": code, "csrfmiddlewaretoken": http.cookies["csrftoken"]}
        assert http.post("/dashboard/verify/", data=form).status_code == 302
        assert http.get("/admin/").status_code == 200
    finally:
        issuer.is_down = False


def test_the_banner_names_the_domains_and_the_callback(beside):
    assert "only for addresses at example.com" in beside.log
    assert f"beside passwords; it must redirect to {beside.url}/dashboard/sign-on/callback/" in beside.log
