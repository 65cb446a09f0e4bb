"""The contributing guide's route, in front of a stand-in for its cloud."""

import hashlib
import json

import pytest
from aiohttp import web

from bench.simulator.exchange import Request, encode
from proxy.markers import EXPAND_TOOL
from tests.support.agent import Agent, bash, long_log
from tests.support.hosted import Hosted
from tests.support.product import wait_until
from tests.support.provider import PLAIN_MODEL
from tests.support.samples import expand

KEY = "the-acme-key"


@pytest.fixture
def acme(provider):
    """Checks what Acme would check, and then asks the simulated provider."""

    async def handler(http, answer):
        raw, (*_, model, action) = await http.read(), http.path.split("/")
        body = json.loads(raw)
        assert (http.headers["x-acme-key"], http.headers["x-acme-checksum"]) == (KEY, hashlib.sha256(raw).hexdigest())
        assert not {"model", "stream"} & set(body)
        path = "/v1/messages/count_tokens" if action == "count" else "/v1/messages"
        given = provider.provider.answer(Request(path, encode(body | {"model": model, "stream": action == "stream"})))
        if not given.streamed:
            return web.Response(status=given.status, body=given.content, content_type="application/json")
        lines = [line[6:] + b"\n" for line in given.content.splitlines() if line.startswith(b"data: ")]
        return web.Response(body=b"".join(lines), content_type="application/x-ndjson")

    provider.handler = handler
    return provider


def ask(product, agent, action, **headers):
    body = {name: value for name, value in agent.body().items() if name not in ("model", "stream")}
    headers = {name: value for name, value in agent.headers.items() if name != "x-api-key"} | headers
    return product.http.post(f"/acme/models/{PLAIN_MODEL}/{action}", content=encode(body), headers=headers)


def test_one_file_gives_a_provider_with_edits_hidden_rounds_counts_and_pings(product_with, acme):
    flags = ("--preset", "codesafe", "--dashboard", "--server-keys", "--acme-upstream", acme.url)
    product = product_with("acme.py", "routes", *flags, env={"ACME_API_KEY": KEY})
    agent, log = Agent(acme, headers={"x-context-guru-ping": "1", "x-acme-key": "replaced"}), long_log(400)

    def turn(*replies):
        acme.queue(*replies)
        lines = ask(product, agent, "stream").raise_for_status().content.splitlines()
        agent.keep(b"".join(b"event: %s\ndata: %s\n\n" % (json.loads(line)["type"].encode(), line) for line in lines))
        return b"".join(lines).decode()

    turn(bash("./build"))
    call = agent.answer(log)
    turn(bash())
    recovery = expand(agent.client.results(acme.last.body["messages"])[call])
    agent.answer("ok")
    said = turn(recovery, "Found it.")
    assert "Found" in said and EXPAND_TOOL not in said
    assert agent.client.results(acme.last.body["messages"])[recovery.id] == log

    assert ask(product, agent, "count").json()["input_tokens"] > 0
    assert EXPAND_TOOL.encode() in acme.last.raw
    assert [row["model"] for row in product.rows(agent.session, 3)] == [PLAIN_MODEL] * 3

    wait_until(lambda: product.http.post("/api/me/cache/ping", json={"session": agent.session}).is_success, timeout=10)
    assert acme.last.path == f"/models/{PLAIN_MODEL}/answer"
    assert acme.pings[0].usage.cache_read > 0


def test_a_hosted_service_offers_it_too(product_with, acme):
    copied = product_with("acme.py", "routes", "--acme-upstream", acme.url)
    copied.kill()
    upstreams = f"upstreams:\n- {{name: cloud, dialect: acme, base_url: '{acme.url}'}}\n"
    with Hosted(
        upstreams=upstreams, env={"PYTHONPATH": copied.env["PYTHONPATH"], "ACME_UPSTREAM": acme.url}
    ) as service:
        agent, token = Agent(acme), {"x-context-guru-token": service.register().token}
        assert ask(service, agent, "answer", **token).json()["error"]["type"] == "no_provider_key"
        assert ask(service, agent, "answer", **token, **{"x-acme-key": KEY}).json()["role"] == "assistant"
