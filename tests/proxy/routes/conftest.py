import pytest

from tests.support.clouds import AWS_LOGIN, Cloud
from tests.support.product import Product


@pytest.fixture(autouse=True)
def no_real_login(monkeypatch, tmp_path):
    """For the SDKs, which run in this process."""
    for name, value in (AWS_LOGIN | {"AWS_EC2_METADATA_DISABLED": "true", "HOME": str(tmp_path)}).items():
        monkeypatch.setenv(name, value)
    for name in ("AWS_PROFILE", "AWS_REGION", "AWS_DEFAULT_REGION", "AWS_BEARER_TOKEN_BEDROCK"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def cloud(provider):
    provider.handler = Cloud(provider)
    return provider.handler


@pytest.fixture(scope="session")
def cloud_proxy(provider_server):
    url = provider_server.url
    env = (
        AWS_LOGIN
        | {"CG_LOG_LEVEL": "debug"}
        | dict.fromkeys(("MANTLE_UPSTREAM", "FOUNDRY_UPSTREAM"), f"{url}/anthropic")
    )
    with Product("--preset", "codesafe", "--dashboard", upstream=url, env=env) as product:
        yield product


@pytest.fixture
def product(cloud_proxy, cloud):
    return cloud_proxy
