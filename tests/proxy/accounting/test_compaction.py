import pytest

from tests.support.agent import bash, prose
from tests.support.idle import PRICES, Idle
from tests.support.samples import SEARCH_HITS

WINDOW, LIMIT = 133_000, 100_000


def play(idle, turns):
    """An agent that asks for a summary once its last request was reported at the limit."""
    agent, summaries = idle.agent(), 0
    for turn in range(turns):
        if idle.provider.charges and idle.provider.charges[-1].usage.prompt >= LIMIT:
            agent.extra_headers = {"x-claude-code-request-class": "compaction"}
            idle.turn(agent, "A summary.")
            summaries += 1
            agent = idle.agent(session=agent.session, prompt=prose(22_000, summaries))
        idle.turn(agent, bash(f"make {turn}"), SEARCH_HITS if turn % 2 else prose(2200, turn))
        idle.wait(10)
    return summaries


@pytest.mark.parametrize("compactions", [1, 2])
def test_edits_that_only_put_off_a_compaction_claim_the_difference_of_two_bills(monkeypatch, compactions):
    monkeypatch.setattr(PRICES, "window", lambda model: WINDOW)
    direct, proxied, turns = Idle(None), Idle("safe"), 30 + 60 * compactions
    play(direct, turns)

    assert play(proxied, turns) == compactions

    saved = direct.provider.bill - proxied.provider.bill
    assert proxied.claimed == pytest.approx(saved, abs=0.03 * direct.provider.bill)
