import pytest

from tests.support.product import Product
from tests.support.provider import write_prices


@pytest.fixture(scope="session")
def servers(provider_server, tmp_path_factory):
    """Starts each server when it is first asked for."""
    started, prices = {}, write_prices(tmp_path_factory.mktemp("prices"))

    def server(name):
        if name not in started:
            flags = ("--preset", "codesafe", "--dashboard")
            env = {"MODEL_PRICES": prices, "CG_LOG_LEVEL": "debug"}
            started[name] = Product(*flags, upstream=provider_server.url, env=env, server=name).start()
        return started[name]

    yield server
    for product in started.values():
        product.close()


@pytest.fixture
def product(servers, provider):
    return servers("uvicorn")


@pytest.fixture(params=["uvicorn", "daphne"])
def either(request, servers, provider):
    return servers(request.param)
