import pytest

from contextguru.options import ServerOptions, from_environment
from contextguru.options.deployment import DeploymentOptions
from tenants.options import HostedOptions
from tenants.registration import registration
from tests.support.hosted import MANAGER, PASSWORD, Hosted


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, "open"),
        ({"LISTEN_ADDR": "[::1]:4000"}, "open"),
        ({"LISTEN_ADDR": ":4000"}, "closed"),
        ({"PUBLIC_URL": "https://guru.example.com"}, "closed"),
        ({"ALLOWED_HOSTS": "guru.example.com"}, "closed"),
        ({"TRUSTED_PROXIES": "127.0.0.1"}, "closed"),
        ({"LISTEN_ADDR": ":4000", "REGISTER_DOMAINS": "example.com"}, "open"),
        ({"LISTEN_ADDR": ":4000", "CG_REGISTER": "Open"}, "open"),
        ({"CG_REGISTER": "closed", "REGISTER_DOMAINS": "example.com"}, "closed"),
    ],
)
def test_registration_is_open_only_if_asked_for_or_on_loopback_alone(settings, variables, expected):
    for name, model in {"SERVER": ServerOptions, "DEPLOYMENT": DeploymentOptions, "HOSTED": HostedOptions}.items():
        setattr(settings, name, from_environment(model, variables))
    assert registration() == expected


def test_a_service_that_others_can_reach_lets_only_its_manager_register():
    with Hosted("--allowed-hosts", "guru.test") as service:
        refused = service.browser().post("/api/register", json={"email": "eve@example.com", "password": PASSWORD})
        assert (refused.status_code, service.get("/api/whoami")["register"]) == (403, "closed")
        assert service.register(MANAGER).get("tenants")["tenants"][0]["role"] == "manager"
