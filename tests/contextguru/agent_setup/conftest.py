import pytest

from tests.support.product import NO_UPSTREAM, copy_empty_databases
from tests.support.provider import FakeProvider
from tests.support.user import User


@pytest.fixture(scope="session")
def gateway():
    with FakeProvider() as provider:
        yield provider


@pytest.fixture(scope="session")
def shared_data(tmp_path_factory):
    """Users with this data directory share one proxy, which spares a start for each test."""
    owner = User(tmp_path_factory.mktemp("owner"))
    copy_empty_databases(owner.data_dir)
    yield owner.data_dir
    owner.kill_proxies()


@pytest.fixture
def user(tmp_path, gateway, shared_data):
    gateway.reset()
    return User(tmp_path, upstream=gateway.url, data_dir=shared_data)


@pytest.fixture
def newcomer(tmp_path, gateway):
    """Has no proxy yet."""
    gateway.reset()
    user = User(tmp_path, upstream=gateway.url)
    copy_empty_databases(user.data_dir)
    yield user
    user.kill_proxies()


@pytest.fixture
def home(tmp_path, monkeypatch):
    """For the parts that run in this process."""
    monkeypatch.setattr(
        "os.environ", {"HOME": str(tmp_path), "ANTHROPIC_UPSTREAM": NO_UPSTREAM, "OPENAI_UPSTREAM": NO_UPSTREAM}
    )
    (tmp_path / "project" / ".git").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path
