import pytest

from bench.simulator.stories import CAST, session
from tests.support.transcripts import START, billed


@pytest.mark.parametrize("seed", range(len(CAST)))
def test_the_provider_accepts_every_request_of_a_made_up_session(seed):
    for conversation in session(seed, START, tasks=1):
        first, second, *_ = billed(conversation).turns
        assert second.usage.prompt > first.usage.prompt > 1000


def test_a_seed_always_gives_the_same_session():
    assert session(3, START) == session(3, START) != session(10, START)
