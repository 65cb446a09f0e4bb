import json
import os
import tomllib

import pytest

from contextguru.agent_setup.agents import agent_for, codex_config
from contextguru.agent_setup.agents.base import Route
from contextguru.options import ServerOptions, from_environment
from proxy.routes.registry import ROUTES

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


@pytest.fixture(autouse=True)
def system_folder(home, monkeypatch):
    monkeypatch.setattr(codex_config, "SYSTEM_FOLDER", home / "etc")


@pytest.mark.parametrize(
    ("files", "arguments", "gateway"),
    [
        ({}, [], ""),
        ({"etc/config.toml": 'openai_base_url="http://system/v4"'}, [], "http://system/v4"),
        ({"etc/config.toml": 'openai_base_url="a"', ".codex/config.toml": 'openai_base_url="b"'}, [], "b"),
        ({".codex/config.toml": 'openai_base_url="b"', ".codex/w.config.toml": 'openai_base_url="c"'}, ["-pw"], "c"),
        ({".codex/w.config.toml": 'openai_base_url="c"'}, ["--profile=w", "-copenai_base_url=d"], "d"),
        ({"etc/config.toml": 'model_providers.x.base_url="e"', ".codex/config.toml": 'model_provider="x"'}, [], "e"),
        ({".codex/config.toml": 'openai_base_url="b"\nmodel_provider="x"\nmodel_providers.x.name="x"'}, [], ""),
        ({"project/.codex/config.toml": 'openai_base_url="f"'}, [], ""),
    ],
)
def test_the_gateway_is_where_codex_itself_would_go(home, files, arguments, gateway):
    os.environ["OPENAI_BASE_URL"] = "http://meant-for-another-program/v1"
    for name, text in files.items():
        write(home / name, text)
    assert agent_for("codex", arguments).gateways() == {"openai": gateway}


@pytest.mark.parametrize(
    ("name", "text", "arguments"),
    [
        (".codex/config.toml", 'model_provider="Corp"\nmodel_providers.corp.base_url="http://gw/v1"', []),
        (".codex/config.toml", 'model_provider="ollama"', []),
        (".codex/config.toml", "", ["--oss"]),
        ("etc/managed_config.toml", 'openai_base_url="http://gw/v1"', []),
    ],
)
def test_a_codex_whose_address_we_cannot_change_is_left_as_it_is(home, name, text, arguments):
    write(home / name, text)
    codex = agent_for("codex", arguments)
    codex.point_at(ROUTE)
    assert (codex.arguments, codex.gateways()) == (arguments, {})
    assert "go round the proxy" in codex.warnings[0]


def test_codex_keeps_its_provider_and_login_though_a_key_is_exported_and_there_is_no_auth_file(home):
    os.environ["OPENAI_API_KEY"] = "sk-for-another-program"
    write(home / ".codex/config.toml", 'cli_auth_credentials_store="keyring"')
    local, hosted = agent_for("codex", []), agent_for("codex", [])
    local.point_at(ROUTE), hosted.point_at(HOSTED)
    assert (overrides(local), local.environ) == ({"openai_base_url": ROUTE.openai}, os.environ)
    (resumed := agent_for("codex", ["resume", "--config", "model_provider='context-guru'"])).point_at(ROUTE)
    for codex in (hosted, resumed):
        assert overrides(codex)["model_provider"] == "context-guru"
        provider = overrides(codex)["model_providers"]["context-guru"]
        assert (provider["requires_openai_auth"], provider.get("env_key")) == (True, None)


@pytest.mark.parametrize("url", ["http://gw", "http://gw/v1", "http://gw/a/v1/", "http://gw/a", "http://gw/v2/"])
def test_opencodes_anthropic_gateway_neither_gains_nor_loses_a_v1(home, url):
    write(home / "project/opencode.json", json.dumps({"provider": {"anthropic": {"options": {"baseURL": url}}}}))
    given = {"ANTHROPIC_UPSTREAM": agent_for("opencode", []).gateways()["anthropic"]}
    upstream = from_environment(ServerOptions, given).anthropic_upstream
    assert ROUTES["anthropic"].url(upstream, "/v1/messages", {}) == f"{url.rstrip('/')}/messages"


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
