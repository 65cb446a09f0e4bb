import json
import os

import psutil
import pytest

from contextguru.agent_setup import claude_settings
from contextguru.agent_setup.agents import agent_for
from contextguru.agent_setup.agents.base import Route
from contextguru.agent_setup.installation import record_of
from contextguru.agent_setup.network import loopback_exemption
from contextguru.agent_setup.registry import fingerprint
from proxy.errors import BadOption
from tests.support.product import NO_UPSTREAM

ROUTE, LOOPBACK = Route("http://127.0.0.1:8787", {}), "127.0.0.1,localhost"


@pytest.mark.parametrize(
    ("own", "upper", "lower"),
    [
        ({}, LOOPBACK, LOOPBACK),
        ({"no_proxy": ".corp, 10.0.0.0/8"}, f".corp,10.0.0.0/8,{LOOPBACK}", f".corp,10.0.0.0/8,{LOOPBACK}"),
        ({"NO_PROXY": "a,127.0.0.1", "no_proxy": "b"}, f"a,{LOOPBACK}", f"b,{LOOPBACK}"),
        ({"NO_PROXY": "*"}, "*", "*"),
    ],
)
def test_the_users_own_exemptions_are_kept(own, upper, lower):
    assert loopback_exemption(own, ROUTE.url) == {"NO_PROXY": upper, "no_proxy": lower}


@pytest.mark.parametrize("program", ["claude", "codex", "opencode", "python"])
@pytest.mark.parametrize("variable", ["HTTPS_PROXY", "http_proxy", "ALL_PROXY"])
def test_every_agent_is_exempt_for_loopback_and_not_for_a_hosted_proxy(home, program, variable):
    os.environ[variable] = NO_UPSTREAM
    local, hosted = agent_for(program, []), agent_for(program, [])
    local.point_at(ROUTE), hosted.point_at(Route("https://guru.example", {}))
    assert (local.environ["NO_PROXY"], local.environ["no_proxy"]) == (LOOPBACK, LOOPBACK)
    assert "NO_PROXY" not in hosted.environ


def test_codex_is_given_the_address_beside_a_star(home):
    os.environ |= {"HTTP_PROXY": NO_UPSTREAM, "NO_PROXY": "*"}
    (codex := agent_for("codex", [])).point_at(ROUTE)
    assert (codex.environ["NO_PROXY"], codex.environ["no_proxy"]) == (f"*,{LOOPBACK}", "*")


def test_codexs_own_env_file_counts(home):
    (file := home / ".codex/.env").parent.mkdir()
    file.write_text(f'export HTTP_PROXY="{NO_UPSTREAM}" # office\r\n')
    (codex := agent_for("codex", [])).point_at(ROUTE)
    assert (codex.variables()["HTTP_PROXY"], codex.environ["NO_PROXY"]) == (NO_UPSTREAM, LOOPBACK)
    file.write_text(f"HTTP_PROXY={NO_UPSTREAM}\nNO_PROXY=.corp\n")
    with pytest.raises(BadOption, match=r"add 127.0.0.1 to NO_PROXY in .*\.env"):
        agent_for("codex", []).point_at(ROUTE)


def test_a_managed_list_that_we_cannot_add_to_stops_the_run(home, monkeypatch):
    monkeypatch.setattr(claude_settings, "MANAGED_FOLDER", home)
    (home / "managed-settings.json").write_text(json.dumps({"env": {"HTTPS_PROXY": NO_UPSTREAM, "no_proxy": ".corp"}}))
    with pytest.raises(BadOption, match=r"no_proxy in .*managed-settings.json"):
        agent_for("claude", []).point_at(ROUTE)


def test_a_proxy_is_reused_only_on_the_same_network(home):
    office = {"HTTPS_PROXY": NO_UPSTREAM}
    assert fingerprint({}) != fingerprint(office) == fingerprint(office | loopback_exemption(office, ROUTE.url))


def test_a_company_proxy_in_the_settings_is_skipped_by_the_agent_and_used_by_ours(newcomer):
    newcomer.write_settings({"env": {"HTTPS_PROXY": NO_UPSTREAM, "NO_PROXY": ".corp"}})
    seen = json.loads(newcomer.guru("run", "claude", "env").stdout)
    assert seen["NO_PROXY"] == seen["no_proxy"] == f".corp,{LOOPBACK}"
    [proxy] = newcomer.proxies()
    assert psutil.Process(proxy.pid).environ()["HTTPS_PROXY"] == NO_UPSTREAM


def test_an_installation_is_exempt_and_one_of_the_first_release_is_found_out_and_mended(newcomer):
    user, office = newcomer, {"http_proxy": NO_UPSTREAM}
    before = user.files()
    user.guru("install", env={"NO_PROXY": ".corp"})
    assert user.shell("claude", "ask", env=office).stdout == "200\n"
    assert "Loopback is exempt from http_proxy" in user.guru("doctor", env=office).stdout
    assert "lacks .lab" in user.guru("doctor", env=office | {"NO_PROXY": ".corp,.lab"}).stdout

    settings, record = (json.loads(path.read_bytes()) for path in (user.settings, record_of(user.settings)))
    for document in (settings, record):
        del document["env"]["NO_PROXY"], document["env"]["no_proxy"]
    del record["has_service"], record["service_folders"], record["network"]
    user.write_settings(settings), user.write_settings(record, record_of(user.settings))
    assert "in clear text" in user.guru("doctor", env=office).stdout
    assert json.loads(user.guru("hook", user.settings, env=office | settings["env"]).stdout)["continue"] is False
    assert user.shell("claude", "ask", env=office).stdout == "200\n"
    user.guru("uninstall")
    assert not user.settings.exists() or json.loads(user.settings.read_bytes()) == {}
    assert before.items() <= user.files().items()
