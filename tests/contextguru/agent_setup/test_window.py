import json
import os
import re
import tomllib

import httpx
import pytest

from contextguru.agent_setup.agents import agent_for
from contextguru.agent_setup.agents.base import Route
from contextguru.agent_setup.claude_settings import HEADERS, WINDOW
from contextguru.cli import install, run
from proxy.errors import BadOption
from tests.support.hosted import Hosted


def told(done):
    """The agent's window, and the headers that it sends of it."""
    assert done.returncode == 0, done.stderr
    env = json.loads(done.stdout.splitlines()[0])
    headers = dict(line.split(": ") for line in env.get(HEADERS, "").splitlines())
    return env.get(WINDOW) or None, headers.get("x-context-guru-compact-window")


def test_economy_gives_claude_code_a_window_and_only_offers_codex_one(newcomer):
    user = newcomer
    done = user.guru("run", "--preset", "economy", "claude", "env", "ask")
    assert told(done) == ("200000", "200000")
    assert "--compact-window off" in done.stderr
    assert told(user.guru("run", "--compact-window", "off", "claude", "env")) == (None, None)
    own = user.guru("run", "claude", "env", env={WINDOW: "300000"})
    assert (told(own), "left as you set it" in own.stderr) == (("300000", None), True)
    assert told(user.guru("run", "agent", "env")) == (None, None)

    codex = user.guru("run", "codex", "env")
    assert ("compact_token_limit" in codex.stdout, "--compact-window auto" in codex.stderr) == (False, True)


def test_another_preset_has_a_window_only_when_asked(user):
    assert told(user.guru("run", "claude", "env")) == (None, None)
    assert told(user.guru("run", "--compact-window", "250000", "claude", "env")) == ("250000", "250000")


def test_a_window_chosen_on_the_page_is_given_to_the_next_run(user):
    url = re.search(r"http://[\d.:]+", user.guru("run", "agent").stderr)[0]

    def choose(tokens):
        return httpx.post(f"{url}/api/adapt/window/choose", json={"tokens": tokens}, trust_env=False).status_code

    assert (choose(5000), choose(300_000)) == (400, 200)
    assert told(user.guru("run", "claude", "env")) == ("300000", "300000")
    assert choose(None) == 200
    assert told(user.guru("run", "claude", "env")) == (None, None)


def test_an_installed_window_gives_way_to_run_and_to_the_users_later_choice_and_leaves_no_trace(newcomer):
    user = newcomer
    user.write_settings({"env": {HEADERS: "x-team: blue"}})
    before = user.files()
    assert "200,000" in user.guru("install", "--preset", "economy").stdout
    assert told(user.shell("claude", "env")) == ("200000", "200000")
    assert told(user.guru("run", "--compact-window", "off", "claude", "env")) == (None, None)
    assert user.guru("hook").stdout == ""

    own = user.home / ".claude" / "settings.json"
    user.write_settings({"autoCompactWindow": 300_000}, own)
    assert "as without the proxy" in user.guru("hook").stdout
    assert told(user.shell("claude", "env")) == (None, None)
    own.unlink()

    user.guru("install")
    user.write_settings(json.loads(user.settings.read_bytes()) | {"model": "opus"})
    user.guru("uninstall")
    assert json.loads(user.settings.read_bytes()) == json.loads(before[user.settings]) | {"model": "opus"}


def test_a_hosted_account_sees_its_window_in_setup_and_run_draws_its_holdout_first(newcomer, gateway):
    with Hosted("--holdout", "1", upstream=gateway.url) as service:
        ada, url = service.register(), ("--url", service.url)
        assert WINDOW not in ada.http.get("/dashboard/setup/").text
        newcomer.env["CONTEXT_GURU_TOKEN"] = ada.token

        done = newcomer.guru("run", *url, "--preset", "economy", "--", "claude", "env", "ask")
        assert (told(done), "x-context-guru-arm: control" in done.stdout) == ((None, None), True)
        assert [(row["arm"], row["compact_window"]) for row in ada.requests(1)] == [("control", None)]

        setup = ada.http.get("/dashboard/setup/").text
        assert WINDOW in setup
        assert "x-context-guru-compact-window: 200000" in setup
        newcomer.env[HEADERS] = f"x-context-guru-token: {ada.token}"
        said = newcomer.guru("install", *url).stdout
        assert "The holdout does not measure that" in said
        assert "add the line `x-context-guru-compact-window: 200000`" in said


@pytest.mark.parametrize(
    ("exported", "settings", "arguments", "named"),
    [
        ({}, {"autoCompactEnabled": True}, [], ""),
        ({"DISABLE_AUTO_COMPACT": "0"}, {}, [], ""),
        ({"DISABLE_AUTO_COMPACT": "1"}, {}, [], "DISABLE_AUTO_COMPACT"),
        ({}, {"env": {WINDOW: 150_000}}, [], WINDOW),
        ({}, {"autoCompactEnabled": False}, [], "autoCompactEnabled"),
        ({}, {"autoCompactWindow": 500_000}, [], "autoCompactWindow"),
        ({}, {}, ["--autocompact", "300k"], "--autocompact"),
    ],
)
def test_the_users_own_choice_is_found_wherever_it_was_made(home, exported, settings, arguments, named):
    os.environ |= exported
    (home / ".claude").mkdir()
    (home / ".claude" / "settings.json").write_text(json.dumps(settings))
    assert agent_for("claude", arguments).own_compaction().partition(" ")[0] == named


def test_codex_is_given_its_limit_and_its_own_is_found(home):
    codex = agent_for("codex", [])
    codex.point_at(Route("http://127.0.0.1:8787", {}, window=200_000))
    assert tomllib.loads("\n".join(codex.values_of("-c")))["model_auto_compact_token_limit"] == 180_000
    assert "cannot name its window" in codex.warnings[0]
    assert agent_for("codex", ["-c", "model_auto_compact_token_limit=90000"]).own_compaction()


@pytest.mark.parametrize("command", [run, install])
@pytest.mark.parametrize("window", ["99999", "1000001", "200k", "", "２００００0"])  # noqa: RUF001
def test_a_window_out_of_range_is_refused_by_name(home, command, window):
    with pytest.raises(BadOption, match=r"--compact-window: .*100000 to 1000000"):
        command.main(["--compact-window", window])


@pytest.mark.parametrize(("agent", "reason"), [("codex", "100000 to 272000"), ("agent", "only claude and codex")])
def test_a_window_that_this_agent_cannot_take_is_refused_before_anything_starts(user, agent, reason):
    done = user.guru("run", "--compact-window", "300000", agent, "env")
    assert (done.returncode != 0, done.stdout) == (True, "")
    assert "--compact-window" in done.stderr
    assert reason in done.stderr
