import pytest

from tests.support.product import SERVERS, Product


@pytest.fixture(scope="session", params=SERVERS)
def served(request):
    """One product under each server, with the dashboard on and all logs copied to `log.jsonl`."""
    env = {"CG_LOG_LEVEL": "debug", "CG_LOG_FILE": "log.jsonl", "CG_LOG_FORMAT": "text"}
    with Product("--dashboard", "--allowed-hosts", "guru.test,.team.test", env=env, server=request.param) as product:
        yield product


@pytest.fixture
def unstarted():
    product = Product()
    yield product
    product.close()
