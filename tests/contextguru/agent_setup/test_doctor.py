import json

import pytest

from tests.support.product import Product
from tests.support.user import User


@pytest.fixture(scope="module")
def stranded():
    """A proxy whose upstream is down."""
    with Product("--dashboard", "--mode", "observe") as product:
        yield product


def findings(report):
    assert all(each["fix"] for each in report["findings"] if each["level"] != "ok")
    return {each["check"]: f"{each['level']}: {each['message']}" for each in report["findings"]}


def test_a_healthy_proxy_that_shrinks_nothing_says_why_and_names_the_unpriced_model(user):
    user.guru("run", "claude", "ask", env={"MODEL": "house-model-9"})
    done = user.guru("run", "claude", "env")
    url = json.loads(done.stdout)["CONTEXT_GURU_URL"]
    found = findings(user.json("doctor", env={"ANTHROPIC_BASE_URL": f"{url}/anthropic"}))
    assert found["routing"].startswith("ok")
    assert found["upstream"].startswith("ok")
    assert "house-model-9" in found["prices"]
    assert "no tool output" in found["saving"]
    assert "every tool's schema" in found["tool_search"]


def test_status_says_when_a_settings_file_overrides_the_exported_url(tmp_path, stranded):
    user = User(tmp_path, data_dir=stranded.data_dir)
    user.write_settings({"env": {"ANTHROPIC_BASE_URL": "http://127.0.0.1:9"}})
    status = user.json("status", env={"ANTHROPIC_BASE_URL": f"{stranded.url}/anthropic"})
    assert (status["running"], status["routed"]) == (True, False)
    assert f"{user.settings} overrides the exported URL" in findings(status)["routing"]


def test_a_dead_upstream_observe_mode_and_an_old_choice_are_found(tmp_path, stranded):
    done = User(tmp_path, data_dir=stranded.data_dir).guru("doctor", env={"PRESET": "economy"})
    assert done.returncode == 1
    for cause in ("127.0.0.1:9 does not answer", "only observes", "preset conservative, and you chose economy"):
        assert cause in done.stdout


def test_status_without_a_proxy_says_so_and_fails(newcomer):
    done = newcomer.guru("status")
    assert done.returncode == 1
    assert "No proxy is running" in done.stdout
