import json
import socket

import pytest

from contextguru.agent_setup.claude_settings import local_files
from contextguru.agent_setup.command_lines import hook_command, shell_command
from contextguru.agent_setup.installation import Installation, backup_of, record_of, uninstall
from contextguru.cli.install import main
from proxy.errors import BadOption

KEY = "sk-ant-api03-exported-in-the-shell"
OWN = {
    "env": {"ANTHROPIC_BASE_URL": "https://gateway.example", "ANTHROPIC_CUSTOM_HEADERS": "x-team: blå"},
    "hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "echo hi"}]}]},
}


def run_hook(user):
    [group] = json.loads(user.settings.read_bytes())["hooks"]["UserPromptSubmit"]
    done = user.shell("sh", "-c", group["hooks"][0]["command"], env={"DATA_DIR": None})
    assert done.returncode == 0
    return done.stdout


def test_an_installation_survives_its_proxy_and_leaves_no_trace(newcomer, gateway):
    user = newcomer
    original = user.write_settings(b'{\r\n\t"env": {"ANTHROPIC_BASE_URL": "%s"}\r\n}' % gateway.url.encode())
    before = user.files()
    done = user.guru("install", env={"ANTHROPIC_API_KEY": KEY})
    assert "Tool search is left as it was" in done.stdout, done.stderr
    assert backup_of(user.settings).read_bytes() == original
    assert not [path for path in user.home.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]
    [proxy] = user.proxies()
    assert proxy.on_demand

    user.kill_proxies()
    with socket.create_server(("127.0.0.1", int(proxy.url.rpartition(":")[2]))):
        assert f"goes straight to {gateway.url}" in json.loads(run_hook(user))["systemMessage"]
        assert user.shell("claude", "ask").stdout == "200\n"
    assert "the proxy is back" in run_hook(user)
    assert run_hook(user) == ""
    assert user.shell("claude", "ask").stdout == "200\n"
    status = user.json("status")
    assert (status["routed"], status["url"]) == (True, proxy.url)

    user.kill_proxies()
    assert "rewrite of its cache" in user.guru("uninstall").stdout
    assert user.files() == before
    assert user.shell("claude", "ask").stdout == "200\n"


def test_a_global_installation_keeps_tool_search_reports_old_options_and_stops_its_proxy_on_leaving(newcomer):
    path, line = newcomer.home / ".claude" / "settings.json", {"type": "command", "command": "date"}
    original = newcomer.write_settings({"statusLine": line}, path)
    (config := newcomer.project / "guru.yaml").write_text("preset: safe")
    assert "1M window" in newcomer.guru("install", "--global", "--config", "guru.yaml").stdout
    config.write_text("preset: economy")
    assert "The proxy runs with old options" in newcomer.guru("status").stdout
    settings = json.loads(path.read_bytes())
    assert (settings["env"]["ENABLE_TOOL_SEARCH"], settings["statusLine"]) == ("true", line)
    assert "uninstall --global" in newcomer.guru("uninstall").stdout
    newcomer.guru("uninstall", "--global")
    assert path.read_bytes() == original
    assert newcomer.proxies() == []


@pytest.mark.parametrize(("content", "cause"), [(b'{"env": {,}}', "line 1, column 10"), (b'{"env": []}', '"env"')])
def test_settings_that_cannot_be_parsed_are_left_alone(home, content, cause):
    (path := local_files()[0]).parent.mkdir()
    path.write_bytes(content)
    before = sorted(home.rglob("*"))
    with pytest.raises(BadOption, match=f"settings.local.json.*{cause}.*Nothing was changed"):
        main([])
    assert (sorted(home.rglob("*")), path.read_bytes()) == (before, content)


@pytest.fixture
def settings(tmp_path):
    return tmp_path / ".claude" / "settings.local.json"


def install(path, content=None, url="http://127.0.0.1:8787"):
    if content is not None:
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)
    env = {"ANTHROPIC_BASE_URL": f"{url}/anthropic", "CONTEXT_GURU_URL": url}
    env["ANTHROPIC_CUSTOM_HEADERS"] = "x-context-guru-ping: 1"
    Installation(
        settings=path, url=url, env=env, hook=hook_command(path), status_line=shell_command("statusline")
    ).write()


def edit(path, change):
    change(document := json.loads(path.read_bytes()))
    path.write_text(json.dumps(document))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_very_bytes_come_back_even_after_installing_twice(settings, encoding):
    original = json.dumps(OWN, indent="\t", ensure_ascii=False).replace("\n", "\r\n").encode(encoding)
    install(settings, original)
    install(settings, url="http://127.0.0.1:8788")
    installed = json.loads(settings.read_bytes())
    assert len(installed["hooks"]["SessionStart"]) == 2
    assert installed["env"]["ANTHROPIC_CUSTOM_HEADERS"] == "x-team: blå\nx-context-guru-ping: 1"
    assert uninstall(settings)
    assert settings.read_bytes() == original


def test_a_file_and_folder_that_install_made_are_removed(settings, tmp_path):
    install(settings)
    assert uninstall(settings)
    assert list(tmp_path.iterdir()) == []
    assert not uninstall(settings)


@pytest.mark.parametrize("record_is_lost", [False, True])
def test_what_changed_since_is_kept(settings, record_is_lost):
    install(settings, json.dumps(OWN).encode())
    edit(settings, lambda document: (document.update(model="opus"), document["env"].update(DEBUG="1")))
    if record_is_lost:
        record_of(settings).unlink()
    uninstall(settings)
    assert json.loads(settings.read_bytes()) == OWN | {"model": "opus", "env": OWN["env"] | {"DEBUG": "1"}}


def test_a_base_url_that_the_user_set_since_is_theirs(settings):
    install(settings)
    edit(settings, lambda document: document["env"].update(ANTHROPIC_BASE_URL="https://new.example"))
    uninstall(settings)
    assert json.loads(settings.read_bytes()) == {"env": {"ANTHROPIC_BASE_URL": "https://new.example"}}


def test_a_linked_file_stays_linked_and_keeps_its_permissions(settings, tmp_path):
    (dotfile := tmp_path / "dotfile.json").write_text("{}")
    dotfile.chmod(0o640)
    settings.parent.mkdir()
    settings.symlink_to(dotfile)
    install(settings)
    uninstall(settings)
    assert (settings.is_symlink(), dotfile.stat().st_mode & 0o777, dotfile.read_text()) == (True, 0o640, "{}")


def test_uninstall_leaves_a_file_that_was_broken_since_and_keeps_the_backup(settings):
    install(settings, b"{}")
    settings.write_text("{oops")
    with pytest.raises(BadOption, match="not valid JSON"):
        uninstall(settings)
    assert (settings.read_text(), backup_of(settings).read_text()) == ("{oops", "{}")
