import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from contextguru import storage
from dashboard.options import DashboardOptions


def metrics(data_dir, place):
    return storage.databases(data_dir, DashboardOptions(dashboard=True, dashboard_db=str(place)))["metrics"]["NAME"]


def test_importing_the_settings_creates_nothing(tmp_path):
    environ = {"HOME": str(tmp_path), "DASHBOARD": "on", "CG_LOG_FILE": str(tmp_path / "log")}
    subprocess.run([sys.executable, "-B", "-c", "import contextguru.settings.commands"], env=environ, check=True)
    assert list(tmp_path.iterdir()) == []


def test_those_who_start_together_agree_on_one_lasting_key(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        keys = set(pool.map(lambda _: storage.secret_key(tmp_path, keep=True), range(8)))
    assert keys == {(tmp_path / "secret-key").read_text()}


def test_an_emptied_key_is_made_again(tmp_path):
    (tmp_path / "secret-key").touch()
    assert len(storage.secret_key(tmp_path, keep=True)) == len((tmp_path / "secret-key").read_text()) >= 50


def test_the_dashboard_database_moves_alone(tmp_path):
    place = tmp_path / "new folder" / "figures?.db"
    databases = storage.databases(tmp_path, DashboardOptions(dashboard=True, dashboard_db=str(place)))
    assert [each["NAME"] for each in databases.values()] == [tmp_path / "accounts.db", tmp_path / "ledger.db", place]


@pytest.mark.parametrize("place", ["notes.txt/metrics.db", "notes.txt", "."])
def test_an_unusable_dashboard_path_gives_way_to_memory_and_is_left_alone(tmp_path, caplog, place):
    (notes := tmp_path / "notes.txt").write_text("not a database " * 20)
    assert metrics(tmp_path, tmp_path / place) == metrics(tmp_path, ":memory:")
    assert "in memory" in caplog.text
    assert notes.read_text() == "not a database " * 20


def test_memory_is_one_database_for_a_writer_and_its_readers(tmp_path):
    name = metrics(tmp_path, ":memory:")

    def run(statement):
        with closing(sqlite3.connect(name, uri=True, timeout=60, isolation_level=None)) as connection:
            return connection.execute(statement).fetchone()

    run("CREATE TABLE pairs (n)")
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(run, ["INSERT INTO pairs VALUES (1), (-1)", "SELECT total(n) FROM pairs"] * 100))

    assert set(results[1::2]) == {(0,)}
    assert run("SELECT count(*) FROM pairs") == (200,)
