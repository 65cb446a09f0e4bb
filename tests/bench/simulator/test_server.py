import httpx
import pytest
import zstandard

from bench.simulator.clients.base import BrokenReply
from bench.simulator.exchange import encode
from tests.support.agent import DIALECTS, HTTP, Agent, bash
from tests.support.provider import Pause, byte_by_byte, cut, gzipped, refuse


@pytest.mark.parametrize("handler", [byte_by_byte, gzipped])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_reply_is_the_same_however_it_is_delivered(provider, dialect, handler):
    provider.override(handler)
    call = bash("echo 🎉")
    turn = Agent(provider, dialect=dialect).turn(["Voilà 🎉", call])
    assert (turn.text, turn.calls) == ("Voilà 🎉", [call])


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_turn_shows_what_the_provider_received(provider, dialect):
    agent = Agent(provider, dialect=dialect)
    agent.turn()
    call = agent.answer("half an emoji \ud83d")
    turn = agent.turn()
    assert (turn.results, turn.tools) == ({call: "half an emoji \ud83d"}, ["Bash", "Read"])
    assert turn.received[0].raw == turn.sent


def test_a_compressed_request_is_kept_as_it_came(provider):
    agent = Agent(provider, dialect="responses")
    raw = zstandard.compress(encode(agent.body()))
    assert HTTP.post(f"{agent.url}?a=%20", content=raw, headers={"Content-Encoding": "zstd"}).status_code == 200
    assert (provider.last.raw, provider.last.body, provider.last.url) == (raw, agent.body(), "/v1/responses?a=%20")


def test_an_override_answers_one_request(provider):
    provider.override(refuse(429, {"retry-after": "7"}), cut())
    agent = Agent(provider)
    assert agent.post().headers["retry-after"] == "7"
    with pytest.raises(httpx.RemoteProtocolError):
        agent.post()
    assert agent.post().status_code == 200


def test_a_paused_stream_notices_a_hang_up(provider):
    provider.override(pause := Pause())
    with Agent(provider).open("hello") as response:
        assert any("hello" in line for line in response.iter_lines())
    assert pause.hung_up.wait(10)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_an_agent_refuses_a_stream_that_is_cut_or_doubled(provider, dialect):
    agent = Agent(provider, dialect=dialect)
    whole = agent.post("hello").content
    for broken in (whole[: whole.rindex(b"\n\n", 0, -2) + 2], whole + whole):
        with pytest.raises(BrokenReply):
            agent.keep(broken)
