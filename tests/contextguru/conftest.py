import pytest

from tests.support.product import SERVERS, Product


@pytest.fixture(scope="session", params=SERVERS)
def served(request):
    """One product under each server, with the dashboard on and all logs copied to `log.jsonl`."""
    env = {"CG_LOG_LEVEL": "debug", "CG_LOG_FILE": "log.jsonl", "CG_LOG_FORMAT": "text"}
    flags = "--dashboard", "--allowed-hosts", "guru.test,.team.test"
    with Product(*flags, env=env, server=request.param, first_start=True) as product:
        yield product


@pytest.fixture
def unstarted():
    product = Product(first_start=True)
    yield product
    product.close()
