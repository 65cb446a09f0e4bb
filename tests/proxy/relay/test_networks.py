"""Reaching an upstream through a company's proxy and private CA, and failing to."""

import select
import socket
import socketserver
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler

import trustme

from tests.support.agent import Agent
from tests.support.product import Product, free_port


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
