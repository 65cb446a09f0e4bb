import gzip
import shutil
from types import SimpleNamespace

import pytest

from tests.support.agent import Agent, bash, long_log
from tests.support.hosted import MANAGER, Hosted
from tests.support.product import wait_until
from tests.support.provider import BOUND_MODEL


@pytest.fixture(scope="module")
def backed_up(provider_server):
    """A service on SQLite, backed up while it runs and in the middle of a conversation."""
    provider_server.reset()
    with Hosted("--dashboard-content", upstream=provider_server.url) as service:
        boss = service.register(MANAGER)
        boss.http.patch(f"/api/tenants/{boss.id}", json={"config_yaml": "pipeline: [collapse]"}).raise_for_status()
        agent = Agent(provider_server, service.url, model=BOUND_MODEL, headers={"x-context-guru-token": boss.token})
        for seed in range(3):
            agent.turn(bash())
            agent.answer(long_log(400, seed))
        newest = boss.requests(3)[0]["id"]
        wait_until(lambda: boss.get("tenants")["tenants"][0]["spent_usd"] == pytest.approx(provider_server.bill))

        def history():
            return (
                boss.get("requests"),
                boss.get(f"requests/{newest}"),
                boss.get("me/audit"),
                boss.get("tenants")["tenants"][0]["spent_usd"],
            )

        result = service.run("context-guru", "backup", "first")
        assert result.returncode == 0, result.stderr
        yield SimpleNamespace(service=service, boss=boss, agent=agent, history=history, before=history())


def test_a_move_to_postgresql_and_a_restore_from_it_keep_accounts_history_and_ledger(
    backed_up, postgresql, provider_server
):
    service, agent = backed_up.service, backed_up.agent
    assert backed_up.before[1]["request"]["content"]
    service.kill()
    service.env |= {"DATABASE_URL": postgresql.new_database(), "DATA_DIR": str(service.home / "second")}
    for command in (("restore", "first"), ("backup", "from-postgresql")):
        assert service.run("context-guru", *command).stderr == ""
    for again_on_sqlite in (False, True):
        if again_on_sqlite:
            service.kill()
            service.env |= {"DATABASE_URL": "", "DATA_DIR": str(service.home / "third")}
            assert service.run("context-guru", "restore", "from-postgresql").stderr == ""
        service.start()
        assert backed_up.history() == backed_up.before
        # The provider refuses this turn unless every earlier edit is repeated from the ledger.
        turn = agent.fork().turn("Done.")
        assert ["<<cg:" in result for result in turn.results.values()] == [True] * 3
        assert backed_up.boss.requests(4)
    assert not provider_server.rejections


def test_a_restore_never_overwrites_and_takes_all_or_nothing(backed_up):
    service = backed_up.service
    assert "is not empty" in service.run("context-guru", "restore", "first").stderr
    dump = shutil.copytree(service.home / "first", service.home / "cut") / "metrics.jsonl.gz"
    dump.write_bytes(gzip.compress(b"".join(gzip.decompress(dump.read_bytes()).splitlines(True)[:2])))
    service.env |= {"DATABASE_URL": "", "DATA_DIR": str(service.home / "fourth")}
    assert "nothing was restored" in service.run("context-guru", "restore", "cut").stderr
    assert service.run("context-guru", "restore", "first").stdout.startswith("Restored")
