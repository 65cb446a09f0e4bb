"""`context-guru login`, from the routes that it calls to the agents that get its token."""

import json
import re
import signal
import socket
import tomllib

import pytest

from contextguru.agent_setup import claude_settings
from contextguru.agent_setup.client import token_for
from contextguru.cli import doctor, hook, install, login, logout, uninstall
from proxy.errors import GuruError
from tests.support.hosted import PASSWORD
from tests.support.product import PATIENCE
from tests.support.user import User

HEADERS = "ANTHROPIC_CUSTOM_HEADERS"


def start(service, machine="laptop"):
    return service.browser().post("/api/device/code", json={"machine": machine}).json()


def poll(service, started):
    return service.http.post("/api/device/token", json={"device_code": started["device_code"]}).json()


def live_tokens(person):
    return [token["prefix"] for token in person.get("me")["tokens"] if not token["revoked_at"]]


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Its commands run in this process, and wait for nothing."""
    machine = User(tmp_path)
    machine.shell("git", "init")
    monkeypatch.setattr("os.environ", machine.env)
    monkeypatch.setattr(claude_settings, "MANAGED_FOLDER", tmp_path / "managed")
    monkeypatch.chdir(machine.project)
    return machine


@pytest.fixture
def log_in(machine, service, user, monkeypatch):
    def log_in(*arguments, answer=lambda link: user.submit(link, confirm="")):
        with monkeypatch.context() as patch:
            patch.setattr("contextguru.agent_setup.device_flow.open_in_browser", answer)
            patch.setattr("contextguru.agent_setup.device_flow.time.sleep", lambda _: None)
            login.main([*arguments])
        return token_for(service.url, {})

    return log_in


def exit_status(command, *arguments):
    with pytest.raises(SystemExit) as ended:
        command.main([*arguments])
    return ended.value.code


def test_a_code_names_its_machine_and_gives_one_token_to_the_first_who_answers(service, user, bystander):
    started = start(service, "<b>laptop</b>")
    page = started["verification_uri_complete"]
    typed = user.http.get(started["verification_uri"], params={"code": started["user_code"].lower().replace("-", " ")})
    assert "&lt;b&gt;laptop&lt;/b&gt;" in typed.text
    assert user.http.post(page, data={"confirm": ""}).status_code == 403
    assert poll(service, started) == {"error": "authorization_pending"}
    assert poll(service, {"device_code": started["user_code"]}) == {"error": "expired_token"}

    assert user.submit(page, confirm="", days="7").status_code == 200
    assert bystander.submit(page, confirm="").status_code == 404
    grant = poll(service, started)
    assert (grant["email"], grant["expires_at"]) == (user.email, user.get("me")["tokens"][0]["expires_at"])
    assert grant["expires_at"]
    assert poll(service, started) == {"error": "expired_token"}
    assert "answered already" in user.http.get(page).text
    assert not [secret for secret in (grant["access_token"], started["device_code"]) if secret in service.log]
    assert "Bad Request: /api/device/token" not in service.log


def test_a_newcomer_registers_on_the_way_and_comes_back(service):
    browser, page = service.browser(), start(service)["verification_uri_complete"]
    sign_in = browser.get(page, follow_redirects=True)

    def send(to, **fields):
        return browser.post(
            to, data=fields | {"csrfmiddlewaretoken": browser.cookies["csrftoken"]}, follow_redirects=True
        )

    [register] = re.findall(r'href="([^"]+)">Create an account', sign_in.text)
    verify = send(register, email="newcomer@example.com", password=PASSWORD)
    assert send(verify.url, email="newcomer@example.com", code=service.code_for("newcomer@example.com")).url == page
    assert browser.get("/api/me").json()["tokens"] == []


def test_run_needs_no_flag_after_a_login_and_ctrl_c_leaves_nothing(service, user, tmp_path):
    machine = User(tmp_path)
    for is_confirmed in (False, True):
        with machine.start("context-guru", "login", service.url) as command:
            link = command.stderr.readline().split()[-1]
            assert socket.gethostname() in user.http.get(link).text
            user.submit(link, confirm="") if is_confirmed else command.send_signal(signal.SIGINT)
            output = "".join(command.communicate(timeout=PATIENCE))
        assert (command.returncode, "Traceback" in output, "cg_live_" in output) == (
            0 if is_confirmed else 130,
            False,
            False,
        )
        assert (user.http.get(link).status_code, (tmp_path / ".config").exists()) == (404, is_confirmed)
    assert (tmp_path / ".config/context-guru/login.json").stat().st_mode & 0o777 == 0o600
    assert "1 request" in machine.guru("run", "--", "claude", "ask").stderr
    assert (len(user.requests(1)), machine.proxies()) == (1, [])
    assert machine.guru("statusline", "--url", service.url).stdout.count("saved") == 1


def test_a_login_that_fails_says_why_and_keeps_nothing(log_in, machine, service, user, provider):
    def too_late(link):
        service.sql("update tenants_devicelogin set expires_at = '2020-01-01 00:00:00'")
        assert user.submit(link, confirm="").status_code == 404

    for arguments, answer, why in [
        ([service.url], user.submit, "denied in the browser"),
        ([service.url], too_late, "not confirmed in time"),
        ([], None, "name the service"),
        (["http://guru.invalid"], None, "plain http"),
        ([provider.url], None, "not (a )?context-guru"),
        (["ftp://127.0.0.1"], None, "the service's address: write"),
    ]:
        with pytest.raises(GuruError, match=why):
            log_in(*arguments, answer=answer)
    assert (len(live_tokens(user)), (machine.home / ".config").exists()) == (1, False)


def test_installations_follow_each_login_and_the_token_stays_private(log_in, machine, service, user):
    before = machine.write_settings({"env": {HEADERS: "x-team: shop"}})
    first = log_in(f"{service.url}/dashboard/setup/")
    for arguments in ([], ["--global"], ["codex"]):
        install.main(arguments)

    def holders(token):
        return {path for path, content in machine.files().items() if content and token.encode() in content}

    copies = holders(first)
    assert {machine.settings, machine.home / ".claude/settings.json", machine.home / ".codex/.env"} < copies
    assert {path.stat().st_mode & 0o777 for path in copies} == {0o600}
    assert machine.shell("git", "status", "--porcelain").stdout == ""
    assert token_for("https://other.invalid", {HEADERS: f"x-context-guru-token: {first}"}) == ""

    second = log_in()
    assert (holders(first), holders(second), live_tokens(user)[:-1]) == (set(), copies, [second[8:16]])
    assert machine.shell("claude", "ask").stdout == "200\n"
    assert "x-team: shop" in json.loads(machine.settings.read_bytes())["env"][HEADERS]
    with pytest.raises(GuruError, match="logout` first"):
        log_in("https://other.invalid")

    assert exit_status(logout) == 0
    assert (holders(second), len(live_tokens(user))) == (set(), 1)
    third = log_in(service.url)
    assert holders(third) == copies

    for arguments in ([], ["--global"], ["codex"]):
        uninstall.main(arguments)
    assert [path.name for path in holders(third)] == ["login.json"]
    assert (machine.settings.read_bytes(), [*machine.settings.parent.iterdir()]) == (before, [machine.settings])
    left = tomllib.loads((machine.home / ".codex/config.toml").read_text())
    assert left == {"model_providers": {"context-guru": {"name": "OpenAI", "requires_openai_auth": True}}}


def test_the_token_goes_into_no_file_that_git_tracks_and_to_no_other_gateway(
    log_in, machine, service, capsys, monkeypatch
):
    log_in(service.url)
    before = machine.write_settings({"env": {"ANTHROPIC_BASE_URL": "http://127.0.0.1:9"}})
    machine.shell("git", "add", "--force", machine.settings)
    with pytest.raises(GuruError, match="git tracks"):
        install.main([])
    assert machine.settings.read_bytes() == before

    install.main(["--global"])
    monkeypatch.setattr("os.environ", claude_settings.Layers(claude_settings.settings_files()).environ())
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    capsys.readouterr()
    hook.main([str(claude_settings.user_file())])
    assert "would have gone elsewhere" in json.loads(capsys.readouterr().out)["stopReason"]


def test_on_a_fleets_machine_a_login_is_all_that_is_needed(log_in, machine, service, manager, capsys):
    fleet = manager.http.get("/dashboard/setup/context-guru.json").json()
    assert fleet["env"] == {
        "ANTHROPIC_BASE_URL": f"{service.url}/anthropic",
        "CONTEXT_GURU_URL": service.url,
        "ENABLE_TOOL_SEARCH": "true",
    }
    (managed := machine.home / "managed/managed-settings.d/context-guru.json").parent.mkdir(parents=True)
    managed.write_text(json.dumps(fleet))
    assert (exit_status(doctor), f"Fix: `context-guru login {service.url}`" in capsys.readouterr().out) == (1, True)

    token = log_in()
    assert token in claude_settings.Layers(claude_settings.settings_files()).variable(HEADERS).value
    assert exit_status(doctor) == 0
    with pytest.raises(GuruError, match="sets ANTHROPIC_BASE_URL"):
        install.main(["--local"])

    machine.write_settings({"env": {HEADERS: "x-team: shop"}})
    assert (exit_status(doctor), "does not send your token here" in capsys.readouterr().out) == (1, True)
    install.main([])
    assert exit_status(doctor) == 0
    managed.write_text(json.dumps({"env": fleet["env"] | {HEADERS: "x-company: 1"}}))
    with pytest.raises(GuruError, match="cannot send your token"):
        install.main([])
