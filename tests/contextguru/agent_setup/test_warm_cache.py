import json
import os
import pty

import pytest

from contextguru.agent_setup.client import ProxyClient
from contextguru.agent_setup.daemon import Daemon
from contextguru.agent_setup.installation import Installation
from contextguru.remembered import remembered
from tests.support.agent import Agent, bash, prose
from tests.support.product import PATIENCE, wait_until

QUESTION = b"Allow them?"


def at_a_terminal(user, typed, *arguments, env=None):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, typed)
    command = "context-guru", "run", "claude", *arguments
    user.start(*command, stdin=terminal, stderr=terminal, env=env).communicate(timeout=PATIENCE)
    shown = os.read(keyboard, 8192)
    os.close(keyboard), os.close(terminal)
    return shown


def is_held(url, session):
    threads = wait_until(lambda: ProxyClient(url).get("cachestate", session=session)["threads"])
    return threads[0]["pingable"]


def idle_session(gateway, url, headers=None):
    agent = Agent(gateway, url, "anthropic", system=prose(3000), headers=headers or {})
    agent.turn(bash())
    session = agent.client.session
    wait_until(lambda: is_held(url, session))
    return session


def test_run_keeps_the_cache_warm_says_so_and_stops_when_the_agent_exits(user, gateway):
    run = user.start("context-guru", "run", "claude", "env", "wait")
    env = json.loads(run.stdout.readline())
    url, headers = (
        env["CONTEXT_GURU_URL"],
        dict(line.split(": ") for line in env["ANTHROPIC_CUSTOM_HEADERS"].split("\n")),
    )
    ours, another = idle_session(gateway, url, headers), idle_session(gateway, url)
    assert b'"ttl":"1h"' in gateway.last.raw.replace(b" ", b"")
    told = run.communicate("\n", timeout=PATIENCE)[1]
    assert "`--cache-strategy none` turns that off" in told
    assert "`--subscription-pings on` allows it" in told
    wait_until(lambda: not is_held(url, ours))
    assert is_held(url, another)
    # A bare proxy reads what is remembered.
    assert remembered(user.data_dir).cache_strategy is None


def test_an_installation_stays_warm_across_restarts_and_its_hook_ends_a_sessions_pings(user, gateway):
    assert "`--cache-strategy none` turns that off" in user.guru("install").stdout
    installation = Installation.load(user.settings)
    assert Daemon(installation.variables, {}).config.cache.strategy == "adaptive"
    session = idle_session(gateway, installation.url)
    [group] = json.loads(user.settings.read_bytes())["hooks"]["SessionEnd"]
    event = json.dumps({"hook_event_name": "SessionEnd", "session_id": session, "reason": "clear"})
    assert user.shell("sh", "-c", group["hooks"][0]["command"], input=event).stdout == ""
    wait_until(lambda: not is_held(installation.url, session))
    user.guru("uninstall")


def test_a_subscription_is_asked_about_until_there_is_an_answer(newcomer):
    user = newcomer

    def allowed():
        return remembered(user.data_dir).subscription_pings, ProxyClient(user.proxies()[0].url).get("adapt")[
            "subscription_pings"
        ]

    assert QUESTION in at_a_terminal(user, b"\n")
    assert QUESTION not in at_a_terminal(user, b"y\n", "-p")
    assert QUESTION not in at_a_terminal(user, b"y\n", env={"ANTHROPIC_API_KEY": "sk-ant-stand-in"})
    assert allowed() == (None, False)
    assert QUESTION in at_a_terminal(user, b"y\n")
    assert QUESTION not in at_a_terminal(user, b"n\n")
    assert allowed() == (True, True)
    user.guru("run", "--subscription-pings", "off", "claude")
    assert remembered(user.data_dir).subscription_pings is False


@pytest.mark.parametrize("elsewhere", [("--url", "http://127.0.0.1:9"), ("--config", "config.yaml")])
def test_the_subscription_flag_is_refused_where_the_choice_is_made_elsewhere(user, elsewhere):
    (user.project / "config.yaml").write_text("preset: safe")
    done = user.guru("run", *elsewhere, "--subscription-pings", "on", "claude")
    assert (done.returncode != 0, "--subscription-pings: " in done.stderr) == (True, True)
