import json
import os
import pty

from bench.simulator.stories import session
from contextguru.agent_setup.client import ProxyClient
from tests.support.agent import Agent
from tests.support.product import PATIENCE, wait_until
from tests.support.transcripts import START, billed, write_transcript


def test_the_best_replay_is_offered_and_taken_only_on_a_yes_and_then_changed_without_a_restart(newcomer, gateway):
    user = newcomer
    write_transcript(user.home / ".claude/projects/shop/one.jsonl", billed(session(0, START, tasks=1)[0]))
    told = user.guru("run", "agent").stderr
    assert "--preset economy" in told
    assert "(preset conservative" in told
    [finding, *_] = user.json("insights")["findings"]
    assert (finding["command"], finding["usd"] > 0) == ("context-guru adapt compaction economy", True)

    [proxy] = user.proxies()
    assert "In force: economy" in user.shell(*finding["command"].split()).stdout
    Agent(gateway, proxy.url, "anthropic").turn("Done.")
    assert wait_until(lambda: ProxyClient(proxy.url).get("requests")["requests"])[0]["preset"] == "economy"
    assert user.proxies() == [proxy]

    choices = json.loads((path := user.data_dir / "choices.json").read_text())
    path.write_text(json.dumps({"findings": choices["findings"] | {"best": "economy"}}))
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"y\n")
    user.start("context-guru", "run", "agent", stdin=terminal, stderr=terminal).communicate(timeout=PATIENCE)
    assert b"[y/N]" in os.read(keyboard, 4096)
    assert json.loads(path.read_text())["preset"] == "economy"
    os.close(keyboard), os.close(terminal)
