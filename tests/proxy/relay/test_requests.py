"""What reaches the provider."""

import gzip
import json
import socket

import brotli
import openai
import pytest
import zstandard

from proxy.routes.registry import ROUTES
from tests.support.agent import HTTP, Agent, bash
from tests.support.offline import repeats
from tests.support.provider import BOUND_MODEL
from tests.support.samples import SEARCH_HITS, search_hits

LOSSLESS = {"x-context-guru-pipeline": "format,textclean,searchfold"}
ODD = r"""{ "model" : "claude-sonnet-4-5", "max_tokens":9, "novel": [1.10, 1e400, 123456789012345678901234567890],
 "messages": [ {"content": "caf\u00e9 \ud83d", "role": "user"},
  {"role": "assistant", "content": [{"type":"server_tool_use","id":"srvtoolu_1","name":"web_search","input":{}},
     {"type": "tool_use", "id": "t1", "name": "Bash", "input": {"command": "grep -rn value src"}}]},
  {"role": "user", "content": [ {"content" : %s , "tool_use_id": "t1", "type": "tool_result"} ]} ] }
"""


def post(product, body, path="/anthropic/v1/messages", **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return HTTP.post(product.url + path, content=body, headers={"x-api-key": "sk-simulated"} | LOSSLESS | named)


def test_with_nothing_to_shrink_the_body_goes_out_identical(either, provider):
    post(either, body := (ODD % '"ok"').encode())
    assert provider.last.raw == body


def test_every_byte_around_an_edit_goes_out_as_it_came(either, provider):
    post(either, (ODD % json.dumps(SEARCH_HITS)).encode())
    before, after = (part.encode() for part in ODD.split("%s"))
    assert provider.last.raw.startswith(before)
    assert provider.last.raw.endswith(after)
    assert len(json.loads(provider.last.raw[len(before) : -len(after)])) < len(SEARCH_HITS) / 2


@pytest.mark.parametrize(
    "body",
    [b"", b"not json", b"[]", b'{"messages": [7]}', b'{"model":"a","model":"b"}', b'{"a":"\xff"}', b"[" * 50_000],
    ids=range(7),
)
def test_a_body_that_cannot_be_parsed_goes_upstream_as_it_came(product, provider, body):
    assert post(product, body).status_code == 400
    assert provider.last.raw == body


def test_unknown_headers_and_the_query_go_upstream_and_ours_do_not(either, provider):
    headers = {"anthropic_beta": "new-2031", "x_novel": "1", "cookie": "cg_dash=1", "x_context_guru_session": "s"}
    post(either, ODD % '"ok"', "/anthropic/v1/messages?beta=true&x=%2F", **headers)
    seen = provider.last.headers
    assert provider.last.url == "/v1/messages?beta=true&x=%2F"
    assert (seen["anthropic-beta"], seen["x-novel"], seen["x-api-key"]) == ("new-2031", "1", "sk-simulated")
    assert not [name for name in seen if name == "cookie" or name.startswith("x-context-guru")]


@pytest.mark.parametrize(
    ("method", "path", "upstream"),
    [
        ("POST", "/anthropic/messages", "/v1/messages"),
        ("POST", "/anthropic/v1/v1/messages", "/v1/messages"),
        ("POST", "/openai/chat/completions", "/v1/chat/completions"),
        ("POST", "/openai/responses", "/v1/responses"),
        ("POST", "/anthropic/v1/messages/count_tokens?beta=true", "/v1/messages/count_tokens?beta=true"),
        ("GET", "/openai/models", "/v1/models"),
        ("HEAD", "/anthropic/api/hello", "/api/hello"),
    ],
)
def test_base_urls_work_with_and_without_v1_and_other_paths_pass_through(product, provider, method, path, upstream):
    HTTP.request(method, product.url + path, content=(body := (ODD % '"ok"').encode() * (method == "POST")))
    assert (provider.last.method, provider.last.url, provider.last.raw) == (method, upstream, body)


@pytest.mark.parametrize(
    ("coding", "pack"), [("zstd", zstandard.compress), ("gzip", gzip.compress), ("br", brotli.compress)]
)
def test_a_compressed_body_goes_out_with_headers_that_match_it(either, provider, coding, pack):
    post(either, packed := pack((ODD % '"ok"').encode()), content_encoding=coding)
    assert (provider.last.raw, provider.last.headers["content-encoding"]) == (packed, coding)
    post(either, pack((ODD % json.dumps(SEARCH_HITS)).encode()), content_encoding=coding)
    assert "content-encoding" not in provider.last.headers
    assert int(provider.last.headers["content-length"]) == len(provider.last.raw) < len(SEARCH_HITS)


@pytest.mark.parametrize(
    ("coding", "pack"), [("identity", bytes), ("zstd", zstandard.compress), ("gzip", gzip.compress)]
)
def test_a_body_over_32_mib_is_refused_also_after_decompression(product, provider, coding, pack):
    response = post(product, pack(b" " * ((32 << 20) + 1)), content_encoding=coding)
    assert (response.status_code, response.json()["error"]["type"]) == (413, "request_too_large")
    assert response.json()["error"]["limit_bytes"] == 32 << 20
    assert not provider.requests


def test_a_websocket_upgrade_is_refused_at_once_so_that_codex_turns_to_http(either):
    upgrade = "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: " + "A" * 22
    with socket.create_connection(("127.0.0.1", either.port), timeout=60) as peer:
        peer.sendall(
            f"GET /openai/v1/responses HTTP/1.1\r\nHost: 127.0.0.1:{either.port}\r\n{upgrade}==\r\n\r\n".encode()
        )
        assert peer.recv(99).split()[1] == (b"426" if either.server == "uvicorn" else b"403")


def test_a_chatgpt_login_goes_to_its_own_backend_unless_a_gateway_is_named():
    login = {"chatgpt-account-id": "account"}
    default, gateway = "https://api.openai.com", "http://127.0.0.1:9/v1"
    url = ROUTES["openai"].url
    assert url(default, "/v1/responses", login) == "https://chatgpt.com/backend-api/codex/responses"
    assert url(default, "/v1/responses", {}) == "https://api.openai.com/v1/responses"
    assert url(gateway, "/v1/responses", login) == "http://127.0.0.1:9/v1/responses"


@pytest.mark.parametrize("base", ["/v1", "/api/paas/v4", "/v1beta/openai", "/anthropic", "/team/a/v1"])
def test_an_upstream_is_asked_where_the_official_sdk_would_ask(base):
    base_url = f"http://127.0.0.1:9{base}"
    theirs = openai.OpenAI(api_key="k", base_url=base_url).base_url.join("chat/completions")
    assert ROUTES["openai"].url(base_url, "/v1/chat/completions", {}) == str(theirs)
    assert ROUTES["anthropic"].url(base_url, "/v1/messages", {}) == base_url.removesuffix("/v1") + "/v1/messages"


@pytest.mark.parametrize(("dialect", "path"), [("anthropic", "/count_tokens"), ("responses", "/input_tokens")])
def test_a_count_is_of_the_threads_tools_and_edits_and_decides_nothing(product, provider, dialect, path):
    agent = Agent(provider, product.url, dialect)
    agent.turn()
    agent.answer(SEARCH_HITS)
    sent = agent.turn()
    call = agent.answer(new := search_hits("other"))
    route = "/anthropic/v1/messages" if dialect == "anthropic" else "/openai/v1/responses"
    packed = gzip.compress(json.dumps(agent.body()).encode())
    HTTP.post(product.url + route + path, content=packed, headers=agent.client.headers() | {"content-encoding": "gzip"})
    counted = provider.last
    assert counted.url.endswith(path)
    assert repeats(counted.body, sent.body)
    assert json.dumps(new) in counted.raw.decode()
    assert len(agent.turn().results[call]) < len(new)


@pytest.mark.parametrize(("dialect", "marked"), [("anthropic", "call"), ("responses", "call"), ("responses", "result")])
def test_a_result_for_running_code_is_not_edited_and_no_pointer_names_it(product, provider, dialect, marked):
    def step(call_id, caller):
        if dialect == "anthropic":
            made = {"type": "tool_use", "id": call_id, "name": "Bash", "input": {"command": "./list"}, "caller": caller}
            result = {"type": "tool_result", "tool_use_id": call_id, "content": SEARCH_HITS}
            return [{"role": "assistant", "content": [made]}, {"role": "user", "content": [result]}]
        made = {"type": "function_call", "call_id": call_id, "name": "Bash", "arguments": "{}"}
        result = {"type": "function_call_output", "call_id": call_id, "output": SEARCH_HITS}
        (made if marked == "call" else result)["caller"] = caller
        return [made, result]

    agent = Agent(provider, product.url, dialect, headers={"x-context-guru-pipeline": "dedup,searchfold"})
    agent.post()
    agent.client.messages += step("by_code", {"type": "program", "caller_id": "p1"})
    agent.post()
    assert agent.client.results(provider.last.body.get("input") or provider.last.body["messages"]) == {
        "by_code": SEARCH_HITS
    }
    agent.client.messages += step("by_model", {"type": "direct"})
    agent.post()
    shown = agent.client.results(provider.last.body.get("input") or provider.last.body["messages"])["by_model"]
    assert "value = 57" in shown
    assert len(shown) < len(SEARCH_HITS)


def test_a_result_whose_call_is_not_in_the_request_is_not_edited(product, provider):
    result = {"type": "function_call_output", "call_id": "c1", "output": SEARCH_HITS}
    body = json.dumps({"model": "gpt-5", "previous_response_id": "resp_1", "input": [result]}).encode()
    post(product, body, "/openai/v1/responses")
    assert provider.last.raw == body


def test_four_cache_marks_stay_where_they_are_with_their_lifetime(product, provider):
    def marks(body):
        blocks = [
            *body["tools"],
            *body["system"],
            *(b for m in body["messages"] for b in m["content"] if isinstance(b, dict)),
        ]
        named = ((block.get("name") or block.get("tool_use_id") or block.get("text"), block) for block in blocks)
        return [(name, block["cache_control"]) for name, block in named if "cache_control" in block]

    agent = Agent(
        provider, product.url, cache_ttl="1h", headers={"x-context-guru-pipeline": "searchfold,collapse,cacheinject"}
    )
    agent.client.tools[-1]["cache_control"] = {"type": "ephemeral", "ttl": "1h"}
    agent.turn()
    agent.answer(SEARCH_HITS)
    turn = agent.turn()
    assert SEARCH_HITS not in turn.results.values()
    assert marks(turn.body) == marks(json.loads(turn.sent))
    assert len(marks(turn.body)) == 4


@pytest.mark.parametrize("dialect", ["anthropic", "responses"])
def test_sub_agents_share_their_parents_session(product, provider, dialect):
    main = Agent(provider, product.url, dialect)
    for agent in (main, Agent(provider, product.url, dialect, session=main.session, subagent="worker-1")):
        agent.extra_headers = {"x-context-guru-session": main.session}
        agent.turn()
    assert [bool(row["thread"]) for row in product.rows(main.session, 2)] == [False, True]


def test_a_changing_attribution_block_and_a_late_reminder_do_not_start_a_session(product, provider):
    system, messages = "You are an agent of an unusual kind.", [{"role": "user", "content": "Begin."}]
    for turn in range(2):
        blocks = [{"type": "text", "text": text} for text in (f"x-anthropic-billing-header: cch={turn};", system)]
        body = {"model": "claude-haiku-4-5", "max_tokens": 9, "system": blocks, "messages": messages}
        post(product, json.dumps(body), user_agent="unnamed-agent/1")
        messages += [
            {"role": "assistant", "content": "ok"},
            {"role": "user", "content": "<system-reminder>Hm.</system-reminder>"},
        ]
    rows = product.wait_for("/api/requests", lambda page: page["total"] == 2, agent="unnamed-agent")["requests"]
    assert len({row["session_id"] for row in rows}) == 1


def test_a_prefix_outlives_a_kill_and_a_change_of_preset_and_leaves_no_text_on_disk(servers, provider):
    product = servers("uvicorn")
    agent, bodies = Agent(provider, product.url, model=BOUND_MODEL), []
    for turn in range(10):
        bodies.append(agent.turn(bash("grep -rn value src")).body)
        agent.answer(f"{SEARCH_HITS}\nsrc/other.py:{turn}:value")
        agent.extra_headers = {"x-context-guru-pipeline": "format"} if 3 < turn < 7 else {}
        if turn == 4:
            product.restart()
    assert all(map(repeats, bodies[1:], bodies))
    assert not any(b"value = 57" in file.read_bytes() for file in product.home.rglob("*") if file.is_file())
