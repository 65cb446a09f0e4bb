import socket
import sqlite3
import stat
from contextlib import closing
from importlib.metadata import version

import pytest

from tests.support.product import Product, wait_until
from tests.support.provider import PLAIN_MODEL


def ask(product, key="key"):
    body = {"model": PLAIN_MODEL, "max_tokens": 50, "messages": [{"role": "user", "content": "Hello"}]}
    return product.http.post("/anthropic/v1/messages", json=body, headers={"x-api-key": key})


def test_probes_are_answered(served):
    health, icon = served.http.get("/healthz"), served.http.get("/favicon.ico")
    assert (health.status_code, health.text, icon.status_code) == (200, "ok", 204)
    assert served.http.head("/healthz").status_code == 200


def test_the_start_says_where_to_look_and_how_to_connect(served):
    wait_until(lambda: f"OPENAI_BASE_URL={served.url}/openai/v1" in served.log)
    assert f"{served.url}/dashboard/" in served.log
    assert served.http.get("/").headers["location"] == "/dashboard/"
    assert f"ANTHROPIC_BASE_URL={served.url}/anthropic" in served.log


def test_the_data_directory_is_private_and_its_databases_are_ready(served):
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (served.data_dir, served.data_dir / "secret-key")]
    assert modes == [0o700, 0o600]
    for name in ("accounts", "ledger", "metrics"):
        with closing(sqlite3.connect(served.data_dir / f"{name}.db")) as database:
            assert database.execute("PRAGMA journal_mode").fetchone() == ("wal",)


def test_with_the_dashboard_off_nothing_of_it_exists():
    with Product(env={"CG_LOG_FORMAT": "JSON"}, first_start=True) as product:
        paths = ("/dashboard/", "/api/stats", "/api/events")
        assert {product.http.get(path).status_code for path in paths} == {404}
        assert product.stop() == 0
        assert not list(product.home.rglob("metrics*"))
        assert '"message": ' in product.log


def test_a_shared_proxy_swaps_its_token_for_its_key_and_can_keep_its_records_in_memory(provider):
    env = {"ANTHROPIC_API_KEY": "the-server-key", "PROXY_TOKEN": "the-token"}
    flags = "--server-keys", "--dashboard", "--dashboard-db=:memory:"
    with Product(*flags, upstream=provider.url, env=env, first_start=True) as product:
        assert [ask(product, key).status_code for key in ("wrong", "the-token")] == [401, 200]
        assert [request.headers["x-api-key"] for request in provider.requests] == ["the-server-key"]
        product.wait_for("/api/stats", lambda stats: stats["output_tokens"])
        assert not [*product.home.rglob("metrics*"), *product.home.rglob("*memory*")]


def test_an_unwritable_data_directory_leaves_a_proxy_that_only_observes(unstarted, provider):
    unstarted.env["ANTHROPIC_UPSTREAM"] = provider.url
    unstarted.data_dir.write_text("a file in the way")
    unstarted.restart("--dashboard")

    ask(unstarted).raise_for_status()
    assert unstarted.wait_for("/api/requests", lambda page: page["total"])["requests"][0]["mode"] == "observe"
    assert f"Cannot write to the data directory {unstarted.data_dir}" in unstarted.log


@pytest.mark.parametrize(
    ("command", "environ", "cause"),
    [
        (["context-guru-proxy", "--dashbord"], {}, "unknown flag --dashbord"),
        (["context-guru-proxy"], {"NODE_EXTRA_CA_CERTS": "ca.pem"}, "NODE_EXTRA_CA_CERTS: ca.pem: No such file"),
        (["context-guru-proxy", "--preset", "cheapest"], {}, "unknown preset 'cheapest'"),
        (["context-guru-proxy", "--config", "config.yaml"], {}, "config.yaml: store.sise: unknown key"),
        (["context-guru-proxy"], {"MODEL_PRICES": "absent.yaml"}, "absent.yaml: No such file"),
        (["context-guru", "runserver"], {"CG_LOG_FILE": "absent/log"}, "CG_LOG_FILE: absent/log"),
    ],
)
def test_a_bad_option_stops_the_start_with_one_line(unstarted, command, environ, cause):
    (unstarted.home / "config.yaml").write_text("store: {sise: 1}")
    unstarted.env |= environ
    done = unstarted.run(*command)

    assert done.returncode == 1
    [line] = done.stderr.splitlines()
    assert cause in line


@pytest.mark.parametrize("command", [["context-guru-proxy"], ["context-guru", "runserver"]])
def test_a_taken_port_says_so(unstarted, command):
    with socket.create_server(("127.0.0.1", unstarted.port)):
        done = unstarted.run(*command)

    assert done.returncode == 1
    [line] = done.stderr.splitlines()
    assert f"port {unstarted.port} is already in use" in line


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        (["context-guru-proxy", "--help"], "--listen LISTEN_ADDR"),
        (["context-guru", "--version"], version("context-guru")),
        (["context-guru", "presets"], "(default)"),
    ],
)
def test_asking_about_the_product_sets_no_django_up_and_writes_nothing(unstarted, command, shown):
    unstarted.env["PYTHONPROFILEIMPORTTIME"] = "1"
    done = unstarted.run(*command)

    assert shown in done.stdout
    assert "django.conf" not in done.stderr
    assert not list(unstarted.home.iterdir())
