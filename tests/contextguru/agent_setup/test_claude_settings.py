import io
import json
import os

import pytest

from contextguru.agent_setup import claude_settings, server_settings
from contextguru.agent_setup.agents import agent_for
from contextguru.agent_setup.installation import Installation, file_to_change
from contextguru.cli import install
from proxy.errors import BadOption

STRONGEST_FIRST = [
    "etc/managed-settings.d/20-team.json",
    "etc/managed-settings.d/10-all.json",
    "etc/managed-settings.json",
    "project/.claude/settings.local.json",
    "project/src/.claude/settings.local.json",
    "project/src/.claude/settings.json",
    ".claude/settings.json",
    ".claude.json",
]


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


def gateway(*arguments):
    return agent_for("claude", arguments).gateways()["anthropic"]


def test_the_files_count_in_claude_codes_order_also_from_a_subfolder(home, monkeypatch):
    monkeypatch.setattr(claude_settings, "MANAGED_FOLDER", home / "etc")
    for name in (*STRONGEST_FIRST, "project/.claude/settings.json"):
        write(home / name, {"env": {"ANTHROPIC_BASE_URL": name}})
    monkeypatch.chdir(home / "project/src")
    for name in STRONGEST_FIRST:
        assert gateway() == name
        if name.startswith("project"):
            assert gateway("--setting-sources", "user") == ".claude/settings.json"
        (home / name).unlink()
    assert gateway() == ""


def test_a_linked_work_tree_has_the_main_checkouts_file_and_a_repository_at_home_is_no_project(home, monkeypatch):
    write(home / "project/.git/worktrees/fix/commondir", "../..\n")
    write(home / "fix/.git", f"gitdir: {home}/project/.git/worktrees/fix\n")
    monkeypatch.chdir(home / "fix")
    assert file_to_change(everywhere=False) == home / "project/.claude/settings.local.json"
    (home / "fix/.git").unlink(), (home / ".git").mkdir()
    assert file_to_change(everywhere=False) == home / "fix/.claude/settings.local.json"


def test_an_installation_that_is_in_a_subfolder_already_is_the_one_to_change(home, monkeypatch):
    Installation(settings=(path := home / "project/src/.claude/settings.local.json"), url="http://127.0.0.1:9").write()
    monkeypatch.chdir(home / "project/src")
    assert file_to_change(everywhere=False) == path


def test_server_managed_settings_are_not_switched_off_without_a_yes(home, monkeypatch):
    write(claude_settings.server_settings_file(), {"permissions": {"deny": ["Bash"]}})
    with pytest.raises(BadOption, match="--without-server-settings"):
        install.main([])
    monkeypatch.setattr(server_settings, "can_ask", lambda: True)
    monkeypatch.setattr("sys.stdin", io.StringIO("\ny\n"))
    with pytest.raises(BadOption, match="Nothing was changed"):
        agent_for("claude", []).ask_for_consent()
    agent_for("claude", []).ask_for_consent()
    # Behind a gateway they are off already.
    os.environ["ANTHROPIC_BASE_URL"] = "http://127.0.0.1:9"
    agent_for("claude", []).ask_for_consent()


def test_run_stops_for_server_managed_settings_until_the_flag_is_given(user):
    user.write_settings({"permissions": {"deny": ["Bash"]}}, user.home / ".claude/remote-settings.json")
    assert user.guru("run", "claude", "ask").stdout == ""
    assert user.guru("run", "--without-server-settings", "claude", "ask").stdout == "200\n"
