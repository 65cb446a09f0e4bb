"""The official SDKs, through the proxy, to stand-ins for each cloud."""

import json
import uuid

import anthropic
import openai
import pytest

from bench.simulator.ratecard import card
from bench.simulator.replies import Thinking
from proxy.markers import EXPAND_TOOL, MARKER
from tests.support.agent import bash, long_log, prose
from tests.support.clouds import AWS_SECRET, AWS_TOKEN, KEY, PROFILE
from tests.support.product import wait_until
from tests.support.provider import BOUND_MODEL, PLAIN_MODEL, refuse
from tests.support.samples import expand

LOG = long_log(400)
SIGNED = {"aws_access_key": "AKIDAGENT", "aws_secret_key": "the-agents-own", "aws_region": "eu-west-1"}
CLIENTS = {
    "bedrock": lambda url, **more: anthropic.AnthropicBedrock(base_url=f"{url}/bedrock", **SIGNED, **more),
    "bedrock-key": lambda url, **more: anthropic.AnthropicBedrock(
        base_url=f"{url}/bedrock", api_key=KEY, aws_region="us-east-1", **more
    ),
    "mantle": lambda url, **more: anthropic.AnthropicBedrockMantle(base_url=f"{url}/mantle", **SIGNED, **more),
    "vertex": lambda url, **more: anthropic.AnthropicVertex(
        base_url=f"{url}/vertex/v1", region="us-east5", project_id="shop", access_token=KEY, **more
    ),
    "foundry": lambda url, **more: anthropic.AnthropicFoundry(base_url=f"{url}/foundry", api_key=KEY, **more),
}
US_OPUS = f"us.anthropic.{BOUND_MODEL}"


class Chat:
    def __init__(self, product, provider, kind, model):
        self.session, self.provider = uuid.uuid4().hex, provider
        headers = {"x-claude-code-session-id": self.session, "x-context-guru-ping": "1"}
        self.client = CLIENTS[kind](product.url, max_retries=0, default_headers=headers, timeout=60)
        self.messages = [{"role": "user", "content": f"Fix the build of {self.session}."}]
        self.request = {
            "model": model,
            "messages": self.messages,
            "system": [{"type": "text", "text": prose(1500), "cache_control": {"type": "ephemeral"}}],
            "tools": [{"name": "Bash", "description": "Runs it.", "input_schema": {"type": "object"}}],
        }

    def turn(self, *replies, stream=True):
        self.provider.queue(*([Thinking(), reply] for reply in replies))
        if stream:
            with self.client.messages.stream(max_tokens=1000, **self.request) as events:
                reply = events.get_final_message()
        else:
            reply = self.client.messages.create(max_tokens=1000, **self.request)
        self.messages.append({"role": "assistant", "content": [block.to_dict() for block in reply.content]})
        return reply

    def answer(self, output):
        result = {"type": "tool_result", "tool_use_id": self.messages[-1]["content"][-1]["id"], "content": output}
        self.messages.append({"role": "user", "content": [result]})

    def until_cut(self, cloud):
        """Returns the call that asks for what was cut."""
        self.turn(bash("./build"))
        self.answer(LOG)
        self.turn(bash())
        self.answer("ok")
        return expand(json.dumps(cloud.bodies[-1]["messages"]))


@pytest.mark.parametrize(
    ("kind", "model", "stream", "recorded", "premium"),
    [
        ("bedrock", US_OPUS, True, US_OPUS, 1.1),
        ("bedrock", PROFILE.replace("application-", "").replace("k3x9q2", US_OPUS), False, US_OPUS, 1.1),
        ("bedrock-key", f"global.anthropic.{BOUND_MODEL}", True, f"global.anthropic.{BOUND_MODEL}", 1),
        ("mantle", f"anthropic.{BOUND_MODEL}", True, f"anthropic.{BOUND_MODEL}", 1.1),
        ("vertex", BOUND_MODEL, True, f"vertex/us-east5/{BOUND_MODEL}", 1.1),
        ("foundry", "team-large", True, f"foundry/{BOUND_MODEL}", 1),
    ],
)
def test_a_bound_thread_is_edited_recovered_priced_counted_and_pinged(
    product, provider, cloud, kind, model, stream, recorded, premium
):
    chat = Chat(product, provider, kind, model)
    reply = chat.turn(chat.until_cut(cloud), "Found it.", stream=stream)
    assert reply.content[-1].text == "Found it." and EXPAND_TOOL not in reply.to_json()
    assert cloud.bodies[-1]["messages"][-1]["content"][0]["content"] == LOG
    chat.messages.append({"role": "user", "content": "Thanks."})
    chat.turn("Welcome.")
    assert not provider.rejections

    rows = product.rows(chat.session, 4)
    assert {(row["provider"], row["model"], row["bound"]) for row in rows} == {(kind.split("-")[0], recorded, True)}
    assert sum(row["cost_usd"] for row in rows) == pytest.approx(provider.bill * premium)

    wait_until(lambda: product.http.post("/api/me/cache/ping", json={"session": chat.session}).is_success, timeout=10)
    assert cloud.bodies[-1]["max_tokens"] == 1 and provider.charges[-1].usage.cache_read > 0

    chat.client.messages.count_tokens(**chat.request)
    assert MARKER.search(json.dumps(cloud.bodies[-1]["messages"]))
    signer = ("AKIDPROXY", "eu-west-1", kind.replace("mantle", "bedrock-mantle"))
    assert set(cloud.signers) == {signer if kind in ("bedrock", "mantle") else None}
    assert not any(secret in product.log for secret in (KEY, AWS_SECRET, AWS_TOKEN))


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_the_azure_client_finishes_a_hidden_round(product, provider, cloud, api):
    session = uuid.uuid4().hex
    client = openai.AzureOpenAI(
        azure_endpoint=f"{product.url}/azure",
        api_key=KEY,
        api_version="2025-04-01-preview",
        default_headers={"session-id": session},
    )
    history, tool = [{"role": "user", "content": session}], {"name": "Bash", "parameters": {"type": "object"}}

    def turn(*replies, output=None):
        provider.queue(*replies)
        if api == "chat":
            tools = [{"type": "function", "function": tool}]
            with client.chat.completions.stream(model="team-coder", messages=history, tools=tools) as events:
                said = events.get_final_completion().choices[0].message
            history.append(said.to_dict(exclude_none=True))
            history.extend(
                {"role": "tool", "tool_call_id": call.id, "content": output} for call in said.tool_calls or ()
            )
            return said.content
        with client.responses.stream(model="team-coder", input=history, tools=[{"type": "function", **tool}]) as events:
            said = events.get_final_response()
        history.extend(item.to_dict(exclude_none=True) for item in said.output)
        calls = (item.call_id for item in said.output if item.type == "function_call")
        history.extend({"type": "function_call_output", "call_id": call, "output": output} for call in calls)
        return said.output_text

    turn(bash("./build"), output=LOG)
    turn(bash(), output="ok")
    assert turn(expand(json.dumps(cloud.bodies[-1].get("input") or cloud.bodies[-1]["messages"])), "Found.") == "Found."
    assert json.dumps(LOG) in json.dumps(cloud.bodies[-1]) and EXPAND_TOOL not in json.dumps(history)
    rows = product.rows(session, 3)
    assert {(row["provider"], row["model"]) for row in rows} == {("azure", "azure/gpt-5")}
    assert sum(row["cost_usd"] for row in rows) == pytest.approx(provider.bill)


def test_an_opaque_profile_is_bound_until_a_reply_names_its_model(product, provider):
    first, second = (Chat(product, provider, "bedrock", PROFILE) for _ in range(2))
    first.turn("Hello.")
    second.turn("Hello.")
    rows = [product.rows(chat.session)[0] for chat in (first, second)]
    assert [(row["model"], row["bound"]) for row in rows] == [
        (f"anthropic.{PLAIN_MODEL}", each) for each in (True, False)
    ]
    assert rows[0]["cost_usd"] == pytest.approx(card(PLAIN_MODEL).cost(provider.charges[0].usage) * 1.1)
    assert provider.last.path.endswith("application-inference-profile%2Fk3x9q2/invoke-with-response-stream")


def test_one_token_probes_are_billed_and_are_no_sessions(product, provider):
    client = Chat(product, provider, "bedrock", US_OPUS).client
    before = product.get("/api/stats")
    for model in (US_OPUS, f"us.anthropic.{PLAIN_MODEL}-20250929-v1:0"):
        client.messages.create(model=model, max_tokens=1, messages=[{"role": "user", "content": "."}])
    after = product.wait_for("/api/stats", lambda stats: stats["requests"] >= before["requests"] + 2)
    assert after["sessions"] == before["sessions"] and after["cost_usd"] > before["cost_usd"]
    assert all(session["session_id"] for session in product.get("/api/sessions")["sessions"])


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda stream: stream[:-9] + b"?" + stream[-8:], "ChecksumMismatch"),
        (lambda stream: stream[:-9], "TruncatedFrame"),
    ],
)
def test_a_broken_frame_ends_the_stream_with_its_cause(product, provider, cloud, damage, cause):
    cloud.damage = damage
    with pytest.raises(anthropic.APIError, match=f"{cause}.*internalServerException"):
        Chat(product, provider, "bedrock", US_OPUS).turn("Hello.")


@pytest.mark.parametrize(
    ("kind", "model", "body", "shown"),
    [
        ("bedrock", US_OPUS, b'{"message":"Slow down."}', "Slow down.*throttlingException"),
        ("vertex", BOUND_MODEL, b'[{"error":{"code":429,"message":"Slow down."}}]', "Slow down"),
    ],
)
def test_a_refused_hidden_round_shows_the_clouds_own_error(product, provider, cloud, kind, model, body, shown):
    chat = Chat(product, provider, kind, model)
    recovery = chat.until_cut(cloud)
    provider.override(cloud, refuse(429, {"x-amzn-errortype": "ThrottlingException:http://internal.example/"}, body))
    with pytest.raises(anthropic.APIError, match=shown):
        chat.turn(recovery)
