import pytest

from proxy.relay.models import Incoming
from proxy.routes.registry import ROUTES
from tests.support.clouds import KEY
from tests.support.model_calls import models

SIGNED = {"authorization": "AWS4-HMAC-SHA256 Credential=AKIDAGENT//us-east-1/"}
BEARER = {"authorization": f"Bearer {KEY}"}
VERTEX = "/v1/projects/shop/locations/eu/publishers/anthropic/models"


@pytest.mark.parametrize(
    ("name", "path", "headers", "model", "priced_as"),
    [
        ("bedrock", "/model/m/invoke-with-response-stream", SIGNED, "us.anthropic.claude-haiku-4-5-20251001-v1:0", ""),
        ("vertex", f"{VERTEX}/m:streamRawPredict", BEARER, "claude-haiku-4-5@20251001", "vertex/eu/"),
        ("azure", "/openai/deployments/m/chat/completions?api-version=1", BEARER, "gpt-5", "azure/"),
    ],
)
def test_a_component_may_ask_another_model_of_the_same_cloud(provider, cloud, name, path, headers, model, priced_as):
    provider.queue("Shorter.")
    incoming = Incoming(ROUTES[name], ROUTES[name].dialect.name, provider.url + path, headers, "m")
    asked = models().pick("incoming", model, incoming=incoming, may_use_cheap_model=False)
    answer = asked.ask(component="summarize", system="Be brief.", prompt="A long log.", max_tokens=50, timeout=30)
    assert (answer.text, answer.call.model) == ("Shorter.", priced_as + model)
    assert model in provider.last.path and answer.call.cost_usd > 0
