"""Where each route leads. Nothing here is sent."""

import pytest

from proxy.errors import Refused
from proxy.routes.registry import ROUTES

BEDROCK, AZURE = "https://bedrock-runtime.eu-west-1.amazonaws.com", "https://shop.openai.azure.com"
DEPLOYED = "/openai/deployments/coder/chat/completions"


def url(name, base_url, rest, region="eu-west-1"):
    signed = {"authorization": f"AWS4-HMAC-SHA256 Credential=AKID/20260101/{region}/bedrock/aws4_request"}
    return ROUTES[name].url(base_url, ROUTES[name].path(rest), signed if region else {})


def at(location):
    return f"/projects/shop/locations/{location}/publishers/anthropic/models/m:rawPredict"


@pytest.mark.parametrize(
    ("name", "base_url", "rest", "expected"),
    [
        ("bedrock", "", "/model/a%2Fb/invoke", f"{BEDROCK}/model/a%2Fb/invoke"),
        ("bedrock", BEDROCK, "/inference-profiles", "https://bedrock.eu-west-1.amazonaws.com/inference-profiles"),
        ("bedrock", "https://gw.example/aws", "/inference-profiles", "https://gw.example/aws/inference-profiles"),
        ("mantle", "", "/v1/messages", "https://bedrock-mantle.eu-west-1.api.aws/anthropic/v1/messages"),
        ("vertex", "", at("us-east5"), f"https://us-east5-aiplatform.googleapis.com/v1{at('us-east5')}"),
        ("vertex", "", f"/v1{at('global')}", f"https://aiplatform.googleapis.com/v1{at('global')}"),
        ("vertex", "", f"/v1beta1{at('eu')}", f"https://aiplatform.eu.rep.googleapis.com/v1beta1{at('eu')}"),
        ("vertex", "https://gw.example/google", f"/v1{at('eu')}", f"https://gw.example/google{at('eu')}"),
        ("foundry", "https://shop.example/anthropic", "/v1/messages", "https://shop.example/anthropic/v1/messages"),
        *(("azure", AZURE + base, DEPLOYED, AZURE + DEPLOYED) for base in ("", "/openai", "/openai/v1")),
        *(
            ("azure", f"{AZURE}/openai/v1", f"{start}/responses", f"{AZURE}/openai/v1/responses")
            for start in ("", "/v1", "/openai/v1")
        ),
        ("azure", f"{AZURE}/openai", "/responses", f"{AZURE}/openai/responses"),
        ("azure", AZURE, "/responses", f"{AZURE}/openai/v1/responses"),
    ],
)
def test_a_request_goes_where_the_agent_would_have_sent_it(name, base_url, rest, expected):
    assert url(name, base_url, rest) == expected


def test_a_bedrock_key_goes_to_the_region_of_the_environment(monkeypatch):
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    assert url("bedrock", "", "/model/m/invoke", region="") == f"{BEDROCK}/model/m/invoke"


@pytest.mark.parametrize(
    ("name", "base_url", "rest", "region", "cause"),
    [
        *((name, "", "/v1/messages", "", f"--{name}-upstream") for name in ("bedrock", "mantle", "foundry", "azure")),
        ("bedrock", BEDROCK, "/model/m/invoke", "us-west-2", "signed for the region us-west-2.*eu-west-1"),
        ("bedrock", "", "/model/m/invoke", "s3", "AWS_REGION"),
        ("vertex", "", at("us-east-5"), "", "CLOUD_ML_REGION"),
        ("vertex", "", at("other.example%23"), "", "CLOUD_ML_REGION"),
    ],
)
def test_a_missing_upstream_or_a_wrong_region_is_named(name, base_url, rest, region, cause):
    with pytest.raises(Refused, match=cause):
        url(name, base_url, rest, region)
