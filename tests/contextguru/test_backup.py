import gzip
import json
import shutil
from io import StringIO
from types import SimpleNamespace

import pytest
from django.core.management import call_command
from django.db import connections

from contextguru.databases.backup import back_up, restore
from dashboard.capture.writer import write
from dashboard.models import Request
from proxy.errors import GuruError
from proxy.models import Salt
from tenants.models import Tenant
from tenants.services import tokens
from tests.support.agent import Agent, bash, long_log
from tests.support.hosted import MANAGER, Hosted
from tests.support.outcomes import traffic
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


@pytest.fixture
def history():
    write(traffic(sessions=3, turns=80, content=True))
    owner = Tenant.objects.create_account("o'brien@example.com", password_hash="!")
    tokens.issue(owner, owner, "tab\t, backslash \\N, \u2028 and\nü")
    Salt.objects.create(tenant="", value=bytes(range(256)))


def as_django_dumps_it():
    call_command(
        "dumpdata", exclude=["contenttypes", "auth.permission"], database="default", stdout=(out := StringIO())
    )
    for alias in ("ledger", "metrics"):
        call_command("dumpdata", database=alias, stdout=out)
    return out.getvalue()


def empty_the_tables():
    for alias in connections:
        call_command("flush", database=alias, interactive=False, verbosity=0)


@pytest.mark.django_db(transaction=True, databases="__all__")
def test_every_value_of_every_table_comes_back(history, tmp_path):
    before, rows = as_django_dumps_it(), back_up(tmp_path / "backup")
    empty_the_tables()
    assert restore(tmp_path / "backup") == rows and rows["metrics"] > 500
    assert as_django_dumps_it() == before
    newest = Request.objects.latest("id").id
    write(traffic(sessions=1, turns=1, seed=99))
    assert Request.objects.latest("id").id > newest


def with_a_run(change):
    def damage(lines):
        at = next(at for at, line in enumerate(lines) if b"dashboard.requestcomponent" in line)
        row = json.loads(lines[at])
        row["fields"] |= change
        return gzip.compress(b"\n".join([*lines[:at], json.dumps(row).encode(), *lines[at + 1 :]]))

    return damage


@pytest.mark.django_db(transaction=True, databases="__all__")
def test_a_damaged_dump_loads_nothing_into_any_database(history, tmp_path):
    back_up(backup := tmp_path / "backup")
    empty_the_tables()
    empty, whole = as_django_dumps_it(), (dump := backup / "metrics.jsonl.gz").read_bytes()
    for damage in (
        with_a_run({"request": 10**9}),
        with_a_run({"colour": "red"}),
        lambda lines: gzip.compress(b"\n".join([*lines[:-1], lines[-1][:30]])),
        lambda lines: gzip.compress(b"\n".join([*lines[:-1], lines[0]])),
        lambda lines: whole[:-100],
        lambda lines: whole[:500] + bytes(100) + whole[600:],
    ):
        dump.write_bytes(damage(gzip.decompress(whole).splitlines()))
        with pytest.raises(GuruError, match="cannot restore"):
            restore(backup)
        assert as_django_dumps_it() == empty
