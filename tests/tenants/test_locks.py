import pytest

from tests.support.agent import Agent, bash, long_log

NO_LOCKS = dict.fromkeys(("preset", "cache_strategy", "tool_filter", "holdout"))


@pytest.fixture
def lock_for_all(manager):
    yield lambda **locks: manager.http.patch("/api/locks", json=locks).raise_for_status()
    manager.http.patch("/api/locks", json=NO_LOCKS).raise_for_status()


def lock(manager, person, **locks):
    return manager.http.patch(f"/api/tenants/{person.id}/locks", json=locks)


def apply(person, kind, option):
    basis = person.get(f"adapt/{kind}")["basis"]
    return person.http.post(f"/api/adapt/{kind}/apply", json={"option": option, "basis": basis})


def in_force(person):
    found, account = person.get("adapt"), person.get("me")["tenant"]
    assert (found["preset"], found["cache_strategy"]) == (account["preset"], account["cache_strategy"])
    return found["preset"], found["cache_strategy"]


def is_shortened(person, provider, **headers):
    """Only `economy` cuts a long log."""
    agent, log = Agent(provider, person.service.url, headers=person.headers | headers), long_log(600)
    agent.turn(bash("make"))
    call = agent.answer(log)
    return len(agent.turn("Done.").results[call]) < len(log) / 2


def test_a_lock_beats_an_earlier_choice_and_every_way_round_it_until_it_is_lifted(
    manager, user, provider, lock_for_all
):
    apply(user, "compaction", "off").raise_for_status()
    apply(user, "cache", "1-ping").raise_for_status()
    user.http.put("/api/me", json={"holdout": 1}).raise_for_status()
    lock_for_all(preset="economy", cache_strategy="1-hour-head")

    assert in_force(user) == ("economy", "1-hour-head")
    assert is_shortened(user, provider, **{"x-context-guru-bypass": "1", "x-context-guru-pipeline": "dedup"})
    refusals = [
        apply(user, "compaction", "safe"),
        apply(user, "compaction", "revert"),
        user.http.put("/api/me", json={"holdout": 0.5}),
    ]
    for refusal in refusals:
        assert refusal.status_code == 409
        assert refusal.json()["error"].startswith(f"{manager.email} locked the preset at economy, for every account.")
    advice = user.get("adapt/cache")
    assert (advice["options"], advice["recommended"], advice["can_revert"]) == ([], None, False)

    lock_for_all(preset=None, cache_strategy=None)
    assert (in_force(user), user.get("me")["tenant"]["holdout"]) == (("off", "1-ping"), 1)
    assert not is_shortened(user, provider)


def test_an_accounts_lock_beats_the_services_and_an_opt_out_beats_both(manager, user, bystander, lock_for_all):
    lock_for_all(preset="safe", cache_strategy="auto")
    lock(manager, user, preset="off").raise_for_status()
    assert (in_force(user), in_force(bystander)) == (("off", "auto"), ("safe", "auto"))
    user.http.delete("/api/me/keepalive").raise_for_status()
    assert in_force(user) == ("off", "none")
    entry = next(each for each in user.get("me/audit")["audit"] if each["field"] == "preset_lock")
    assert (entry["actor_email"], entry["before"], entry["after"]) == (manager.email, "", "off")


def test_a_lock_brings_back_the_default_options_that_the_owners_choice_had_hidden(manager, user, provider):
    default = "preset: safe\ncomponents: {toolfilter: {remove: [banned]}}"
    manager.http.put("/api/default-config", json={"config_yaml": default}).raise_for_status()
    try:
        apply(user, "compaction", "conservative").raise_for_status()
        lock(manager, user, preset="safe").raise_for_status()
        assert [each["remove_as"] for each in user.get("toolfilter")["excluded"]] == ["banned"]
    finally:
        manager.http.put("/api/default-config", json={"config_yaml": ""}).raise_for_status()


def test_a_locked_tool_filter_sets_the_owners_list_aside(manager, user, provider):
    def is_sent():
        Agent(provider, user.service.url, headers=user.headers, tools=("Bash", "mcp__wiki__search")).turn()
        return b"mcp__wiki__search" in provider.last.raw

    edit = {"kind": "mcp_server", "name": "wiki"}
    user.http.post("/api/toolfilter", json=edit | {"action": "exclude"}).raise_for_status()
    lock(manager, user, tool_filter=True).raise_for_status()
    assert (is_sent(), user.get("toolfilter")["excluded"], user.get("toolfilter")["editable"]) == (True, [], False)
    assert user.http.post("/api/toolfilter", json=edit | {"action": "include"}).status_code == 409
    lock(manager, user, tool_filter=None).raise_for_status()
    assert not is_sent()


def test_a_locked_holdout_is_the_one_that_is_drawn(manager, user, provider):
    lock(manager, user, holdout=1).raise_for_status()
    Agent(provider, user.service.url, headers=user.headers).turn()
    user.requests(1)
    assert (user.get("compact-window")["holdout"], user.get("holdout")["experiment"]["holdout"]) == (1, 1)


@pytest.mark.parametrize("bad", [{"preset": "best"}, {"cache_strategy": ""}, {"holdout": 2}, {"window": 1}])
def test_a_bad_lock_is_refused_by_name(manager, bystander, bad):
    answer = lock(manager, bystander, **bad)
    assert (answer.status_code, next(iter(bad)) in answer.json()["error"]) == (400, True)


def test_the_page_and_the_admin_site_lock_and_unlock_and_the_owner_cannot(manager, user):
    assert "change the preset" in user.http.get("/dashboard/settings/").text
    manager.submit(f"/dashboard/tenants/{user.id}/", action="locks", preset="safe", holdout="0")
    manager.submit("/admin/locks/lock/add/", account=user.id, cache_strategy="none")
    locks = NO_LOCKS | {"preset": "safe", "cache_strategy": "none", "holdout": 0}
    assert lock(user, user, preset=None).status_code == 403
    assert manager.get(f"tenants/{user.id}/locks") == locks
    page = user.http.get("/dashboard/settings/").text
    assert ("locked the preset at safe, for this account" in page, "change the preset" in page) == (True, False)

    chosen = {"action": "unlock", "select_across": "1", "_selected_action": "1", "confirmed": "1"}
    manager.submit(f"/admin/locks/lock/?q={user.email}", **chosen, index="0")
    assert manager.get(f"tenants/{user.id}/locks") == NO_LOCKS


def test_run_starts_the_agent_under_the_lock_and_says_so(service, manager, user):
    lock(manager, user, preset="safe", cache_strategy="adaptive").raise_for_status()
    run = "context-guru", "run", "--url", service.url, "--preset", "off", "--", "true"
    done = service.run(*run, env={"CONTEXT_GURU_TOKEN": user.token})
    assert done.returncode == 0, done.stderr
    assert f"--preset off was not applied. {manager.email} locked the preset at safe" in done.stderr
    assert "(preset safe, cache strategy adaptive)" in done.stderr
    assert "--cache-strategy none" not in done.stderr

    target, always = {"mode": "list", "tenant_ids": [user.id]}, [{"start": "00:00", "end": "24:00"}]
    strategy = {"name": "Warm", "windows": always, "target": target}
    manager.http.post("/api/keepalive/strategies", json=strategy).raise_for_status()
    done = service.run(*run, env={"CONTEXT_GURU_TOKEN": user.token})
    assert "(preset safe, a manager's cache strategy Warm)" in done.stderr
