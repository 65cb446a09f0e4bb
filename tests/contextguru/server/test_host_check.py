import httpx
import pytest

from contextguru.options import ServerOptions, from_environment
from contextguru.server.fixed_reply import FixedReply
from contextguru.server.host_check import Guard

ROUTES = ["/healthz", "/dashboard/", "/api/requests/1", "/api/events", "/static/x.js", "/anthropic/v1/messages"]


@pytest.mark.parametrize("header", [{"host": "evil.test"}, {"origin": "https://evil.test"}], ids=["host", "origin"])
def test_a_foreign_site_is_refused_on_every_route(served, header):
    statuses = {
        served.http.request(method, path, headers=header).status_code for path in ROUTES for method in ("GET", "POST")
    }
    assert statuses == {403}


def test_a_websocket_from_a_foreign_site_is_refused(served):
    handshake = {
        "connection": "upgrade",
        "upgrade": "websocket",
        "sec-websocket-version": "13",
        "sec-websocket-key": "AAAAAAAAAAAAAAAAAAAAAA==",
    }
    refusal = served.http.get("/openai/v1/responses", headers=handshake | {"origin": "https://evil.test"})
    assert refusal.status_code == 403
    # daphne can turn a WebSocket down in one way only, so only uvicorn shows who did.
    if served.server == "uvicorn":
        assert served.http.get("/openai/v1/responses", headers=handshake).status_code == 426


def test_only_our_own_names_are_served(served):
    ours = ["localhost", "LOCALHOST:1", "127.0.0.1:9", "[::1]:4000", "guru.test:443", "a.team.test"]
    foreign = ["localhost.evil.test", "127.0.0.1.evil.test", "a.guru.test", "evilteam.test", "192.0.2.1", "a@localhost"]
    served_names = [host for host in ours + foreign if served.http.get("/healthz", headers={"host": host}).is_success]
    assert served_names == ours


def test_only_our_own_pages_may_call(served):
    ours = [served.url, f"http://localhost:{served.port}", "https://guru.test"]
    foreign = ["null", "http://localhost:1", "http://127.0.0.1", "https://a.team.test", "https://guru.test:8443"]
    accepted = [each for each in ours + foreign if served.http.get("/healthz", headers={"origin": each}).is_success]
    assert accepted == ours


@pytest.mark.parametrize(
    ("listen", "headers", "status"),
    [
        (":4000", {"host": "192.0.2.1:8080"}, 200),
        (":4000", {"host": "[2001:db8::1]"}, 200),
        (":4000", {"host": "evil.test"}, 403),
        (":4000", {"host": "192.0.2.1", "origin": "http://192.0.2.2"}, 403),
        ("192.0.2.1:4000", {"host": "192.0.2.1:4000"}, 200),
        ("192.0.2.1:4000", {"host": "192.0.2.2:4000"}, 403),
        ("guru_proxy:4000", {"host": "guru_proxy:4000"}, 200),
    ],
)
async def test_the_listen_address_decides_which_other_hosts_are_ours(listen, headers, status):
    guard = Guard(FixedReply(200), from_environment(ServerOptions, {"LISTEN_ADDR": listen}))
    async with httpx.AsyncClient(transport=httpx.ASGITransport(guard)) as client:
        assert (await client.get("http://localhost/", headers=headers)).status_code == status
