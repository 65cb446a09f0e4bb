import os

import pytest

from tests.support.agent import Agent
from tests.support.product import Product, wait_until


@pytest.fixture(autouse=True)
def _usual_umask():
    earlier = os.umask(0o022)
    yield
    os.umask(earlier)


def test_what_is_stored_is_private_in_an_open_directory_and_other_files_are_left_alone(provider):
    def files():
        return [path for path in folder.rglob("*") if path.is_file() and path.stat().st_size]

    def readable():
        return [path.name for path in files() if path.stat().st_mode & 0o077]

    env = {"CG_LOG_FILE": "data/guru.log", "DASHBOARD_DB": "data/elsewhere.sqlite"}
    product = Product("--dashboard", upstream=provider.url, env=env)
    (folder := product.data_dir).mkdir(0o755)
    (folder / "notes.txt").write_text("Mine")
    with product:
        Agent(provider, product.url).turn()
        assert (readable(), (folder / "ledger.db-wal").exists()) == (["notes.txt"], True)
        product.kill()
        for path in files():
            path.chmod(0o644)
        product.start()
        assert readable() == ["notes.txt"]
        (folder / "guru.log").unlink()
        product.http.get("/a-page-whose-absence-is-logged")
        wait_until(lambda: folder / "guru.log" in files())
        (folder / "copy").mkdir(0o755)
        assert product.run("context-guru", "backup", "data/copy").returncode == 0
        assert readable() == ["notes.txt"]
