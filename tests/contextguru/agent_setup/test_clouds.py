"""`run`, `install` and `doctor`, for an agent that buys its models from a cloud."""

import json
import os
import tomllib
from pathlib import Path

import httpx
import pytest
from aiohttp import web

from contextguru.agent_setup.agents import agent_for
from contextguru.agent_setup.agents.base import Route
from contextguru.agent_setup.claude_settings import local_files, user_file
from contextguru.agent_setup.daemon import Daemon
from contextguru.agent_setup.regions import region_fault
from contextguru.cli.install import main as install
from proxy.errors import BadOption
from tests.support.clouds import AWS_LOGIN, AWS_SECRET, AWS_TOKEN, Cloud

ROUTE = Route("http://127.0.0.1:8787", {"x-context-guru-run": "abc"})
BEDROCK = {"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_EC2_METADATA_DISABLED": "true"}
INVOKE = "/model/us.anthropic.claude-sonnet-4-5-20250929-v1:0/invoke"
BODY = {"anthropic_version": "bedrock-2023-05-31", "max_tokens": 9, "messages": [{"role": "user", "content": "Hi"}]}
SIGNED = {"authorization": "AWS4-HMAC-SHA256 Credential=AKIDPROXY/20260101/eu-west-1/bedrock/aws4_request"}


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.mark.parametrize("program", ["claude", "python"])
@pytest.mark.parametrize(
    ("exported", "gateways", "changed"),
    [
        (
            BEDROCK | {"CLAUDE_CODE_USE_MANTLE": "true", "ANTHROPIC_BEDROCK_BASE_URL": "http://gw"},
            {"bedrock": "http://gw", "mantle": ""},
            {
                "ANTHROPIC_BEDROCK_BASE_URL": f"{ROUTE.url}/bedrock",
                "ANTHROPIC_BEDROCK_MANTLE_BASE_URL": f"{ROUTE.url}/mantle",
            },
        ),
        (
            {"CLAUDE_CODE_USE_VERTEX": "1", "CLAUDE_CODE_USE_BEDROCK": "0", "CLOUD_ML_REGION": "europe-west1"},
            {"vertex": ""},
            {"ANTHROPIC_VERTEX_BASE_URL": f"{ROUTE.url}/vertex/v1", "ANTHROPIC_BEDROCK_BASE_URL": None},
        ),
        (
            {"CLAUDE_CODE_USE_FOUNDRY": "1", "ANTHROPIC_FOUNDRY_RESOURCE": "shop"},
            {"foundry": "https://shop.services.ai.azure.com/anthropic"},
            {"ANTHROPIC_FOUNDRY_BASE_URL": f"{ROUTE.url}/foundry", "ANTHROPIC_FOUNDRY_RESOURCE": ""},
        ),
    ],
)
def test_the_agents_cloud_is_routed_and_its_gateway_kept(home, program, exported, gateways, changed):
    os.environ |= exported
    agent = agent_for(program, [])
    assert agent.gateways().items() >= gateways.items()
    agent.point_at(ROUTE)
    assert {name: agent.environ.get(name) for name in exported | changed} == exported | changed
    assert (agent.warnings, agent.notes()) == ([], [])


def test_a_cloud_in_the_settings_is_seen_and_a_header_from_the_shell_reaches_no_file(home):
    os.environ["ANTHROPIC_CUSTOM_HEADERS"] = "Authorization: Bearer the-token"
    write(user_file(), json.dumps({"env": {"CLAUDE_CODE_USE_VERTEX": 1, "ANTHROPIC_VERTEX_BASE_URL": "http://gw/v1"}}))
    claude = agent_for("claude", [])
    assert claude.gateways() == {"vertex": "http://gw/v1"}
    claude.point_at(ROUTE)
    written = json.loads(Path(claude.arguments[1]).read_text())
    claude.close()
    assert written == {"env": {"ANTHROPIC_VERTEX_BASE_URL": f"{ROUTE.url}/vertex/v1"}}
    assert "the-token" in claude.environ["ANTHROPIC_CUSTOM_HEADERS"]


def test_credentials_that_only_claude_code_can_get_leave_it_as_it_is(home):
    write(user_file(), json.dumps({"env": BEDROCK, "awsCredentialExport": "vault-login"}))
    claude = agent_for("claude", [])
    claude.point_at(ROUTE)
    assert claude.environ == os.environ
    assert "credential_process" in claude.warnings[0]
    with pytest.raises(BadOption, match="awsCredentialExport"):
        install([])
    assert not local_files()[0].exists()


@pytest.mark.parametrize(
    ("environ", "region"),
    [({}, "us-east-1"), ({"AWS_PROFILE": "work"}, "eu-west-3"), ({"AWS_PROFILE": "work", "AWS_REGION": "r"}, "r")],
)
def test_the_proxy_is_given_the_agents_region(home, environ, region):
    write(home / ".aws/config", "[profile work]\nregion = eu-west-3  # Paris\n")
    assert Daemon({}, BEDROCK | environ).network["AWS_REGION"] == region


def test_other_credentials_make_another_proxy_but_only_on_bedrock(home):
    logins = [{}, {"AWS_PROFILE": "work"}, AWS_LOGIN, AWS_LOGIN | {"AWS_SESSION_TOKEN": "newer"}]
    daemons = [Daemon({}, BEDROCK | login) for login in logins]
    assert len({each.fingerprint for each in daemons}) == len(logins)
    assert [each.needs_a_secret() for each in daemons] == [False, False, True, True]
    assert len({Daemon({}, login).fingerprint for login in logins}) == 1


def test_codex_on_azure_keeps_its_provider_and_still_knows_that_it_is_azure(home):
    url = "https://shop.openai.azure.com/openai/v1"
    write(home / ".codex/config.toml", f'model_provider="corp"\n[model_providers.corp]\nname="Corp"\nbase_url="{url}"')
    codex = agent_for("codex", [])
    assert codex.gateways() == {"azure": url}
    codex.point_at(Route(ROUTE.url, {}))
    changed = {"model_providers": {"corp": {"base_url": f"{ROUTE.url}/azure", "name": "Azure"}}}
    assert tomllib.loads("\n".join(codex.values_of("-c"))) == changed


def test_an_installation_on_bedrock_signs_as_the_user_and_stores_no_secret(newcomer, gateway):
    user, gateway.handler = newcomer, (cloud := Cloud(gateway))
    user.env |= AWS_LOGIN | {"AWS_EC2_METADATA_DISABLED": "true"}
    user.write_settings({"env": BEDROCK | {"ANTHROPIC_BEDROCK_BASE_URL": gateway.url}})
    before = user.files()
    assert "it would need a secret" in user.guru("install").stdout
    env = json.loads(user.settings.read_bytes())["env"]
    assert "ANTHROPIC_BASE_URL" not in env
    assert httpx.post(env["ANTHROPIC_BEDROCK_BASE_URL"] + INVOKE, json=BODY, headers=SIGNED).is_success
    assert cloud.signers == [("AKIDPROXY", "eu-west-1", "bedrock")]

    levels = {each["check"]: each["level"] for each in user.json("doctor")["findings"]}
    assert (levels["routing"], levels["upstream"], "problem" in levels.values()) == ("ok", "ok", False)
    assert user.guru("hook", env=env).stdout == ""
    answer = json.loads(user.guru("hook", env=env | {"AWS_ACCESS_KEY_ID": "AKIDOTHER"}).stdout)
    assert (answer["continue"], "credentials" in answer["stopReason"]) == (False, True)
    stored = b"".join(path.read_bytes() for path in user.home.rglob("*") if path.is_file())
    assert AWS_SECRET.encode() not in stored and AWS_TOKEN.encode() not in stored

    user.guru("uninstall")
    assert user.files() == before


@pytest.mark.parametrize(
    ("route", "variable", "right", "wrong"),
    [
        ("bedrock", "AWS_REGION", "us-gov-west-1", "us-east1"),
        ("mantle", "AWS_REGION", "eu-west-1", "Ireland"),
        ("vertex", "CLOUD_ML_REGION", "global", "us-east-5"),
    ],
)
def test_a_misspelt_region_is_named_with_its_variable(route, variable, right, wrong):
    assert region_fault(route, {variable: right}) == ""
    fault = region_fault(route, {variable: wrong})
    assert wrong in fault and variable in fault


def test_doctor_asks_vertex_in_the_agents_region(newcomer, gateway):
    paths = []

    async def note(http, _):
        paths.append(http.path)
        return web.Response(status=401)

    gateway.handler = note
    vertex = {"CLAUDE_CODE_USE_VERTEX": "1", "ANTHROPIC_VERTEX_BASE_URL": f"{gateway.url}/v1"}
    newcomer.write_settings({"env": vertex | {"CLOUD_ML_REGION": "europe-west1"}})
    newcomer.guru("install")
    fixes = {each["check"]: each["fix"] for each in newcomer.json("doctor")["findings"]}
    assert paths == ["/v1/projects/-/locations/europe-west1"]
    assert "install" not in fixes["saving"]
