import re
import sqlite3
from contextlib import closing

import pytest

from dashboard.capture.overflow import Overflow
from dashboard.capture.rows import stable_key
from tenants.services.feedback import QUESTIONS
from tests.support.agent import Agent, bash, long_log
from tests.support.outcomes import outcome
from tests.support.product import wait_until
from tests.support.provider import Pause

ACCOUNTS = "/admin/tenants/tenant/"
FEEDBACK = {"agent": "codex", "scores": dict.fromkeys(QUESTIONS, 5), "comment": "A comment that is long enough. " * 2}


def tables_naming(service, person):
    """Read from the files themselves, so that a table that the purge does not know of still counts."""
    found = set()
    for path in service.data_dir.glob("*.db"):
        with closing(sqlite3.connect(path)) as database:
            columns = """SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c
                WHERE t.type = 'table' AND c.name LIKE '%tenant%'"""
            for table, column in database.execute(columns).fetchall():
                if database.execute(f"SELECT 1 FROM {table} WHERE {column} = ?", [person.id]).fetchone():
                    found.add(table)
    return found


def act(manager, action, person, **fields):
    return manager.submit(ACCOUNTS, action=action, _selected_action=person.id, confirmed="yes", **fields)


def changes_to(person, manager):
    return [(each["field"], each["after"]) for each in manager.get("me/audit")["audit"] if each["target"] == person.id]


@pytest.mark.parametrize("change", [{"role": "manager"}, {"config_yaml": ""}, {"config": {}}, {"max_rows": 1}])
def test_a_user_may_not_set_what_is_a_managers(bystander, change):
    assert bystander.http.put("/api/me", json=change).status_code == 403


def test_a_users_form_is_held_to_the_same_rule(bystander):
    assert bystander.submit("/dashboard/settings/", action="document", config_yaml="preset: off").status_code == 403


def test_a_role_holds_from_the_next_request_and_is_audited(manager, user):
    for role, status in (("manager", 200), ("user", 403)):
        manager.http.patch(f"/api/tenants/{user.id}", json={"role": role}).raise_for_status()
        assert user.http.get("/api/tenants").status_code == status
    expected = {"actor": manager.id, "target": user.id, "field": "role", "before": "manager", "after": "user"}
    assert user.get("me/audit")["audit"][0].items() >= expected.items()


def test_a_purge_empties_every_table_and_a_delete_leaves_only_the_audit_trail(service, manager, user, provider):
    manager.http.patch(f"/api/tenants/{user.id}", json={"config_yaml": "preset: economy"}).raise_for_status()
    agent = Agent(provider, service.url, headers={"x-context-guru-token": user.token})
    agent.turn(bash("make"))
    agent.answer(long_log(600))
    agent.turn()
    user.http.post("/api/feedback", json=FEEDBACK).raise_for_status()
    wait_until(lambda: user.get("me")["tenant"]["requests"] == 2)
    assert {"dashboard_request", "proxy_sealedrecord", "proxy_salt"} <= tables_naming(service, user)

    path = f"/api/tenants/{user.id}"
    assert manager.http.post(f"{path}/purge", json={"confirm": "yes"}).status_code == 400
    purged = manager.http.post(f"{path}/purge", json={"confirm": user.email}).json()["purged"]
    assert purged.items() >= {"requests": 2, "content": 1, "spend_rows": 1}.items()
    assert tables_naming(service, user) == {"tenants_token", "tenants_browsersession"}

    agent.answer("ok")
    provider.override(pause := Pause())
    with agent.open() as under_way:
        written = manager.get("capture")["capture"]["written"]
        manager.http.request("DELETE", path, json={"confirm": user.id}).raise_for_status()
        pause.resume()
        under_way.read()
    wait_until(lambda: manager.get("capture")["capture"]["written"] > written)
    assert tables_naming(service, user) == set()
    assert (user.ask().status_code, user.http.get("/api/me").status_code) == (401, 401)
    assert [field for field, _ in changes_to(user, manager)][:3] == ["delete", "purge", "purge"]


def test_a_purge_removes_what_a_stopped_worker_left_unwritten(service, manager, user):
    database = stable_key("", str(service.data_dir / "metrics.db"))
    overflow = Overflow(service.data_dir / "unwritten" / f"{abs(database):x}")
    left = overflow.put([outcome(tenant_id=user.id)])

    manager.http.post(f"/api/tenants/{user.id}/purge", json={"confirm": user.email}).raise_for_status()

    assert not left.exists()
    assert user.get("requests")["total"] == 0


def test_the_warning_before_a_purge_speaks_for_every_table_that_it_empties(service):
    unlisted = (
        "from tenants.services.purge import PURGED, tenant_columns\n"
        "names = [f'{model.__module__}.{model.__name__}' for model in tenant_columns()]\n"
        "print([name for name in names if not name.startswith(sum(PURGED.values(), ()))])"
    )
    assert service.run("context-guru", "shell", "--no-imports", "--command", unlisted).stdout.strip() == "[]"


def test_a_form_is_not_acted_on_again_when_its_answer_has_been_forgotten(service, user):
    drawn = re.search(r'csrfmiddlewaretoken" value="(\w+)', user.http.get("/dashboard/setup/").text)[1]
    form = {"csrfmiddlewaretoken": drawn, "action": "new_token"}
    token = re.search(r"cg_live_\w+", user.http.post("/dashboard/setup/", data=form).text)[0]
    with closing(sqlite3.connect(service.data_dir / "accounts.db", timeout=30)) as database, database:
        answers = [answer for (answer,) in database.execute("SELECT answer FROM once_sentform") if answer]
        assert {token.encode() in answer for answer in answers} == {False}
        database.execute("UPDATE once_sentform SET answered_at = '2020-01-01 00:00:00'")
    again = user.http.post("/dashboard/setup/", data=form)
    assert (again.status_code, "already sent" in again.text, len(user.get("me")["tokens"])) == (409, True, 2)


def test_a_manager_cannot_delete_their_own_account(manager):
    assert manager.http.request("DELETE", f"/api/tenants/{manager.id}", json={"confirm": manager.id}).status_code == 400


def test_the_admins_actions_are_the_apis(service, manager, user):
    assert act(manager, "preset", user, preset="safe").status_code == 302
    assert user.get("me")["tenant"]["preset"] == "safe"
    old, [user.token] = user.headers, re.findall(r"cg_live_\w+", act(manager, "reissue", user).text)
    assert (service.ask(old).status_code, user.ask().status_code) == (401, 200)
    user.requests(1)
    assert "does not match" in act(manager, "purge", user, confirm="yes").text
    act(manager, "purge", user, confirm=user.email)
    assert user.get("requests")["total"] == 0
    act(manager, "reset", user)
    assert service.code_for(user.email, "choose")
    assert [field for field, _ in changes_to(user, manager)] == [
        *("password_reset", "purge", "token_issued", "token_revoked", "config_yaml")
    ]


def test_the_admins_form_shows_a_refusal_and_audits_only_what_changed(manager, user):
    form = {"role": "user", "up_anthropic": "main", "up_openai": "chat", "holdout": 0, "max_rows": 0, "label": "Ada"}
    refused = manager.submit(f"{ACCOUNTS}{user.id}/change/", **form, config_yaml="preset: nonsense")
    assert "unknown preset" in refused.text
    assert manager.submit(f"{ACCOUNTS}{user.id}/change/", **form).status_code == 302
    assert changes_to(user, manager) == [("label", "Ada")]


def test_the_admin_finds_accounts_and_their_rows_but_no_secret(manager, user, bystander):
    user.ask().raise_for_status()
    user.requests(1)
    for table, sought in ((ACCOUNTS, user.token[8:16]), ("/admin/dashboard/request/", user.email)):
        page = manager.http.get(table, params={"q": sought}).text
        assert (f">{user.email}</a>" in page, bystander.email in page) == (True, False)
    assert manager.http.get(ACCOUNTS, params={"password__startswith": "argon2"}).status_code == 400
    assert manager.http.get("/admin/tenants/token/", params={"digest__startswith": "a"}).status_code == 400
    assert manager.submit("/admin/tenants/auditentry/1/delete/", post="yes").status_code == 403


def test_the_tenants_tab_sets_a_preset_and_then_its_steps(manager, user):
    page = f"/dashboard/tenants/{user.id}/"
    manager.submit(page, action="choices", preset="safe", strategy="auto", steps=["format"])
    assert user.get("me")["tenant"]["config_yaml"] == "preset: safe\ncache:\n  strategy: auto\n"
    manager.submit(page, action="choices", preset="safe", steps=["dedup", "searchfold", "textclean"])
    assert user.get("me")["tenant"]["config_yaml"] == "preset: safe\npipeline:\n- textclean\n- searchfold\n- dedup\n"


@pytest.mark.parametrize(
    ("change", "rule"),
    [
        ({"agent": "emacs"}, "choose from"),
        ({"scores": {"overall": 5}}, "give a score for performance"),
        ({"scores": FEEDBACK["scores"] | {"ease": 6}}, "scores.ease"),
        ({"comment": "a" + " " * 60 + "b"}, "at least 50"),
        ({"comment": "a" * 4001}, "at most 4000"),
    ],
)
def test_feedback_that_breaks_a_rule_is_told_which(bystander, change, rule):
    answer = bystander.http.post("/api/feedback", json=FEEDBACK | change)
    assert (answer.status_code, rule in answer.json()["error"]) == (422, True)


def test_feedback_is_summed_up_and_mailed_to_the_managers(service, manager, user):
    assert user.http.post("/api/feedback", json=FEEDBACK).status_code == 201
    user.submit("/dashboard/feedback/", agent="other", comment=FEEDBACK["comment"], **dict.fromkeys(QUESTIONS, 4))
    wait_until(lambda: not manager.get("feedback", tenant=user.id)["summary"]["unmailed"])
    summary = manager.get("feedback", tenant=user.id)["summary"]
    assert summary["dimensions"][0] == {"dimension": "overall", "n": 2, "mean": 4.5, "dist": [0, 0, 0, 1, 1]}
    assert (summary["nps"], list(summary["by_agent"])) == (50, ["codex", "other"])
    assert f"feedback from {user.email}" in service.mail_to(manager.email)[-1]
