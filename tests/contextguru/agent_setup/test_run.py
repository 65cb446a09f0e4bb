import json
import os
import pty
import signal
import socket
import sys

import httpx
import pytest

from contextguru.agent_setup.printing import cost_and_saving
from contextguru.cli.run import main
from proxy.errors import BadOption
from tests.support.product import PATIENCE, wait_until


def test_the_child_alone_is_routed_and_the_run_ends_with_its_cost_and_link(user, gateway):
    before = user.files()
    done = user.guru("run", "--", "agent", "ask", "ask", "7", env={"SESSION": "first"})
    assert (done.returncode, done.stdout) == (7, "200\n200\n")
    *_, link, saving = done.stderr.splitlines()
    assert f"2 requests, cost ${gateway.bill:.4f}, net saving " in saving
    assert link.endswith("/dashboard/#/sessions?diff=first")
    assert user.files() == before
    assert not [name for name in gateway.last.headers if name.startswith("x-context-guru")]


def test_runs_share_one_proxy_that_outlives_them_and_each_counts_its_own_requests(user):
    first = user.start("context-guru", "run", "claude", "env", "ask", "wait")
    url = json.loads(first.stdout.readline())["CONTEXT_GURU_URL"]
    second = user.guru("run", "claude", "env", "ask", "ask")
    assert json.loads(second.stdout.splitlines()[0])["CONTEXT_GURU_URL"] == url
    assert "2 requests" in second.stderr
    assert "1 request," in first.communicate("\n", timeout=PATIENCE)[1]
    assert httpx.get(f"{url}/dashboard/", trust_env=False).is_success


def test_a_gateway_in_the_settings_does_not_take_the_agent_round_the_proxy(user, gateway):
    own = {"ANTHROPIC_BASE_URL": gateway.url, "ANTHROPIC_CUSTOM_HEADERS": "x-team: blue"}
    original = user.write_settings({"env": own})
    done = user.guru("run", "claude", "ask")
    assert "1 request," in done.stderr
    assert gateway.last.headers["x-team"] == "blue"
    assert user.settings.read_bytes() == original


def test_a_signal_reaches_the_child_and_its_death_is_the_exit_status(user):
    run = user.start("context-guru", "run", "agent", "env", "wait", start_new_session=True)
    run.stdout.readline()
    run.send_signal(signal.SIGINT)
    assert run.stdout.readline() == '"interrupted"\n'
    run.terminate()
    assert run.wait(PATIENCE) == 128 + signal.SIGTERM
    assert "No request came through the proxy" in run.communicate()[1]


def test_the_child_has_the_terminal_and_gets_ctrl_c_once(user):
    keyboard, terminal = pty.openpty()
    run = user.start("setsid", "--ctty", "context-guru", "run", "agent", "env", "wait", stdin=terminal)
    run.stdout.readline()
    os.write(keyboard, b"\x03")
    assert run.stdout.readline() == '"interrupted"\n'
    os.write(keyboard, b"typed\n")
    assert run.communicate(timeout=PATIENCE)[0] == '"typed\\n"\n'
    assert run.returncode == 0
    os.close(keyboard), os.close(terminal)


def test_a_proxy_that_dies_is_restarted_and_a_choice_is_remembered_and_the_plain_agent_needs_neither(newcomer, gateway):
    user, own = newcomer, {"ANTHROPIC_BASE_URL": gateway.url}
    run = user.start("context-guru", "run", "--preset", "safe", "claude", "env", "wait", "ask", env=own)
    run.stdout.readline()
    user.kill_proxies()
    wait_until(user.proxies)
    output, told = run.communicate("\n", timeout=PATIENCE)
    assert output.endswith("200\n")
    assert "started again" in told
    assert "Remote Control" in told

    assert "preset safe" in user.guru("run", "claude", env=own).stderr
    assert len(user.proxies()) == 1
    assert "preset economy" in user.guru("run", "--preset", "economy", "claude", env=own).stderr
    assert len(user.proxies()) == 1
    assert user.guru("stop").stdout.count("Stopped") == 1
    assert user.shell("claude", "ask", env=own).stdout == "200\n"


def test_a_proxy_with_other_options_serves_its_agent_to_the_end_and_then_leaves(newcomer):
    first = newcomer.start("context-guru", "run", "--preset", "safe", "agent", "env", "wait", "ask")
    first.stdout.readline()
    [old] = newcomer.proxies()
    newcomer.guru("run", "--preset", "off", "agent")
    new, still = newcomer.proxies()
    assert still == old
    output, told = first.communicate("\n", timeout=PATIENCE)
    assert (output.endswith("200\n"), "started again" in told) == (True, False)
    assert newcomer.proxies() == [new]


def test_a_proxy_stays_for_an_agent_that_has_outlived_its_run(newcomer):
    first = newcomer.start("context-guru", "run", "--preset", "safe", "agent", "env", "wait", "ask")
    first.stdout.readline()
    first.kill()
    newcomer.guru("run", "--preset", "off", "agent")
    assert first.communicate("\n", timeout=PATIENCE)[0].endswith("200\n")


def test_installing_with_other_options_leaves_one_proxy_once_the_open_sessions_have_ended(newcomer):
    newcomer.guru("install", "--preset", "safe")
    session = newcomer.start("claude", "env", "wait", "ask")
    session.stdout.readline()
    [old] = newcomer.proxies()
    newcomer.guru("install", "--preset", "off")
    assert session.communicate("\n", timeout=PATIENCE)[0].endswith("200\n")
    use = json.loads((path := next(newcomer.data_dir.glob(f"proxies/{old.url.rpartition(':')[2]}.use"))).read_text())
    assert str(session.pid) in use["users"]
    # Any other Claude Code on this machine has been waited for too.
    path.write_text(json.dumps(use | {"users": {session.pid: use["users"][str(session.pid)]}}))
    newcomer.guru("hook")
    assert [each.url == old.url for each in newcomer.proxies()] == [False]


def test_the_closing_line_says_what_saved_the_money():
    totals = {"requests": 9, "unpriced_requests": 0, "spent_usd": 6, "total_saved_usd": 4, "total_saved_pct": 40}
    rows = [{"key": key, "label": key, "usd": usd} for key, usd in {"cache": 1.5, "preset": 2.5, "tools": 0}.items()]
    assert cost_and_saving(totals | {"savings": rows, "compact_window_saved_usd": 2.75}) == (
        "9 requests, cost $6.00, net saving $4.00 (40.0%): "
        "$2.75 from earlier compaction, $1.50 from the cache strategy, -$0.25 from the preset's edits"
    )


def test_a_proxy_that_cannot_start_is_explained_and_nothing_is_run_or_remembered(newcomer):
    before = newcomer.files()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = newcomer.guru("run", "--listen", taken.getsockname()[1], "--preset", "safe", "--", "agent", "env")
    assert (done.returncode, done.stdout) == (1, "")
    assert "already in use" in done.stderr
    assert newcomer.files() == before
    assert not (newcomer.data_dir / "choices.json").exists()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [("--preset best", "unknown preset 'best'"), ("--cache-strategy x", "strategy 'x'"), ("--idle-exit 5m", "1h")],
)
def test_a_mistake_is_named_before_any_proxy_starts(home, flags, cause):
    with pytest.raises(BadOption, match=cause):
        main([*flags.split(), "--", sys.executable])
    assert [path.name for path in home.iterdir()] == ["project"]


def test_a_command_that_does_not_exist_fails_as_in_a_shell(home):
    with pytest.raises(SystemExit, match="127"):
        main(["no-such-agent"])


def test_a_proxy_that_never_exits_by_itself_can_still_be_stopped(newcomer):
    newcomer.guru("run", "--idle-exit", "0", "agent")
    assert "Stopped the proxy" in newcomer.guru("stop").stdout
