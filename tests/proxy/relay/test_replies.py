"""What reaches the client, and what is stored of it."""

import httpx
import pytest

from bench.simulator.ratecard import card
from bench.simulator.replies import Call
from proxy.usage import Usage
from tests.support.agent import DIALECTS, HTTP, Agent, long_log, prose
from tests.support.product import wait_until
from tests.support.provider import Pause, byte_by_byte, cut, gzipped, refuse, reset_after
from tests.support.samples import SEARCH_HITS

TIERS = ("fresh_input", "cache_read", "cache_write", "cache_write_1h", "output_tokens")
OK = b"HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-type: application/json\r\n"
CHUNKED = OK + b"transfer-encoding: chunked\r\n\r\n"


def agent_for(provider, product, dialect="anthropic", **settings):
    agent = Agent(provider, product.url, dialect, **settings)
    agent.extra_headers["x-context-guru-session"] = agent.session
    return agent


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_tier_is_counted_once_and_the_stored_cost_is_the_bill(product, provider, dialect, stream):
    model = {"responses": {"model": "gpt-6.3-astra"}}.get(dialect, {})
    agent = agent_for(provider, product, dialect, stream=stream, cache_ttl="1h", **model)
    for output in (SEARCH_HITS, prose(900), "ok"):
        agent.turn()
        agent.answer(output)
    rows = product.rows(agent.session, 3)
    assert [[row[tier] for tier in TIERS] for row in rows] == [
        [getattr(c.usage, tier) for tier in TIERS] for c in provider.charges
    ]
    assert [row["cost_usd"] for row in rows] == pytest.approx([charge.usd for charge in provider.charges])
    assert [row["cache_miss_reason"] for row in rows] == ["cold_start", "hit", "hit"]
    assert {row["token_accounting"] for row in rows} == {"complete"}
    assert rows[1]["baseline_cost_usd"] > rows[1]["cost_usd"]


def test_openais_compaction_route_leaves_a_row(product, provider):
    agent = agent_for(provider, product, "responses")
    compacted = b'{"object":"response.compaction","output":[],"usage":{"input_tokens":900,"output_tokens":70}}'
    provider.override(refuse(200, body=compacted))
    body = {"model": "gpt-5", "input": [{"role": "user", "content": "Fix the build."}]}
    response = HTTP.post(f"{product.url}/openai/v1/responses/compact", json=body, headers=agent.extra_headers)
    assert (response.content, provider.last.url) == (compacted, "/v1/responses/compact")
    (row,) = product.rows(agent.session)
    assert row["cost_usd"] == pytest.approx(card("gpt-5").cost(Usage(900, output_tokens=70)))


def test_a_model_without_a_price_costs_an_unknown_amount_not_nothing(product, provider):
    agent = agent_for(provider, product, "chat", model="gpt-5.4-tiny")
    agent.turn()
    (row,) = product.rows(agent.session)
    assert (row["cost_usd"], row["token_accounting"]) == (None, "partial")


def test_a_dated_model_served_in_the_us_is_billed_with_its_surcharge(product, provider):
    agent = agent_for(provider, product, model="claude-sonnet-4-5-20250929", options={"inference_geo": "us"})
    agent.turn()
    assert product.rows(agent.session)[0]["cost_usd"] == pytest.approx(provider.bill)


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("delivery", [byte_by_byte, gzipped])
def test_a_stream_is_the_same_however_it_is_delivered(either, provider, dialect, delivery):
    agent = agent_for(provider, either, dialect)
    provider.override(delivery)
    turn = agent.turn(["Fertig 😀", Call("Bash", {"command": "echo 😀"})])
    assert (turn.text, turn.calls[0].input) == ("Fertig 😀", {"command": "echo 😀"})
    assert "content-encoding" not in turn.response.headers
    assert either.rows(agent.session)[0]["output_tokens"] == provider.usage.output_tokens


@pytest.mark.parametrize("status", [400, 429, 529])
def test_an_upstream_error_reaches_the_client_as_it_is_and_saves_nothing(either, provider, status):
    agent = agent_for(provider, either)
    agent.turn()
    agent.answer(SEARCH_HITS)
    headers = {"retry-after": "7", "x-should-retry": "false", "anthropic-ratelimit-unified-status": "rejected"}
    provider.override(refuse(status, headers, b'{"type":"error","novel":1.10}'))
    response = agent.post()
    assert (response.status_code, response.content) == (status, b'{"type":"error","novel":1.10}')
    assert headers.items() <= dict(response.headers).items()
    agent.turn()
    _, refused, retried = either.rows(agent.session, 3)
    assert (refused["status"], refused["saved_unique"], refused["baseline_cost_usd"]) == (status, 0, 0)
    assert retried["saved_unique"] > 0


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_client_has_the_first_delta_while_the_provider_pauses(either, provider, dialect):
    agent = agent_for(provider, either, dialect)
    agent.turn()
    agent.answer(long_log())
    provider.override(pause := Pause(b"Hello"))
    with agent.open("Hello") as response:
        chunks, early = response.iter_bytes(), b""
        while b"Hello" not in early:
            early += next(chunks)
        pause.resume()
        assert agent.keep(early + b"".join(chunks))


def test_a_client_that_hangs_up_closes_the_upstream_and_leaves_an_estimated_row(either, provider):
    agent = agent_for(provider, either)
    provider.override(pause := Pause(b"Hello"))
    with agent.open("Hello") as response:
        next(chunk for chunk in response.iter_bytes() if b"Hello" in chunk)
    wait_until(pause.hung_up.is_set)
    (row,) = either.rows(agent.session)
    assert (row["token_accounting"], row["cache_write"]) == ("estimated", provider.usage.cache_write)
    assert row["cost_usd"] == row["baseline_cost_usd"] > 0


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_stream_that_the_upstream_breaks_off_ends_in_an_error_event(either, provider, dialect):
    agent = agent_for(provider, either, dialect)
    provider.override(cut(b"Hello"))
    *earlier, last = agent.post("Hello").content.strip().split(b"\n\n")
    assert b"Hello" in earlier[-1]
    assert b'"error"' in last
    assert either.rows(agent.session)[0]["token_accounting"] == "estimated"


@pytest.mark.parametrize("kind", ["text/event-stream", "application/json"])
@pytest.mark.parametrize(
    "nonsense", [b"\xff\x00", b'data: {"type":"message_delta"}\n\ndata: [1]\n\n', b'{"content": 7}', b"[]"]
)
def test_nonsense_from_the_upstream_is_passed_on_unchanged(product, provider, kind, nonsense):
    agent = agent_for(provider, product)
    provider.override(refuse(200, {"content-type": kind}, nonsense))
    assert agent.post().content == nonsense
    assert product.rows(agent.session)[0]["token_accounting"] == "missing"


@pytest.mark.parametrize(
    "sent",
    [
        b"",
        b"SSH-2.0-OpenSSH\r\n\r\n",
        b"HTTP/1.1 999 Odd\r\nconnection: close\r\ncontent-length: 0\r\n\r\n",
        OK + b"x-odd: \x01\r\ncontent-length: 0\r\n\r\n",
        OK + b"content-length: 99\r\n\r\n{",
        OK + b"content-encoding: gzip\r\ncontent-length: 2\r\n\r\n{}",
        CHUNKED + b"not a size\r\n",
    ],
    ids=["nothing", "not HTTP", "status", "header", "cut short", "not gzip", "bad chunk"],
)
def test_an_upstream_that_resets_or_breaks_http_is_a_502_and_the_retry_is_the_same_request(product, provider, sent):
    agent = agent_for(provider, product, stream=False)
    agent.turn()
    agent.answer(SEARCH_HITS)
    # After silence on a pooled connection, a fresh one is tried.
    provider.override(*[reset_after(sent)] * (1 if sent else 2))
    response, first_try = agent.post(), provider.last.raw
    assert (response.status_code, response.json()["error"]["type"]) == (502, "upstream_error")
    assert "gave no valid reply" in response.text
    assert agent.turn().received[0].raw == first_try


@pytest.mark.parametrize("rest", [b"5\r\ndata:\r\n", b"not a size\r\n"])
def test_a_stream_that_is_reset_within_an_event_ends_in_a_whole_error_event(product, provider, rest):
    head = CHUNKED.replace(b"application/json", b"text/event-stream")
    provider.override(reset_after(head + b"6\r\n: hi\n\n\r\n", rest))
    assert agent_for(provider, product).post().content.startswith(b": hi\n\nevent: error\n")


def test_half_a_reply_that_only_passes_through_does_not_look_whole(product, provider):
    provider.override(reset_after(CHUNKED + b"1\r\n{\r\n"))
    with pytest.raises(httpx.RemoteProtocolError):
        HTTP.get(f"{product.url}/openai/v1/models")


def test_one_callers_cookie_never_goes_out_with_the_next_request(product, provider):
    provider.override(refuse(200, {"set-cookie": "tenant=a"}))
    assert "set-cookie" not in agent_for(provider, product).post().headers
    agent_for(provider, product).turn()
    assert "cookie" not in provider.last.headers


def test_a_key_is_found_in_no_log_row_or_error(either, provider):
    key = "sk-ant-api03-" + "Planted7" * 8
    agent = agent_for(provider, either, key=key)
    for handler in (refuse(401), cut(), refuse(200, {}, b"nonsense")):
        provider.override(handler)
        response = HTTP.post(f"{agent.url}?key={key}", json=agent.body(), headers=agent.headers)
        assert key not in response.text
    either.rows(agent.session, 3)
    assert not [file for file in either.home.rglob("*") if file.is_file() and b"Planted7" in file.read_bytes()]
