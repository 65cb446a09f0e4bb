"""Reaching an upstream through a company's proxy and private CA, and failing to."""

import select
import socket
import socketserver
import ssl
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler

import pytest
import trustme

from tests.support.agent import Agent
from tests.support.product import BIN, Product, free_port


class Models(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"data": []}')


@contextmanager
def serving(handler, tls=None):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), handler) as server:
        server.daemon_threads = True
        server.socket = tls.wrap_socket(server.socket, server_side=True) if tls else server.socket
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


def tls_from(authority):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    return context


def test_an_upstream_is_reached_through_a_proxy_with_a_private_ca_and_no_other(tmp_path):
    ours, tunnels = trustme.CA(), []
    ours.cert_pem.write_to_path(tmp_path / "ca.pem")

    class Tunnel(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            tunnels.append(self.path)
            with socket.create_connection(("127.0.0.1", int(self.path.split(":")[1]))) as far:
                self.send_response(200)
                self.end_headers()
                other = {far: self.connection, self.connection: far}
                while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                    other[ready].sendall(data)

    with (
        serving(Models, tls_from(ours)) as known,
        serving(Models, tls_from(trustme.CA())) as unknown,
        serving(Tunnel) as gate,
    ):
        env = {
            "ANTHROPIC_UPSTREAM": f"https://127.0.0.1:{known}",
            "OPENAI_UPSTREAM": f"https://127.0.0.1:{unknown}",
            "HTTPS_PROXY": f"http://127.0.0.1:{gate}",
            "NODE_EXTRA_CA_CERTS": tmp_path / "ca.pem",
        }
        with Product(env=env) as product:
            assert product.get("/anthropic/v1/models") == {"data": []}
            refused = product.http.get("/openai/v1/models")
    assert tunnels == [f"127.0.0.1:{known}", f"127.0.0.1:{unknown}"]
    assert refused.status_code == 502
    assert "Certificate" in refused.json()["error"]["message"]


def test_a_dead_upstream_is_a_502_and_a_silent_one_a_504(provider):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        env = {"OPENAI_UPSTREAM": f"http://127.0.0.1:{silent.getsockname()[1]}", "UPSTREAM_HEADER_TIMEOUT": "0.3"}
        with Product(upstream=f"http://127.0.0.1:{free_port()}", env=env) as product:
            dead, stalled = (Agent(provider, product.url, dialect).post() for dialect in ("anthropic", "chat"))
    assert (dead.status_code, dead.json()["type"]) == (502, "error")
    assert "could not be reached" in dead.json()["error"]["message"]
    assert stalled.status_code == 504


class Counting(BaseHTTPRequestHandler):
    """Answers with the size of the body. Hangs up on /v1/drop, and on a used connection for two other paths."""

    protocol_version, used, seen = "HTTP/1.1", False, []

    def do_POST(self):
        if length := self.headers["content-length"]:
            size = len(self.rfile.read(int(length)))
        else:
            size = 0
            while chunk := int(self.rfile.readline(), 16):
                size += len(self.rfile.read(chunk + 2)) - 2
        self.seen.append(self.path)
        if self.path == "/v1/drop" or (self.used and self.path in ("/v1/stale", "/v1/messages")):
            self.close_connection = True
            return
        self.used = True
        self.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\n%9d" % size)


@pytest.fixture(scope="module")
def counting():
    with serving(Counting) as port, Product(upstream=f"http://127.0.0.1:{port}") as product:
        yield product.http


@pytest.mark.parametrize("sized", [True, False])
def test_an_upload_that_is_only_relayed_has_no_size_limit(counting, sized):
    chunks = [bytes(1 << 20)] * 33
    assert counting.post("/openai/v1/files", content=b"".join(chunks) if sized else iter(chunks)).json() == 33 << 20


@pytest.mark.parametrize("path", ["/v1/stale", "/v1/messages"])
def test_a_pooled_connection_that_closes_before_any_reply_is_tried_again_on_a_new_one(counting, path):
    counting.post("/anthropic/v1/warm", content=b"x")
    Counting.seen.clear()
    assert counting.post(f"/anthropic{path}", content=b"four").json() == 4
    assert Counting.seen == [path, path]


def test_a_new_connection_that_closes_is_not_tried_again(counting):
    counting.post("/anthropic/v1/warm", content=b"x")
    Counting.seen.clear()
    assert [counting.post("/anthropic/v1/drop", content=b"x").status_code for _ in range(2)] == [502, 502]
    assert len(Counting.seen) == 3


def test_a_socks_proxy_is_refused_at_start_unless_no_upstream_needs_it(provider):
    socks = {"ALL_PROXY": "socks5://me:hunter2@127.0.0.1:9"}
    product = Product(upstream=provider.url, env=socks)
    done = subprocess.run([BIN / "context-guru-proxy"], env=product.env, capture_output=True, text=True, timeout=60)
    product.close()
    assert done.returncode != 0
    assert "ALL_PROXY: only an HTTP proxy can be used" in done.stderr
    assert "hunter2" not in done.stderr
    with Product(upstream=provider.url, env=socks | {"NO_PROXY": "127.0.0.1"}) as product:
        assert Agent(provider, product.url).post().status_code == 200
