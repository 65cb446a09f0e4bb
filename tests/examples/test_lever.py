import pytest
from aiohttp import web

from tests.support.agent import Agent


async def granted(http, answer):
    usage = {"input_tokens": 10_000, "output_tokens": 100}
    reply = {"id": "resp_1", "status": "completed", "output": [], "usage": usage, "service_tier": "flex"}
    return web.json_response(reply)


def test_the_guides_lever_is_one_file(product_with, provider, tmp_path):
    (config := tmp_path / "config.yaml").write_text("pipeline: [flex]\ncomponents: {flex: {wait_seconds: 60}}")
    product = product_with("flex.py", "levers", "--dashboard", "--config", config)
    main = Agent(provider, product.url, "responses", stream=False)
    assert "service_tier" not in main.turn().body

    provider.override(granted)
    own = {"x-timeout": "5"}
    Agent(provider, product.url, "responses", session=main.session, subagent="worker", stream=False, headers=own).post()

    assert (provider.last.body["service_tier"], provider.last.headers["x-timeout"]) == ("flex", "60")
    (row,) = [
        row for row in product.wait_for("/api/requests", lambda page: page["total"] == 2)["requests"] if row["thread"]
    ]
    (step,) = [each for each in product.get("/api/components")["components"] if each["component"] == "flex"]
    assert step["saved_usd"] == pytest.approx(row["cost_usd"])
    assert row["baseline_cost_usd"] == pytest.approx(2 * row["cost_usd"])
