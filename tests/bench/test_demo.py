import time

from tests.support import processes
from tests.support.product import BIN, Product, wait_until


def test_the_demo_fills_the_page_keeps_playing_and_leaves_nothing_behind(tmp_path):
    product = Product(env={"TMPDIR": tmp_path})
    product.env["DASHBOARD_DB"] = str(product.home / "mine.db")
    command = [BIN / "context-guru", "demo", "--listen", str(product.port)]
    started = time.time()
    with (product.home / "server.log").open("w") as log:
        product.process = processes.start(command, env=product.env, stdout=log, stderr=log, start_new_session=True)
    try:
        wait_until(lambda: "/dashboard/" in product.log or product.process.poll() is not None)
        stats = product.wait_for("/api/stats", lambda stats: stats["last_ts"] > started * 1000)
        assert stats["first_ts"] < (started - 3 * 86400) * 1000
        assert stats["requests"] == stats["priced_requests"] > 100
        assert stats["total_saved_usd"] > 0
        assert stats["keepalive_pings"] > 0
        assert product.get("/api/adapt/tools")["recommended"] == "all"
        assert product.get("/api/whoami")["simulated"]
        assert product.stop() == 0
        assert "Traceback" not in product.log
        assert [path.name for path in (*product.home.iterdir(), *tmp_path.iterdir())] == ["server.log"]
    finally:
        product.close()
