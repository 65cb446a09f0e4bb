"""Two servers of one hosted service, on real PostgreSQL, Redis and rclone. Each has a port, so a test chooses which."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from types import SimpleNamespace
from urllib.parse import urlencode

import psycopg
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.agent import Agent, bash, long_log
from tests.support.hosted import MANAGER, PASSWORD, PROVIDER_KEY, Hosted
from tests.support.product import wait_until
from tests.support.provider import BOUND_MODEL
from tests.support.servers import Redis, require

CONFIG = "pipeline: [collapse]"
PINGING = """
cache: {keepalive: true, keepalive_idle_seconds: 2, keepalive_max_pings: 2, keepalive_wait_plan: false,
        keepalive_min_prefix_tokens: 0}
"""


@pytest.fixture(scope="module")
def cluster(postgresql, provider_server, tmp_path_factory):
    require("rclone")
    remote = tmp_path_factory.mktemp("remote")
    with Redis() as redis:
        env = {
            "DATABASE_URL": postgresql.new_database(),
            "REDIS_URL": redis.url,
            "CG_SECRET_KEY": "one key for both servers, and long enough to be a real one",
            "METRICS_TOKEN": "the-scrapers-token",
            "DASHBOARD_CONTENT": "on",
            "ARCHIVE_REMOTE": remote,
        }
        options = {"upstream": provider_server.url, "env": env, "cheap_passwords": True}
        with Hosted(**options) as one, Hosted(**options) as two:
            yield SimpleNamespace(one=one, two=two, redis=redis, remote=remote, boss=one.register(MANAGER))


def account(cluster, config=CONFIG, **fields):
    person = cluster.one.register()
    cluster.boss.http.patch(f"/api/tenants/{person.id}", json={"config_yaml": config, **fields}).raise_for_status()
    return person


def agent_of(person, provider, **settings):
    return Agent(provider, person.service.url, headers={"x-context-guru-token": person.token}, **settings)


def step(agent, server, seed):
    agent.proxy_url = server.url
    turn = agent.turn(bash(f"make step{seed}"))
    agent.answer(long_log(400, seed))
    return turn


def samples(server, **headers):
    text = server.http.get("/metrics", headers=headers).raise_for_status().text
    found = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
    return {(s.name, *(value for _, value in sorted(s.labels.items()))): s.value for s in found}


def test_a_bound_thread_alternates_between_workers_and_survives_a_kill(cluster, provider):
    agent = agent_of(account(cluster), provider, model=BOUND_MODEL)
    for seed in range(10):
        if seed == 5:
            cluster.two.kill()
        if seed == 7:
            cluster.two.start()
        turn = step(agent, cluster.two if seed in (1, 3, 7, 9) else cluster.one, seed)
    assert ["<<cg:" in result for result in turn.results.values()] == [True] * 9
    assert not provider.rejections
    usages = [charge.usage for charge in provider.charges]
    cached = [usage.cache_read + usage.cache_write for usage in usages]
    assert [usage.cache_read for usage in usages[1:]] == cached[:-1]
    assert cached[0] > 0


def test_a_form_that_reaches_both_workers_is_acted_on_once_though_its_first_sender_left(cluster):
    http, email, page = cluster.one.browser(), "twice@example.com", "/dashboard/verify/"
    http.post("/api/register", json={"email": email, "password": PASSWORD}).raise_for_status()
    drawn = re.search(r'csrfmiddlewaretoken" value="(\w+)', http.get(page).text)[1]
    body = urlencode({"csrfmiddlewaretoken": drawn, "email": email, "code": cluster.one.code_for(email)})
    headers = {"cookie": f"csrftoken={http.cookies['csrftoken']}", "content-type": "application/x-www-form-urlencoded"}

    def send(server, **more):
        return server.http.post(page, content=body, headers=headers | more)

    with psycopg.connect(cluster.one.env["DATABASE_URL"]) as database:
        # The lock holds the first click inside its view until the browser has left.
        database.execute("lock table cg_accounts.tenants_code")
        with closing(HTTPConnection(cluster.one.url.removeprefix("http://"))) as first:
            first.request("POST", page, body, headers)
            wait_until(lambda: database.execute("select 1 from pg_locks where not granted").fetchone())
        cluster.one.http.get("/healthz")
    with ThreadPoolExecutor() as clicks:
        answers = list(clicks.map(send, (cluster.two, cluster.one)))
    [token] = {re.search(r"cg_live_\w+", answer.text)[0] for answer in answers}
    [cookie] = {answer.cookies["cg_dash"] for answer in answers}
    signed_in = {"cookie": f"cg_dash={cookie}"}
    assert [each["prefix"] for each in http.get("/api/me", headers=signed_in).json()["tokens"]] == [token[8:16]]
    assert send(cluster.two, cookie=f"csrftoken={'a' * 32}").status_code == 409
    http.post("/api/logout", headers=signed_in).raise_for_status()
    assert send(cluster.two).status_code == 409
    for server in (cluster.one, cluster.two):
        server.http.cookies.clear()


CUT_OFF_WRITES = """
create function cg_ledger.cut_off() returns trigger language plpgsql
    as $$ begin perform pg_terminate_backend(pg_backend_pid()); return new; end $$;
create trigger cut_off after insert on cg_ledger.proxy_sealedrecord execute function cg_ledger.cut_off();
"""


def test_no_worker_sends_a_bound_request_whose_write_got_no_answer(cluster, provider):
    agent = agent_of(account(cluster), provider, model=BOUND_MODEL)
    step(agent, cluster.one, 0)
    with psycopg.connect(cluster.one.env["DATABASE_URL"], autocommit=True) as database:
        database.execute(CUT_OFF_WRITES)
        try:
            assert agent.post().status_code == 503
            database.execute("alter table cg_ledger.proxy_sealedrecord rename to away")
            agent.proxy_url = cluster.two.url
            assert agent.post().status_code == 503
        finally:
            database.execute("alter table if exists cg_ledger.away rename to proxy_sealedrecord")
            database.execute("drop function cg_ledger.cut_off cascade")
    assert len(provider.requests) == 1
    assert ["<<cg:" in result for result in step(agent, cluster.two, 1).results.values()] == [True]


def test_a_login_that_began_on_one_worker_gives_one_token_though_both_are_asked(cluster):
    started = cluster.two.http.post("/api/device/code", json={"machine": "laptop"}).json()
    cluster.boss.submit(f"/dashboard/device/?code={started['user_code']}", confirm="").raise_for_status()

    def ask(server):
        return server.browser().post("/api/device/token", json={"device_code": started["device_code"]}).status_code

    with ThreadPoolExecutor() as pool:
        assert sorted(pool.map(ask, [cluster.one, cluster.two] * 2)) == [200, 400, 400, 400]


def assert_one_feed_has_both_workers(cluster, ada):
    with ada.http.stream("GET", "/api/events") as feed:
        lines = feed.iter_lines()
        assert next(lines) == ": connected"
        for name in ("one", "two"):
            getattr(cluster, name).ask(ada.headers | {"x-context-guru-session": name}).raise_for_status()
            event = next(line for line in lines if line.startswith("data: "))
            assert json.loads(event.removeprefix("data: "))["session_id"] == name


def test_one_live_feed_has_the_requests_of_both_workers(cluster, provider):
    assert_one_feed_has_both_workers(cluster, account(cluster))


def test_a_thread_that_both_workers_held_is_pinged_by_one(cluster, provider):
    agent = agent_of(ada := account(cluster, CONFIG + PINGING), provider)
    step(agent, cluster.one, 0)
    # The same request twice, as after a retry: both workers now hold the very same call.
    for server in (cluster.one, cluster.two):
        agent.proxy_url = server.url
        agent.post(bash()).raise_for_status()
    idle_since = max(charge.at for charge in provider.charges if not charge.ping)

    def pings():
        return [ping for ping in provider.pings if ping.at > idle_since + 0.5]

    wait_until(pings)
    wait_until(lambda: not ada.get("cachestate", session=agent.session).get("pings_left"))
    time.sleep(1)  # A second holder would have sent its own by now.
    assert len(pings()) <= 2


def test_any_worker_knows_a_hold_and_can_have_it_pinged(cluster, provider):
    ada = account(cluster, "cache: {keepalive: true, keepalive_min_prefix_tokens: 0, keepalive_wait_plan: false}")
    step(agent := agent_of(ada, provider), cluster.two, 0)
    wait_until(lambda: ada.get("cachestate", session=agent.session).get("pingable"))
    pressed = ada.http.post("/api/me/cache/ping", json={"session": agent.session})
    assert (pressed.status_code, len(provider.pings)) == (200, 1)


def test_an_original_is_served_by_any_worker_and_redis_holds_no_text(cluster, provider):
    ada, eve = account(cluster), account(cluster)
    agent = agent_of(ada, provider)
    step(agent, cluster.one, 0)
    [reduced] = step(agent, cluster.one, 1).results.values()
    asked = {"id": reduced.partition("<<cg:")[2].partition(">>")[0], "session": agent.session}
    assert cluster.two.http.get("/expand", params=asked, headers=ada.headers).text == long_log(400, 0)
    assert cluster.two.http.get("/expand", params=asked, headers=eve.headers).status_code == 404
    redis = cluster.redis.client
    redis.config_set("rdbcompression", "no")
    everything = b"".join(redis.dump(key) or b"" for key in redis.scan_iter())
    assert not [text for text in ("step 200", ada.token, PROVIDER_KEY) if text.encode() in everything]


def test_every_worker_reports_the_whole_service(cluster, provider):
    ada, before = account(cluster, label="Ada"), samples(cluster.one)
    for server in (cluster.one, cluster.two, cluster.two):
        server.ask(ada.headers).raise_for_status()
    assert cluster.two.ask({"x-context-guru-token": ada.token}).status_code == 401
    expected = {
        ("cg_tenant_requests_total", "Ada", ada.id): 3,
        ("cg_tenant_billed_tokens_total", "Ada", ada.id, "output"): provider.usage.output_tokens,
        ("cg_tenant_cost_usd", "Ada", ada.id): pytest.approx(provider.bill),
        ("cg_tenant_total_cost_usd", "Ada", ada.id): pytest.approx(provider.bill),
        ("cg_tenant_refused_requests_total", "Ada", "no_provider_key", ada.id): 1,
        ("cg_archive_configured",): 1,
    }
    for server in (cluster.one, cluster.two):
        wait_until(lambda server=server: expected.keys() <= (got := samples(server)).keys() and got == got | expected)
    total = wait_until(
        lambda: (n := samples(cluster.one)["cg_requests_total",]) == cluster.two.get("/stats")["requests"] and n
    )
    assert total >= before.get(("cg_requests_total",), 0) + 3
    passed_on = {"x-forwarded-for": "203.0.113.9"}
    assert [cluster.one.http.get(path, headers=passed_on).status_code for path in ("/metrics", "/stats")] == [403, 403]
    assert "@" not in repr(samples(cluster.one, **passed_on, authorization="Bearer the-scrapers-token"))


def test_a_quota_archives_and_a_purge_empties_the_archive(cluster, provider):
    ada, eve = account(cluster, max_rows=1), account(cluster)
    for name in ("older", "newer"):
        cluster.two.ask(ada.headers | {"x-context-guru-session": name}).raise_for_status()
    [entry] = wait_until(lambda: ada.get("archive")["archived"])
    assert entry["full_path"].startswith(f"archive/{ada.id}/")
    assert len(ada.get("archive/older")["requests"]) == len(cluster.boss.get("archive/older")["requests"]) == 1
    assert eve.http.get("/api/archive/older", params={"tenant": ada.id}).status_code == 404
    assert eve.get("archive", tenant="*")["archived"] == []
    assert ada.email in cluster.boss.http.get("/dashboard/archive/").text
    assert ada.get("me")["tenant"]["spent_usd"] == pytest.approx(provider.bill)

    def purge():
        return cluster.boss.http.post(f"/api/tenants/{ada.id}/purge", json={"confirm": ada.id})

    unmounted = cluster.remote.rename(cluster.remote.with_name("unmounted"))
    assert (purge().status_code, ada.get("archive")["total"]) == (502, 1)
    unmounted.rename(cluster.remote)
    purged = purge().json()["purged"]
    assert (purged["objects"], purged["archives"], list(cluster.remote.rglob("*.gz"))) == (1, 1, [])


def test_traffic_flows_while_redis_is_down_and_the_page_says_so(cluster, provider):
    ada = account(cluster, CONFIG + "\ncache: {keepalive: true, keepalive_min_prefix_tokens: 0}")
    agent = agent_of(ada, provider, model=BOUND_MODEL)
    step(agent, cluster.one, 0)
    cluster.redis.stop()
    try:
        for seed, server in enumerate((cluster.two, cluster.one), 1):
            assert all("<<cg:" in result for result in step(agent, server, seed).results.values())
        wait_until(lambda: "redis" in ada.get("whoami")["degraded"])
        assert ada.requests(3)
        assert ada.http.get("/api/cachestate", params={"session": agent.session}).status_code == 200
        assert ada.http.get("/api/events").status_code == 200
        found = samples(cluster.one)
        assert (found["cg_degraded", "redis"], ("cg_requests_total",) in found) == (1, False)
    finally:
        cluster.redis.start()
    wait_until(lambda: "redis" not in ada.get("whoami")["degraded"])
    assert_one_feed_has_both_workers(cluster, ada)
    assert not provider.rejections
    assert "Traceback" not in cluster.one.log


def test_a_locked_ledger_costs_a_bound_thread_only_its_new_edits(cluster, provider):
    """The second worker then writes no record for some seconds, so no later test may need that."""
    agent = agent_of(account(cluster), provider, model=BOUND_MODEL)
    step(agent, cluster.two, 0)
    with psycopg.connect(cluster.one.env["DATABASE_URL"]) as database:
        database.execute("lock table cg_ledger.proxy_sealedrecord in share mode")
        step(agent, cluster.two, 1)
        assert ["<<cg:" in result for result in step(agent, cluster.two, 2).results.values()] == [False, False]


def test_a_known_token_works_while_postgresql_is_down_and_no_request_is_lost(cluster, postgresql, provider):
    ada = account(cluster)
    ada.ask().raise_for_status()
    ada.requests(1)
    postgresql.stop()
    try:
        assert ada.ask().status_code == 200
        unknown = ada.headers | {"x-context-guru-token": "cg_live_" + "a" * 26}
        assert cluster.one.ask(unknown).is_error
    finally:
        postgresql.start()
    wait_until(lambda: ada.http.get("/api/requests").is_success)
    assert len(ada.requests(2)) == len(provider.charges) == 2
    assert cluster.one.log.count("error connecting") == 1
