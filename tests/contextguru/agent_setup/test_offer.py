import json
import os
import pty

import pytest

from bench.simulator.stories import session
from contextguru.agent_setup.client import ProxyClient
from contextguru.agent_setup.printing import usd
from tests.support.agent import Agent
from tests.support.product import PATIENCE, wait_until
from tests.support.transcripts import START, billed, write_transcript


def answering(user, keys):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, keys)
    user.start("context-guru", "run", "agent", stdin=terminal, stderr=terminal).communicate(timeout=PATIENCE)
    shown = os.read(keyboard, 8192).decode()
    os.close(keyboard), os.close(terminal)
    return shown


def test_the_offer_and_insights_give_the_replays_figure_and_it_is_taken_without_a_restart(newcomer, gateway):
    user = newcomer
    write_transcript(user.home / ".claude/projects/shop/one.jsonl", billed(session(0, START, tasks=1)[0]))
    told = user.guru("run", "agent").stderr
    assert "--preset economy" in told
    assert "(preset conservative" in told
    found = {each["topic"]: each for each in user.json("insights")["findings"]}
    finding = found["compaction"]
    assert finding["command"] == "context-guru adapt compaction economy"
    report = user.json("replay")
    best = (report["presets"] | report["strategies"])[report["best"]]
    assert f"would have saved {best['saved_pct']:.1f}%" in told
    # Nobody paused in this history, so the offer has two steps.
    assert "--cache-strategy none would" in told
    assert found["cache"]["command"] == "context-guru adapt cache none"
    assert all(f"would have saved {best['saved_pct']:.1f}%" in each["evidence"] for each in found.values())
    assert f"{usd(best['saved_usd'] - report['strategies']['conservative+adaptive']['saved_usd'])} more" in told

    [proxy] = user.proxies()
    assert "In force: economy" in user.shell(*finding["command"].split()).stdout
    Agent(gateway, proxy.url, "anthropic").turn("Done.")
    assert wait_until(lambda: ProxyClient(proxy.url).get("requests")["requests"])[0]["preset"] == "economy"
    assert user.proxies() == [proxy]


@pytest.mark.parametrize(("keys", "preset"), [(b"y\n", "economy"), (b"n\n", "conservative")])
def test_enter_puts_the_offer_off_and_an_answer_ends_it(newcomer, keys, preset):
    write_transcript(newcomer.home / ".claude/projects/shop/one.jsonl", billed(session(0, START, tasks=1)[0]))
    assert "Use that from now on?" in answering(newcomer, b"\n")
    assert "Use that from now on?" in answering(newcomer, keys)
    assert json.loads((newcomer.data_dir / "choices.json").read_text())["preset"] == preset
    assert "Use that" not in answering(newcomer, b"")


def test_an_imported_folder_gives_the_next_step_and_can_be_replayed_again(newcomer):
    write_transcript(newcomer.home / "saved/one.jsonl", billed(session(0, START, tasks=1)[0]))
    newcomer.guru("import", newcomer.home / "saved")
    assert "context-guru adapt compaction economy" in newcomer.guru("insights").stdout
    write_transcript(newcomer.home / "saved/two.jsonl", billed(session(1, START, tasks=1)[0]))
    newcomer.guru("dashboard", "--no-open")
    assert "a replay of 2 of your sessions" in newcomer.json("adapt", "compaction", "--replay")["note"]


def test_a_replay_can_be_acted_on_before_any_proxy_has_run(newcomer):
    write_transcript(newcomer.home / ".claude/projects/shop/one.jsonl", billed(session(0, START, tasks=1)[0]))
    newcomer.guru("replay")
    [finding] = newcomer.json("insights", "compaction")["findings"]
    assert "In force: economy" in newcomer.shell(*finding["command"].split()).stdout
    assert newcomer.json("adapt", "cache")["current"] == "adaptive"
    assert not newcomer.proxies()
    assert "(preset economy, cache strategy adaptive" in newcomer.guru("run", "agent").stderr
