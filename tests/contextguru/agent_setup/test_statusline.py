import json
import re
import socket
import sys
import time

import pytest

from contextguru.agent_setup.client import ProxyClient
from contextguru.agent_setup.statusline import _countdown, status_line
from tests.support.agent import Agent, prose
from tests.support.product import NO_UPSTREAM, wait_until

SESSION = json.dumps({"session_id": "watched", "context_window": {"used_percentage": 41.6}})


def test_it_shows_the_saving_the_countdown_and_the_next_cost_and_a_ping_renews_the_cache(user, gateway):
    url = user.guru("run", "agent").stderr.split()[1]
    headers = {"x-context-guru-session": "watched", "x-context-guru-ping": "1"}
    Agent(gateway, url, "anthropic", system=prose(5000), headers=headers).turn("Done.")
    env = {"CONTEXT_GURU_URL": url, "NO_COLOR": "1"}
    line = wait_until(
        lambda: "next" in (out := user.guru("statusline", "--show", "context", input=SESSION, env=env).stdout) and out
    )
    assert re.fullmatch(r"saved \S+ · \S+ today · cache \d+:\d\d · next \$\S+ warm, \$\S+ cold · context 42%\n", line)
    assert "The cache is warm until" in user.guru("ping", "--session", "watched", env=env).stdout
    assert len(gateway.pings) == 1


def test_it_says_when_the_proxy_is_off_and_imports_no_package(user):
    command = sys.executable, "-X", "importtime", "-m", "contextguru", "statusline"
    done = user.shell(*command, input="not JSON", env={"CONTEXT_GURU_URL": NO_UPSTREAM, "NO_COLOR": "1"})
    assert (done.returncode, done.stdout) == (0, "context-guru is off\n")
    imported = set(re.findall(r"\| +([a-z_]\w*)", done.stderr.partition("| site\n")[2]))
    assert imported - sys.stdlib_module_names - {"org"} == {"contextguru", "proxy"}
    assert not imported & {"argparse", "dataclasses", "http", "pathlib", "typing"}


def test_a_redraw_soon_after_another_asks_nothing_and_a_damaged_file_is_read_afresh(home, monkeypatch):
    asked = []
    monkeypatch.setattr(time, "time", lambda: 1000)
    monkeypatch.setattr(
        ProxyClient, "get", lambda client, route, **query: asked.append(route) or {"total_saved_usd": 2}
    )
    assert [status_line(NO_UPSTREAM, {}, set(), color=False) for _ in range(2)] == ["saved $2.00 today"] * 2
    assert asked == ["stats"]
    (kept,) = (home / ".cache" / "context-guru").iterdir()
    kept.write_bytes(kept.read_bytes()[:20])
    assert status_line(NO_UPSTREAM, {}, set(), color=False) == "saved $2.00 today"
    assert asked == ["stats"] * 2


def test_it_does_not_wait_for_a_proxy_that_hangs_and_is_blank_where_nothing_is_routed(user):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        assert "not answering" in user.guru("statusline", "--url", url, input=SESSION).stdout
    assert user.guru("statusline", input=SESSION).stdout == ""


@pytest.mark.parametrize(
    ("left", "shown"),
    [
        (61, ("cache 1:01", "32")),
        (60, ("cache 1:00", "33")),
        (15, ("cache 0:15", "31")),
        (-75, ("cache cold for 1:15", "2")),
    ],
)
def test_the_countdown_goes_from_green_by_amber_and_red_to_cold(monkeypatch, left, shown):
    monkeypatch.setattr(time, "time", lambda: 1000)
    assert _countdown("cache", {"warm_until_ms": (1000 + left) * 1000}) == shown
