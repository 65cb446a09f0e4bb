import signal
import socket
import sqlite3
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path

import httpx
from ruamel.yaml import YAML

from contextguru.options import ServerOptions, from_environment
from contextguru.options.deployment import DeploymentOptions
from dashboard.models import Request
from tests.support.product import PATIENCE, Product, free_port, wait_until
from tests.support.provider import PLAIN_MODEL, Pause
from tests.support.servers import require

DEPLOY = Path(__file__).parents[2] / "deploy"
BODY = {"model": PLAIN_MODEL, "max_tokens": 50, "stream": True, "messages": [{"role": "user", "content": "Hello"}]}
HEADERS = {"x-api-key": "key", "anthropic-version": "2023-06-01"}


def recorded(product):
    with closing(sqlite3.connect(product.data_dir / "metrics.db")) as database:
        return database.execute(f"SELECT count(*) FROM {Request._meta.db_table}").fetchone()[0]


def is_closed(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


def test_a_stop_lets_a_stream_finish_and_records_it_but_does_not_wait_for_the_live_feed(provider):
    provider.override(pause := Pause())
    with Product("--dashboard", "--shutdown-timeout", "1h", upstream=provider.url) as product:
        with (
            product.http.stream("GET", "/api/events") as feed,
            product.http.stream("POST", "/anthropic/v1/messages", json=BODY, headers=HEADERS) as reply,
        ):
            product.process.terminate()
            wait_until(lambda: is_closed(product.port))
            pause.resume()

            assert b"message_stop" in reply.read()
            assert all(len(reply.headers.get_list(name)) <= 1 for name in ("date", "server"))
            assert feed.status_code == 200
            assert product.process.wait(PATIENCE) == 0

        assert "ERROR" not in product.log
        assert recorded(product) == 1


def test_readyz_fails_from_sigterm_on_while_requests_are_still_served(provider):
    with Product("--shutdown-delay", "1h", upstream=provider.url) as product:
        assert product.http.get("/readyz").status_code == 200
        product.process.terminate()
        wait_until(lambda: product.http.get("/readyz").status_code == 503)
        assert product.http.get("/healthz").status_code == 200
        assert b"message_stop" in product.http.post("/anthropic/v1/messages", json=BODY, headers=HEADERS).content


def test_only_a_server_with_a_public_url_waits_for_a_load_balancer_unasked():
    public = {"PUBLIC_URL": "https://guru.example.com"}
    environs = ({}, public, public | {"SHUTDOWN_DELAY": "0"})
    assert [from_environment(DeploymentOptions, each).shutdown_delay_seconds for each in environs] == [0, 10, 0]


@contextmanager
def nginx_before(product):
    """With the shipped configuration, on other ports. Gives the process and a client."""
    program, home, port = require("nginx", "/usr/sbin"), product.home, free_port()
    keys = ("-keyout", "privkey.pem", "-out", "fullchain.pem", "-subj", "/CN=localhost")
    make = [require("openssl"), "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", *keys]
    subprocess.run(make, cwd=home, check=True, capture_output=True)
    site = (DEPLOY / "nginx.conf").read_text().replace("172.29.40.3:4000", f"127.0.0.1:{product.port}")
    site = site.replace("listen 80", f"listen 127.0.0.1:{free_port()}").replace(
        "listen 443", f"listen 127.0.0.1:{port}"
    )
    folders = "".join(f"{each}_temp_path {each};" for each in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    http = f"access_log off; {folders}\n{site.replace('/etc/nginx/tls', str(home))}"
    (home / "nginx.conf").write_text(f"daemon off; pid nginx.pid; error_log stderr; events {{}} http {{ {http} }}")
    with subprocess.Popen([program, "-p", home, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            wait_until(lambda: process.poll() is not None or not is_closed(port))
            with httpx.Client(base_url=f"https://127.0.0.1:{port}", verify=False, timeout=PATIENCE) as client:
                yield process, client
        finally:
            process.terminate()


def test_a_stream_outlives_the_signals_that_compose_sends_and_ctrl_c_waits_for_no_load_balancer(provider):
    services = YAML(typ="safe").load(DEPLOY / "compose.yaml")["services"]
    front, guru = services["front"], services["guru"]
    longest = ServerOptions().shutdown_timeout + DeploymentOptions(public_url="https://a.test").shutdown_delay_seconds
    assert all(int(each["stop_grace_period"].removesuffix("s")) > longest for each in (front, guru))
    assert set(guru["depends_on"]) == set(services) - {"guru"}
    provider.override(pause := Pause())
    with (
        Product("--dashboard", "--shutdown-delay", "1h", upstream=provider.url) as product,
        nginx_before(product) as (nginx, http),
        http.stream("GET", "/api/events") as feed,
        http.stream("POST", "/anthropic/v1/messages", json=BODY, headers=HEADERS) as reply,
    ):
        product.process.send_signal(signal.SIGINT)
        nginx.send_signal(signal.Signals[front["stop_signal"]])
        wait_until(lambda: is_closed(product.port) and is_closed(http.base_url.port))
        pause.resume()
        assert (feed.status_code, b"message_stop" in reply.read()) == (200, True)
        assert (product.process.wait(PATIENCE), nginx.wait(PATIENCE), recorded(product)) == (0, 0, 1)


def test_daphne_too_writes_queued_records_before_it_ends(provider):
    with Product("--dashboard", upstream=provider.url, server="daphne") as product:
        product.http.post("/anthropic/v1/messages", json=BODY, headers=HEADERS).raise_for_status()
        assert product.stop() == 0
        assert recorded(product) == 1
