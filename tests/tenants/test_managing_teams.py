import re


def test_a_team_is_made_joined_renamed_and_deleted_on_the_pages_and_each_step_is_audited(manager, user):
    def team_of_user():
        return user.get("me")["tenant"]["team"]

    for name in ("Taken", "Search"):
        assert manager.submit("/admin/tenants/team/add/", name=name).status_code == 302
    team = re.search(r"/team/(\d+)/change/[^>]*>Search<", manager.http.get("/admin/tenants/team/").text)[1]
    manager.submit(f"/dashboard/tenants/{user.id}/", action="standing", team="Search", role="lead", max_rows=0)
    assert (team_of_user(), user.get("whoami")["leads"]["name"]) == ("Search", "Search")
    roster = manager.http.get("/dashboard/tenants/?team=Search").text
    assert re.findall(r"#/overview\?tenant=(\w+)", roster) == [user.id]

    assert "Another team has this name" in manager.submit(f"/admin/tenants/team/{team}/change/", name="taken").text
    manager.submit(f"/admin/tenants/team/{team}/change/", name="Find")
    assert team_of_user() == "Find"

    manager.submit("/admin/tenants/team/", action="delete", _selected_action=team, confirmed="yes")
    assert (team_of_user(), "leads" in user.get("whoami")) == ("", False)

    entries = [(each["before"], each["after"]) for each in manager.get("me/audit")["audit"] if each["field"] == "team"]
    assert entries[:6] == [
        ("Find", ""),
        ("Find", ""),
        ("Search", "Find"),
        ("", "Search"),
        ("", "Search"),
        ("", "Taken"),
    ]
