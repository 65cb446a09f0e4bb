import pytest

from tests.support.hosted import MANAGER, Hosted
from tests.support.provider import write_prices


@pytest.fixture(scope="session")
def service(provider_server, tmp_path_factory):
    """Open to all, with no limits, and recording text."""
    env = {"MODEL_PRICES": write_prices(tmp_path_factory.mktemp("prices")), "CG_LOG_LEVEL": "debug"}
    with Hosted("--dashboard-content", upstream=provider_server.url, env=env, cheap_passwords=True) as hosted:
        yield hosted


@pytest.fixture(scope="session")
def manager(service):
    return service.register(MANAGER.title())


@pytest.fixture
def user(service, provider):
    return service.register()


@pytest.fixture(scope="session")
def bystander(service):
    """A user for tests that leave the account as it was."""
    return service.register()
