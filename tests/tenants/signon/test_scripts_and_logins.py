def test_a_scripts_account_signs_on_from_a_login_and_the_script_ends_with_its_managers_group(beside, visitor, boss):
    manager, newcomer, script = visitor(groups=["admins"]), visitor(), beside.browser()
    manager.sign_on()
    token = manager.http.post("/api/me/tokens", json={"scopes": ["accounts"]}).json()["token"]
    script.headers["authorization"] = f"Bearer {token}"
    assert script.post("/api/accounts", json={"email": "outsider@example.org"}).status_code == 403
    account = script.post("/api/accounts", json={"email": newcomer.email}).json()["account"]

    started = beside.http.post("/api/device/code", json={"machine": "laptop"}).json()
    page = f"/dashboard/device/?code={started['user_code']}"
    assert newcomer.sign_on(to=page).headers["location"] == page
    assert (newcomer.account["id"], "laptop" in newcomer.http.get(page).text) == (account["id"], True)

    for groups in ([], ["admins"]):
        manager.sign_on(groups=groups)
        assert script.get("/api/accounts").status_code == 401
