import gc
import signal

import pytest
from hypothesis import settings

from tests.support.provider import FakeProvider
from tests.support.servers import PostgreSQL

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
# Collecting the tests makes little garbage, and looking for it among so many modules is slow.
gc.disable()
# A shell has its background jobs ignore SIGINT, and the processes that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def provider_server():
    """One simulated provider for the whole run, for servers that outlive a test. Tests ask for `provider`."""
    with FakeProvider() as server:
        yield server


@pytest.fixture
def provider(provider_server):
    provider_server.reset()
    yield provider_server
    # Fixtures of a wider scope use it too.
    provider_server.reset()


@pytest.fixture(scope="session")
def postgresql():
    with PostgreSQL() as server:
        yield server


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """The longest test starts first, so that the other workers do not wait for it at the end."""
    items.sort(key=lambda item: item.path.name != "test_postgresql.py")


def pytest_collection_finish():
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()
