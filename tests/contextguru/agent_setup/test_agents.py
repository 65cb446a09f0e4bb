import json
import os
import tomllib

import pytest

from contextguru.agent_setup.agents import agent_for
from contextguru.agent_setup.agents.base import Route
from proxy.errors import BadOption

ROUTE = Route("http://127.0.0.1:8787", {"x-context-guru-run": "abc"})
HOSTED = Route("https://guru.example", {"x-context-guru-token": "cg_live_secret"})


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def overrides(codex):
    return tomllib.loads("\n".join(codex.values_of("-c")))


@pytest.mark.parametrize(
    ("exported", "tool_search", "is_explained"),
    [
        ({}, "true", False),
        ({"ENABLE_TOOL_SEARCH": "false"}, "false", False),
        ({"ANTHROPIC_BASE_URL": "http://gw"}, None, True),
    ],
)
def test_claude_code_keeps_tool_search_unless_the_user_or_their_gateway_decides(
    home, exported, tool_search, is_explained
):
    os.environ |= exported
    claude = agent_for("/usr/bin/claude", ["-p"])
    claude.point_at(ROUTE)
    assert (claude.environ.get("ENABLE_TOOL_SEARCH"), claude.arguments) == (tool_search, ["-p"])
    notes = " ".join(claude.notes())
    assert "Remote Control" in notes
    assert "1M window" in notes
    assert ("ENABLE_TOOL_SEARCH=true" in notes) == is_explained


def test_the_users_own_settings_flag_is_merged_and_no_token_is_an_argument(home):
    claude = agent_for("claude", ["--settings", '{"model": "opus", "env": {"ANTHROPIC_BASE_URL": "http://gw"}}'])
    assert claude.gateways() == {"anthropic": "http://gw"}
    claude.point_at(HOSTED)
    merged = json.loads((path := home / claude.arguments[-1]).read_text())
    assert (merged["model"], merged["env"]["ANTHROPIC_BASE_URL"]) == ("opus", "https://guru.example/anthropic")
    assert "cg_live_secret" not in str(claude.arguments)
    claude.close()
    assert not path.exists()


def test_codex_keeps_its_own_provider_and_that_providers_address_is_the_gateway(home):
    write(
        home / ".codex/config.toml",
        '[profiles.w]\nmodel_provider="corp"\n[model_providers.corp]\nbase_url="http://gw/v1"',
    )
    codex = agent_for("codex", ["exec", "-p", "w", "--", "task"])
    assert codex.gateways() == {"openai": "http://gw/v1"}
    codex.point_at(HOSTED)
    corp = {"base_url": HOSTED.openai, "env_http_headers": {"x-context-guru-token": "CONTEXT_GURU_TOKEN"}}
    assert overrides(codex) == {"model_providers": {"corp": corp}}
    assert (codex.arguments[-2:], codex.environ["CONTEXT_GURU_TOKEN"]) == (["--", "task"], "cg_live_secret")


def test_a_codex_provider_whose_address_is_unknown_is_not_taken_for_openai(home):
    write(home / ".codex/config.toml", 'model_provider="Corp"\n[model_providers.corp]\nbase_url="http://gw/v1"')
    with pytest.raises(BadOption, match="model_provider is 'Corp'"):
        agent_for("codex", [])


def test_codex_with_a_login_stays_on_the_built_in_provider(home):
    codex = agent_for("codex", [])
    codex.point_at(ROUTE)
    assert overrides(codex) == {"openai_base_url": ROUTE.openai}


def test_opencode_is_read_with_its_comments_and_routed_by_a_variable(home):
    os.environ["GATEWAY"] = "http://gw"
    config = '{"model": "corp/m", // mine\n"provider": {"corp": {"options": {"baseURL": "{env:GATEWAY}/v1",},},},}'
    write(home / "project/opencode.jsonc", config)
    opencode = agent_for("opencode", ["run"])
    assert opencode.gateways() == {"anthropic": "", "openai": "http://gw/v1"}
    opencode.point_at(ROUTE)
    providers = json.loads(opencode.environ["OPENCODE_CONFIG_CONTENT"])["provider"]
    assert {name: each["options"]["baseURL"] for name, each in providers.items()} == {
        "anthropic": "http://127.0.0.1:8787/anthropic/v1",
        "corp": ROUTE.openai,
    }
