import json
import socket
import tomllib

import httpx
import pytest

from contextguru.agent_setup.agents.codex_config import dotenv_network
from contextguru.agent_setup.codex_installation import CodexConfigChange
from contextguru.cli.install import main as install
from proxy.errors import BadOption
from tests.support.product import NO_UPSTREAM

URL = "http://127.0.0.1:8787/openai/v1"
OWN = "model_providers.corp.base_url"
LAYOUTS = [
    ("", "openai_base_url"),
    ("#:schema https://example.com/s.json\n# Mine\nmodel = 'gpt-5'", "openai_base_url"),
    ("\ufeff[tui]\r\ntheme = 'dark'\r\n", "openai_base_url"),
    ("# openai_base_url = 'old'\nopenai_base_url='''http://gw'''   # ours\n", "openai_base_url"),
    ("[model_providers.other]\nbase_url = 'a'\n\n[model_providers . 'corp']\n\t\"base_url\" = 'b' # é\n", OWN),
    ("model_providers = { corp = { name = 'base_url = \"x\"', base_url = 'b' } }\n", OWN),
    ("notes = '''\n[model_providers.corp]\n'''\n[model_providers.corp]\nname = 'Corp'\n", OWN),
]


@pytest.mark.parametrize(("text", "key"), LAYOUTS)
def test_one_line_changes_and_undoing_keeps_what_was_added_since(tmp_path, text, key):
    (config := tmp_path / "config.toml").symlink_to(target := tmp_path / "dotfile")
    target.write_bytes(text.encode())
    for url in ("http://127.0.0.1:1", URL):
        CodexConfigChange.load(tmp_path).write({key: url})
    changed = target.read_bytes().decode()
    found = tomllib.loads(changed.removeprefix("\ufeff"))
    assert (found["model_providers"]["corp"]["base_url"] if key == OWN else found[key]) == URL
    assert len({*changed.lstrip("\ufeff").splitlines()} - {*text.lstrip("\ufeff").splitlines()}) == 1
    assert changed.startswith("#:schema") == text.startswith("#:schema")

    later = '\n[projects."/shop"]\ntrust_level = "trusted"\n'
    target.write_bytes((changed + later).encode())
    assert CodexConfigChange.load(tmp_path).undo()
    assert (config.is_symlink(), target.read_bytes().decode()) == (True, text + later)


def test_an_address_that_the_user_set_since_is_theirs(tmp_path):
    CodexConfigChange.load(tmp_path).write({"openai_base_url": URL})
    (tmp_path / "config.toml").write_text(theirs := 'openai_base_url = "http://gw"\n')
    CodexConfigChange.load(tmp_path).suspend()
    CodexConfigChange.load(tmp_path).resume()
    CodexConfigChange.load(tmp_path).undo()
    assert (tmp_path / "config.toml").read_text() == theirs


@pytest.mark.parametrize("own", [b"A=1", b"A=1\r\n", b""])
def test_loopback_is_exempt_from_a_company_proxy_along_with_the_shells_own_hosts(tmp_path, own):
    (dotenv := tmp_path / ".env").write_bytes(own)
    CodexConfigChange.load(tmp_path).write({"openai_base_url": URL})
    assert {"127.0.0.1", ".corp"} <= {*dotenv_network(tmp_path, {"no_proxy": ".corp"})["NO_PROXY"].split(",")}
    CodexConfigChange.load(tmp_path).undo()
    assert dotenv.read_bytes() == own


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("config.toml", "model = gpt-5", "line 1"),
        ("config.toml", 'model_provider = "ollama"', "go round the proxy"),
        ("hooks.json", "{,}", "not valid JSON"),
    ],
)
def test_what_cannot_be_installed_is_left_alone(home, name, text, cause):
    (folder := home / ".codex").mkdir()
    (folder / name).write_text(text)
    with pytest.raises(BadOption, match=cause):
        install(["codex"])
    assert [(path.name, path.read_text()) for path in folder.iterdir()] == [(name, text)]


def test_an_installation_survives_its_proxy_and_leaves_no_trace(newcomer, gateway):
    user, config = newcomer, newcomer.home / ".codex" / "config.toml"
    user.env |= {"OPENAI_UPSTREAM": None, "ANTHROPIC_UPSTREAM": NO_UPSTREAM}
    original = user.write_settings(b'# Mine\nopenai_base_url = "%s/v1"\n' % gateway.url.encode(), config)
    before = user.files()
    done = user.guru("install", "codex")
    assert "/hooks" in done.stdout, done.stderr
    [proxy], hooks = user.proxies(), json.loads(config.with_name("hooks.json").read_bytes())
    assert list(hooks) == ["hooks"]
    hook = hooks["hooks"]["SessionStart"][0]["hooks"][0]["command"]

    user.kill_proxies()
    with socket.create_server(("127.0.0.1", int(proxy.url.rpartition(":")[2]))):
        assert "go straight" in user.shell("sh", "-c", hook).stdout
        assert config.read_bytes() == original
    assert "the proxy is back" in user.shell("sh", "-c", hook).stdout
    url = tomllib.loads(config.read_text())["openai_base_url"]
    assert url == f"{proxy.url}/openai/v1"
    question = {"model": "gpt-5", "input": "Hi"}
    assert httpx.post(f"{url}/responses", json=question, headers={"authorization": "Bearer sk-x"}).is_success
    assert "Routing  Codex is routed" in (status := user.guru("status").stdout)
    assert "Claude Code" not in status
    assert user.json("doctor")["ok"]

    user.kill_proxies()
    assert "codex resume" in user.guru("uninstall", "codex").stdout
    assert user.files() == before
