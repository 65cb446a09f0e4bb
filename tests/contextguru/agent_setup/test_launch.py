import os

import openai
import pytest

from contextguru.agent_setup.claude_settings import local_files
from contextguru.agent_setup.installation import Installation, codex_hooks_file
from contextguru.agent_setup.launch import proxy_variables
from contextguru.options import ServerOptions, from_environment
from proxy.errors import BadOption
from proxy.routes.registry import ROUTES

GATEWAY = "http://127.0.0.1:9/gateway"


@pytest.fixture(autouse=True)
def no_upstream_named(home):
    """These tests only work the options out, and start nothing."""
    del os.environ["ANTHROPIC_UPSTREAM"], os.environ["OPENAI_UPSTREAM"]


def test_the_agents_gateway_is_the_upstream_unless_one_is_named(home):
    gateways = {"anthropic": GATEWAY, "openai": GATEWAY}
    variables = proxy_variables({"OPENAI_UPSTREAM": "http://127.0.0.1:9"}, gateways)
    assert (variables["ANTHROPIC_UPSTREAM"], variables["OPENAI_UPSTREAM"]) == (GATEWAY, "http://127.0.0.1:9")


@pytest.mark.parametrize("path", ["", "/", "/v1", "/api/v4/"])
def test_a_request_goes_where_the_agents_own_openai_base_url_leads(home, path):
    gateway = f"http://127.0.0.1:9{path}"
    upstream = proxy_variables({}, {"openai": gateway})["OPENAI_UPSTREAM"]
    parsed = from_environment(ServerOptions, {"OPENAI_UPSTREAM": upstream}).openai_upstream
    theirs = openai.OpenAI(api_key="k", base_url=gateway).base_url.join("chat/completions")
    assert ROUTES["openai"].url(parsed, "/v1/chat/completions", {}) == str(theirs)


def test_an_installed_proxy_is_not_taken_for_the_gateway(home):
    Installation(settings=local_files()[0], url="http://127.0.0.1:8787", upstream=GATEWAY).write()
    assert proxy_variables({}, {"anthropic": "http://localhost:8787/anthropic"})["ANTHROPIC_UPSTREAM"] == GATEWAY


def test_nor_is_the_one_that_codex_is_installed_with(home):
    default = ROUTES["openai"].upstream
    Installation(settings=codex_hooks_file(), url="http://127.0.0.1:8787", gateways={"openai": default}).write()
    assert proxy_variables({}, {"openai": "http://127.0.0.1:8787/openai/v1"})["OPENAI_UPSTREAM"] == default


def test_a_gateway_with_a_password_is_refused_without_repeating_it(home):
    with pytest.raises(BadOption, match="agent's own base URL") as refusal:
        proxy_variables({}, {"anthropic": "http://me:hunter2@127.0.0.1:9"})
    assert "hunter2" not in str(refusal.value)


def test_paths_are_made_absolute_and_the_developers_own_database_is_not_ours(home):
    os.environ |= {"DATABASE_URL": "postgres://127.0.0.1:9/shop", "MODEL_PRICES": "prices.yaml"}
    variables = proxy_variables({}, {})
    assert variables["MODEL_PRICES"] == str(home / "project" / "prices.yaml")
    assert "DATABASE_URL" not in variables
