"""Two workers of one service. The second has passwords turned off, as all will once the operator has restarted them."""

import itertools

import pytest

from tests.support.hosted import MANAGER, Hosted
from tests.support.stand_in_issuer import StandInIssuer

_numbers = itertools.count(1)


@pytest.fixture(scope="package")
def issuer():
    with StandInIssuer() as stand_in:
        yield stand_in


@pytest.fixture(scope="package")
def beside(issuer, provider_server):
    env = {
        "OIDC_NAME": "Acme ID",
        "OIDC_MANAGER_GROUPS": "admins, team-admins",
        "OIDC_LEAD_GROUPS": "leads, team-leads",
        "OIDC_TEAM_GROUPS": "7f3a=Payments, team-*",
        "REGISTER_DOMAINS": "example.com",
        "CG_LOG_LEVEL": "debug",
    }
    with Hosted(upstream=provider_server.url, env=issuer.env | env, cheap_passwords=True) as service:
        assert issuer.asked == []
        yield service


@pytest.fixture(scope="package")
def only(beside):
    shared = {name: value for name, value in beside.env.items() if name.startswith(("OIDC", "REGISTER", "DATA_DIR"))}
    with Hosted(env=shared | {"OIDC_ONLY": "true"}) as service:
        yield service


class Visitor:
    """A person at the provider, with a browser."""

    def __init__(self, service, issuer, **claims):
        number = next(_numbers)
        self.service, self.issuer, self.http = service, issuer, service.browser()
        # So that it may go to either worker.
        del self.http.headers["origin"]
        usual = {"sub": f"u{number}", "email": f"person{number}@example.com", "email_verified": True, "groups": []}
        self.claims = usual | claims
        self.email = self.claims["email"]

    def callback(self, to="", sign=None, user_info=None, **claims):
        url = self.http.get("/dashboard/sign-on/", params={"next": to}).headers["location"]
        return self.issuer.approve(url, self.claims | claims, sign, user_info)

    def sign_on(self, **changes):
        self.http.cookies.clear()
        return self.http.get(self.callback(**changes))

    @property
    def account(self):
        """None unless the browser is signed in."""
        return self.http.get("/api/me").json().get("tenant")


@pytest.fixture(scope="package")
def visitor(beside, issuer):
    return lambda service=beside, **claims: Visitor(service, issuer, **claims)


@pytest.fixture(scope="package")
def boss(visitor):
    person = visitor(email=MANAGER, groups=["admins"])
    person.sign_on()
    return person
