"""Who may have a request signed, and what they are told when it cannot be."""

import json
import sys
import uuid

from tests.support.agent import prose
from tests.support.clouds import AWS_LOGIN, AWS_SECRET, KEY
from tests.support.product import Product, wait_until

INVOKE = "/bedrock/model/us.anthropic.claude-sonnet-4-5-20250929-v1%3A0/invoke"
SIGNED = {
    "authorization": "AWS4-HMAC-SHA256 Credential=AKIDAGENT/20260101/us-east-1/bedrock/aws4_request, Signature=00",
    "x-amz-date": "20260101T000000Z",
    "x-amz-security-token": "the-agents-token",
}
BODY = {
    "anthropic_version": "bedrock-2023-05-31",
    "max_tokens": 50,
    "system": [{"type": "text", "text": prose(1500), "cache_control": {"type": "ephemeral"}}],
    "messages": [{"role": "user", "content": "Hello"}],
}


def invoke(product, **headers):
    return product.http.post(INVOKE, json=BODY, headers=SIGNED | headers)


def test_other_paths_and_other_vendors_models_pass_through_signed(product, provider, cloud):
    listing = "/inference-profiles?maxResults=5&nextToken=a%2Fb"
    assert product.http.get(f"/bedrock{listing}", headers=SIGNED).json() == {"path": listing}
    body = {"messages": [{"role": "user", "content": [{"text": "x" * (1 << 20)}]}]}
    assert product.http.post("/bedrock/model/amazon.nova-pro-v1:0/converse", json=body, headers=SIGNED).is_success
    assert (
        product.http.post("/bedrock/model/amazon.nova-pro-v1:0/invoke", json=body, headers=SIGNED).json()["echo"]
        == body
    )
    assert cloud.signers == [("AKIDPROXY", "us-east-1", "bedrock")] * 3
    assert provider.last.headers["x-amz-security-token"] == AWS_LOGIN["AWS_SESSION_TOKEN"]


def test_a_request_that_a_front_proxy_passed_on_is_not_signed(product, provider):
    answer = invoke(product, **{"x-forwarded-for": "192.0.2.7"})
    assert (answer.status_code, answer.json()["__type"]) == (403, "AccessDeniedException")
    twice = [("authorization", SIGNED["authorization"]), ("authorization", "Bearer x"), ("x-real-ip", "192.0.2.7")]
    assert product.http.post(INVOKE, json=BODY, headers=twice).status_code == 403
    assert not provider.requests


def test_a_proxy_that_serves_others_passes_keys_on_and_signs_nothing(provider, cloud):
    with Product("--allowed-hosts", "proxy.example", upstream=provider.url, env=AWS_LOGIN) as product:
        assert "AWS_BEARER_TOKEN_BEDROCK" in invoke(product).json()["message"]
        assert invoke(product, authorization=f"Bearer {KEY}").is_success
        assert cloud.signers == [None]


def test_credentials_may_be_missing_then_renewed_then_expired(provider, cloud):
    with Product("--dashboard", upstream=provider.url, env={"CG_LOG_LEVEL": "debug"}) as product:
        answer = invoke(product)
        assert answer.status_code == 403 and "No AWS credentials" in answer.json()["message"]

        (folder := product.home / ".aws").mkdir()
        session = uuid.uuid4().hex
        for key_id in ("AKIDFIRST", "AKIDRENEWED"):
            (folder / "credentials").write_text(
                f"[default]\naws_access_key_id={key_id}\naws_secret_access_key={AWS_SECRET}"
            )
            assert invoke(product, **{"x-session-id": session, "x-context-guru-ping": "1"}).is_success
            assert cloud.signers[-1][0] == key_id

        stale = {"Version": 1, "AccessKeyId": "A", "SecretAccessKey": AWS_SECRET, "Expiration": "2020-01-01T00:00:00Z"}
        (folder / "login.py").write_text(f"print({json.dumps(stale)!r})")
        (folder / "credentials").write_text(f"[default]\ncredential_process={sys.executable} {folder / 'login.py'}")
        assert "have expired" in invoke(product).json()["message"]

        def ping():
            return product.http.post("/api/me/cache/ping", json={"session": session})

        wait_until(lambda: "status 403" in ping().text, timeout=10)
        assert ping().status_code == 409 and len(provider.requests) == 2

        (folder / "login.py").write_text(f"raise SystemExit({AWS_SECRET!r})")
        answer = invoke(product)
        assert "credential_process" in answer.text and AWS_SECRET not in answer.text + product.log
