import httpx
import psutil
import pytest

from contextguru.options import from_environment
from contextguru.options.deployment import DeploymentOptions
from contextguru.server.front_proxy import Forwarded
from proxy.errors import BadOption
from tests.contextguru.test_shutdown import BODY, HEADERS, is_closed
from tests.support.agent import Agent
from tests.support.hosted import Hosted
from tests.support.product import PATIENCE, Product, free_port, wait_until
from tests.support.provider import Pause
from tests.support.servers import Redis

OPEN = {"CG_REGISTER": "open"}
PUBLIC = "https://guru.example.com"


@pytest.mark.parametrize(
    ("environ", "complaint"),
    [
        ({"WORKERS": "2"}, "needs REDIS_URL"),
        ({"WORKERS": "0"}, "--workers"),
        (
            {"DATABASE_URL": "mysql://guru:hunter22@127.0.0.1/guru"},
            "DATABASE_URL: write a URL that starts with postgresql",
        ),
        ({"REDIS_URL": "hunter22"}, "REDIS_URL: write a URL"),
        ({"PUBLIC_URL": f"{PUBLIC}/guru"}, "under a path"),
        ({"TRUSTED_PROXIES": "nginx"}, "--trusted-proxies"),
    ],
)
def test_a_bad_option_is_named_and_its_value_is_not(environ, complaint):
    with pytest.raises(BadOption, match=complaint) as refusal:
        from_environment(DeploymentOptions, environ)
    assert "hunter22" not in str(refusal.value)


@pytest.mark.parametrize(
    ("peer", "header", "sender"),
    [
        ("10.0.0.2", "198.51.100.7", "198.51.100.7"),
        ("::ffff:10.0.0.2", "2001:db8::1", "2001:db8::1"),
        ("10.0.0.2", "192.0.2.66, 198.51.100.7, 10.0.0.9", "198.51.100.7"),
        ("10.0.0.2", "unknown", "10.0.0.2"),
        ("203.0.113.9", "10.0.0.2", "203.0.113.9"),
        ("127.0.0.1", "198.51.100.7", "127.0.0.1"),
    ],
)
async def test_only_a_trusted_proxy_is_believed_about_the_sender(peer, header, sender):
    seen = []

    async def app(scope, receive, send):
        seen.append(scope["client"][0])

    scope = {"type": "http", "client": (peer, 1), "headers": [(b"x-forwarded-for", header.encode())]}
    await Forwarded(app, DeploymentOptions(trusted_proxies="10.0.0.0/24"))(scope, None, None)
    assert seen == [sender]


def test_a_database_that_is_not_there_stops_the_start_with_one_line():
    pytest.importorskip("psycopg")
    product = Product(env={"DATABASE_URL": f"postgresql://guru:hunter22@127.0.0.1:{free_port()}/guru"})
    result = product.run("context-guru-proxy")
    product.close()
    [line] = result.stderr.splitlines()
    assert (result.returncode != 0, "DATABASE_URL" in line, "hunter22" in line) == (True, True, False)


def test_the_public_url_is_the_host_the_origin_and_what_users_are_given(provider):
    with Hosted("--public-url", PUBLIC, "--trusted-proxies", "127.0.0.1", upstream=provider.url, env=OPEN) as service:
        email, http = "ada@example.com", service.browser()
        http.headers.update({"host": "guru.example.com", "origin": PUBLIC, "x-forwarded-for": "198.51.100.7"})
        http.post("/api/register", json={"email": email, "password": "long enough 42"}).raise_for_status()
        verified = http.post("/api/verify", json={"email": email, "code": service.code_for(email)})
        assert "Secure" in verified.headers["set-cookie"]
        http.headers["cookie"] = f"cg_dash={verified.cookies['cg_dash']}"
        assert http.get("/api/me", headers={"host": "localhost"}).json()["base_url"] == PUBLIC
        assert http.get("/api/me/sessions").json()["sessions"][0]["ip"] == "198.51.100.7"
        assert http.get("/api/me", headers={"host": "other.example.com"}).status_code == 403
        assert http.get("/api/me", headers={"origin": "https://other.example.com"}).status_code == 403
        assert http.get("/api/me", headers={"x-forwarded-proto": "http"}).headers["location"] == f"{PUBLIC}/api/me"
        agent = {
            "x-context-guru-token": verified.json()["token"],
            "x-api-key": "key",
            "x-forwarded-for": "198.51.100.7",
        }
        service.ask(agent).raise_for_status()
        assert "x-forwarded-for" not in provider.last.headers
        service.env["PUBLIC_URL"] = PUBLIC
        checked = service.run("context-guru", "check", "--deploy")
        assert checked.stdout == "System check identified no issues (0 silenced).\n"


def test_a_worker_that_dies_is_replaced_and_all_stop_together(postgresql, provider):
    def workers():
        return [each for each in psutil.Process(product.process.pid).children() if "spawn_main" in str(each.cmdline())]

    with Redis() as redis:
        env = {"DATABASE_URL": postgresql.new_database(), "REDIS_URL": redis.url}
        with Product(
            "--workers", 2, "--dashboard", "--shutdown-delay", "2s", upstream=provider.url, env=env
        ) as product:
            agent = Agent(provider, product.url)
            agent.turn("Hello.")
            product.rows(agent.session)
            wait_until(lambda: redis.client.hget("cg:counters", '["traffic", "sums", "requests"]') == b"1")
            first, second = workers()
            first.kill()
            product.http = httpx.Client(base_url=product.url, timeout=PATIENCE, trust_env=False)
            agent.say("Again.")
            agent.turn("Hello again.")
            wait_until(lambda: f"Worker {first.pid} ended" in product.log and len(workers()) == 2)
            product.wait_for("/stats", lambda stats: stats["requests"] == 2)
            alive = workers()
            assert second in alive
            provider.override(pause := Pause())
            with product.http.stream("POST", "/anthropic/v1/messages", json=BODY, headers=HEADERS) as reply:
                product.process.terminate()
                wait_until(lambda: product.http.get("/readyz").status_code == 503)
                wait_until(lambda: is_closed(product.port))
                pause.resume()
                assert b"message_stop" in reply.read()
            assert product.process.wait(PATIENCE) == 0
            assert not any(each.is_running() for each in alive)
            assert product.log.count("is listening") == 1
