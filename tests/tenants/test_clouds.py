"""A hosted service in front of Bedrock."""

import pytest

from proxy.errors import BadOption
from tenants.options import HostedOptions
from tenants.upstreams import Upstreams
from tests.support.clouds import AWS_LOGIN, KEY, Cloud
from tests.support.hosted import QUESTION, Hosted

INVOKE = "/bedrock/model/us.anthropic.claude-sonnet-4-5-20250929-v1:0/invoke"
BODY = {"anthropic_version": "bedrock-2023-05-31", "max_tokens": 50, "messages": QUESTION["messages"]}
SIGNED = {"authorization": "AWS4-HMAC-SHA256 Credential=AKIDAGENT/20260101/us-east-1/bedrock/aws4_request"}
BEDROCK = "dialect: bedrock, base_url: 'https://bedrock-runtime.us-east-1.amazonaws.com'"


def test_an_account_chooses_between_its_own_key_and_the_services_identity(provider):
    provider.handler = cloud = Cloud(provider)
    upstreams = f"""upstreams:
    - {{name: own key, dialect: bedrock, base_url: '{provider.url}'}}
    - {{name: company, dialect: bedrock, base_url: '{provider.url}', cloud_identity: true, region: eu-west-1}}
    """
    with Hosted("--register-domains", "example.com", upstreams=upstreams, env=AWS_LOGIN) as service:
        ada = service.register()
        token = {"x-context-guru-token": ada.token}

        def invoke(headers):
            return service.http.post(INVOKE, json=BODY, headers=token | headers)

        assert "AWS_BEARER_TOKEN_BEDROCK" in invoke(SIGNED).json()["message"]
        assert invoke(SIGNED | {"x-api-key": ada.token}).status_code == 403
        assert invoke({"authorization": f"Bearer {KEY}"}).is_success

        page = ada.http.get("/dashboard/settings/").raise_for_status().text
        assert "Bedrock upstream" in page and "Vertex upstream" not in page
        ada.http.put("/api/me", json={"up_bedrock": "company"}).raise_for_status()
        setup = ada.http.get("/dashboard/setup/").raise_for_status().text
        assert "ANTHROPIC_BEDROCK_BASE_URL" in setup and "CLAUDE_CODE_SKIP_BEDROCK_AUTH" in setup
        assert "VERTEX" not in setup
        assert invoke({}).is_success and invoke(SIGNED).is_success
        assert service.http.delete("/bedrock/inference-profiles/k3x9q2", headers=token).status_code == 403
        assert cloud.signers == [None, *[("AKIDPROXY", "eu-west-1", "bedrock")] * 2]


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        (BEDROCK, "anyone could register"),
        (f"{BEDROCK}, key_env: KEY", "not both"),
        (f"{BEDROCK}, region: eu-west-1", "another region"),
        ("dialect: mantle, base_url: 'https://gateway.example'", "add a `region`"),
        ("dialect: vertex, base_url: 'https://gateway.example'", "takes a key or a token"),
    ],
)
def test_a_cloud_identity_that_cannot_be_used_stops_the_start(tmp_path, entry, cause):
    (file := tmp_path / "upstreams.yaml").write_text(f"upstreams: [{{name: company, cloud_identity: true, {entry}}}]")
    with pytest.raises(BadOption, match=cause):
        Upstreams(HostedOptions(upstreams=file, cg_register="open"), {})
