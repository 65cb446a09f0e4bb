import os
import plistlib
import shlex
import sys

import pytest

from contextguru.agent_setup.service import LaunchdAgent, SystemdUnit
from tests.support.product import PATIENCE, wait_until
from tests.support.user import User


def record_calls(user, *, failing="nothing"):
    log = user.data_dir / "calls"
    user.data_dir.mkdir(exist_ok=True)
    user.service_manager(f'echo "$*" >> {shlex.quote(str(log))}; case "$*" in *{failing}*) exit 1;; esac')
    return log


@pytest.mark.skipif(sys.platform == "darwin", reason="reads a systemd unit")
def test_the_service_brings_the_proxy_back_with_no_hook_and_leaves_with_the_installation(newcomer):
    user, log = newcomer, record_calls(newcomer)
    before = user.files()
    done = user.guru("install")
    [unit] = (user.home / ".config/systemd/user").iterdir()
    assert str(unit) in done.stdout
    assert f"--user enable {unit.name}\n--user restart {unit.name}\n" in log.read_text()

    user.kill_proxies()
    [command] = [line for line in unit.read_text().splitlines() if line.startswith("ExecStart=")]
    no_shell = dict.fromkeys(("DATA_DIR", "ANTHROPIC_UPSTREAM", "OPENAI_UPSTREAM"))
    service = user.start(*shlex.split(command.removeprefix("ExecStart=")), env=no_shell)
    try:
        wait_until(user.proxies)
        assert user.shell("claude", "ask").stdout == "200\n"
        user.guru("uninstall")
        assert service.wait(PATIENCE) == 0
    finally:
        service.kill(), service.communicate()
    assert f"--user disable --now {unit.name}" in log.read_text()
    assert (user.files(), user.proxies()) == (before, [])


def test_a_proxy_password_is_written_nowhere_so_there_is_no_service(newcomer):
    record_calls(newcomer)
    done = newcomer.guru("install", env={"HTTPS_PROXY": "http://me:hunter2@127.0.0.1:9"})
    assert "it would need a secret" in done.stdout
    assert not [path for path in newcomer.home.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]


def test_a_launchd_agent_is_loaded_and_unloaded(home):
    os.environ["PATH"] = str(home / "bin")
    log = record_calls(user := User(home))
    before = user.files()
    agent = LaunchdAgent(user.settings)
    folders = agent.missing_folders()
    assert agent.has_manager()
    assert agent.add()
    assert plistlib.loads(agent.file.read_bytes())["ProgramArguments"][-3:] == ["hook", "--watch", str(user.settings)]
    assert log.read_text().endswith(f"bootstrap gui/{os.getuid()} {agent.file}\n")
    agent.remove(folders)
    assert log.read_text().endswith(f"bootout gui/{os.getuid()}/{agent.name}\n")
    assert user.files() == before


@pytest.mark.parametrize(("kind", "failing"), [(SystemdUnit, "restart"), (LaunchdAgent, "bootstrap")])
def test_a_service_that_is_refused_leaves_nothing(home, kind, failing):
    os.environ["PATH"] = str(home / "bin")
    record_calls(user := User(home), failing=failing)
    before = user.files()
    assert not kind(user.settings).add()
    assert user.files() == before
