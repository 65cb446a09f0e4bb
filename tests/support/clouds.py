"""Stand-ins for the clouds, in front of the simulated provider. They share no code with the proxy's routes.

provider.handler = cloud = Cloud(provider)
cloud.damage = lambda stream: stream[:-1]     # what happens to each AWS event stream
"""

import base64
import binascii
import hashlib
import hmac
import json
import re
from urllib.parse import quote, unquote

from aiohttp import web

from bench.simulator.exchange import Request, encode
from tests.support.provider import BOUND_MODEL, PLAIN_MODEL

KEY, AWS_SECRET, AWS_TOKEN = "the-cloud-key", "the-aws-secret", "the-aws-session-token"
AWS_LOGIN = {"AWS_ACCESS_KEY_ID": "AKIDPROXY", "AWS_SECRET_ACCESS_KEY": AWS_SECRET, "AWS_SESSION_TOKEN": AWS_TOKEN}
PROFILE = "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/k3x9q2"
OPAQUE = {PROFILE: PLAIN_MODEL, "team-large": BOUND_MODEL, "team-coder": "gpt-5"}
EVENT_STREAM = "application/vnd.amazon.eventstream"
_BEDROCK = re.compile(r"/model/([^/]+)/(invoke|invoke-with-response-stream|count-tokens)")
_VERTEX = re.compile(r"/v1/projects/shop/locations/[\w-]+/publishers/anthropic/models/([^/]+):(\w+)")
_AZURE = re.compile(r"/openai(?:/v1|/deployments/([^/]+))?(/chat/completions|/responses)")


def message(payload, **headers):
    """One frame of an AWS event stream."""
    block = b""
    for name, value in headers.items():
        name = ":" + name.replace("_", "-")
        block += bytes([len(name)]) + name.encode() + b"\7" + len(value).to_bytes(2) + value.encode()
    data = (len(block) + len(payload) + 16).to_bytes(4) + len(block).to_bytes(4)
    data += binascii.crc32(data).to_bytes(4) + block + payload
    return data + binascii.crc32(data).to_bytes(4)


def chunk(data):
    payload = encode({"bytes": base64.b64encode(data).decode(), "p": "abcdef"})
    return message(payload, event_type="chunk", content_type="application/json", message_type="event")


def signer_of(http, raw, secret=AWS_SECRET):
    """The key id, region and service of a valid signature, or None."""
    fields = dict(re.findall(r"(\w+)=([^, ]+)", http.headers.get("authorization", "")))
    if "Signature" not in fields:
        return None
    key_id, *scope = fields["Credential"].split("/")
    path, _, query = http.raw_path.partition("?")
    covered = [f"{name}:{http.headers[name]}" for name in fields["SignedHeaders"].split(";")]
    lines = [http.method, quote(path), "&".join(sorted(query.split("&"))), *covered, "", fields["SignedHeaders"]]
    digest = hashlib.sha256("\n".join([*lines, hashlib.sha256(raw).hexdigest()]).encode()).hexdigest()
    key = b"AWS4" + secret.encode()
    for text in (*scope, "\n".join(["AWS4-HMAC-SHA256", http.headers["x-amz-date"], "/".join(scope), digest])):
        key = hmac.digest(key, text.encode(), "sha256")
    return (key_id, *scope[1:3]) if key.hex() == fields["Signature"] else None


class Cloud:
    def __init__(self, provider):
        self.provider, self.signers, self.bodies = provider, [], []
        self.damage = lambda stream: stream

    async def __call__(self, http, _):
        raw, path = await http.read(), http.raw_path.partition("?")[0]
        self.signers.append(signer := signer_of(http, raw))
        keys = [
            http.headers.get(name, "").removeprefix("Bearer ") for name in ("authorization", "x-api-key", "api-key")
        ]
        if not signer and KEY not in keys:
            return web.json_response({"message": "Not signed, and no key."}, status=403)
        if found := _BEDROCK.fullmatch(path):
            return self._bedrock(unquote(found[1]), found[2], json.loads(raw))
        if found := _VERTEX.fullmatch(path):
            body = json.loads(raw)
            if found[1] == "count-tokens":
                return _plain(self._ask("/v1/messages/count_tokens", body, body["model"]))
            assert "model" not in body and body.pop("anthropic_version")
            assert bool(body.get("stream")) == (found[2] == "streamRawPredict")
            return _plain(self._ask("/v1/messages", body, found[1]))
        if found := _AZURE.fullmatch(path):
            assert "/v1/" in path or "api-version" in http.query
            return _plain(self._ask(f"/v1{found[2]}", body := json.loads(raw), found[1] or body["model"]))
        if path.startswith("/anthropic/v1/messages"):
            return _plain(self._ask(path.removeprefix("/anthropic"), body := json.loads(raw), body["model"]))
        return web.json_response({"path": http.raw_path})

    def _bedrock(self, model, action, body):
        if action == "count-tokens":
            body = json.loads(base64.b64decode(body["input"]["invokeModel"]["body"]))
            counted = json.loads(self._ask("/v1/messages/count_tokens", body, model).content)
            return web.json_response({"inputTokens": counted["input_tokens"]})
        if "anthropic." not in model and model not in OPAQUE:
            return web.json_response({"echo": body})
        assert not {"model", "stream"} & set(body) and body.pop("anthropic_version")
        given = self._ask("/v1/messages", body | {"stream": action != "invoke"}, model)
        if not given.streamed:
            return _plain(given)
        frames = (chunk(line[6:]) for line in given.content.splitlines() if line.startswith(b"data: "))
        return web.Response(body=self.damage(b"".join(frames)), content_type=EVENT_STREAM)

    def _ask(self, path, body, model):
        model = OPAQUE.get(model) or re.sub(r".*anthropic\.|([-@]\d{8})?(-v1:0)?$", "", model)
        self.bodies.append(body)
        return self.provider.provider.answer(Request(path, encode(body | {"model": model})))


def _plain(given):
    return web.Response(status=given.status, body=given.content, headers=given.headers)
