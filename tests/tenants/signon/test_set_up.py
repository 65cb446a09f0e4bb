"""Options, deployment checks, and the ways of particular providers."""

import pytest
from django.core.management import call_command

from contextguru.options import from_environment
from contextguru.options.deployment import DeploymentOptions
from proxy.errors import BadOption, Refused
from tenants.options import HostedOptions
from tenants.signon import accounts, checks, claims
from tenants.signon.options import SignOnOptions

USUAL = {
    "OIDC_ISSUER": "https://id.example.com",
    "OIDC_CLIENT_ID": "guru",
    "OIDC_CLIENT_SECRET": "a secret",
    "PUBLIC_URL": "https://guru.example.com",
    "REGISTER_DOMAINS": "example.com",
}
GOOGLE = {"OIDC_ISSUER": "https://accounts.google.com/"}
ADA = {"sub": "1", "email": "ada@example.com"}
PERSON = claims.Person(subject="1", email="ada@example.com", name="", groups=frozenset())


@pytest.fixture
def configure(settings):
    def configure(variables):
        for name, model in {"SIGN_ON": SignOnOptions, "DEPLOYMENT": DeploymentOptions, "HOSTED": HostedOptions}.items():
            setattr(settings, name, from_environment(model, USUAL | variables))

    return configure


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"OIDC_CLIENT_SECRET": ""}, "needs OIDC_CLIENT_ID and OIDC_CLIENT_SECRET"),
        ({"OIDC_ISSUER": "", "OIDC_ONLY": "true"}, "OIDC_ONLY needs OIDC_ISSUER"),
        ({"OIDC_ISSUER": "http://id.example.com"}, "OIDC_ISSUER: write an https://"),
        ({"OIDC_ISSUER": "https://login.microsoftonline.com/common/v2.0"}, "your own directory"),
        ({"OIDC_TEAM_GROUPS": "a,b*=c"}, "OIDC_TEAM_GROUPS: write GROUP"),
    ],
)
def test_a_bad_option_is_named(configure, variables, message):
    with pytest.raises(BadOption, match=message):
        configure(variables)


@pytest.mark.parametrize(
    ("variables", "found"),
    [
        (GOOGLE, []),
        ({"PUBLIC_URL": ""}, ["signon.E001"]),
        (GOOGLE | {"REGISTER_DOMAINS": "", "CG_REGISTER": "open"}, ["signon.E002"]),
        (GOOGLE | {"OIDC_MANAGER_GROUPS": "admins"}, ["signon.E003"]),
        ({"REGISTER_DOMAINS": ""}, ["signon.W001"]),
        ({"OIDC_ONLY": "true", "CG_REGISTER": "invite", "CG_REGISTER_CODE": "x"}, ["signon.W002"]),
    ],
)
def test_the_deployment_check_names_a_bad_set_up(configure, variables, found):
    configure(variables)
    assert [message.id for message in checks.check_options()] == found


def test_the_deployment_check_asks_the_provider(configure, issuer):
    configure({"OIDC_ISSUER": f"{issuer.url}/.well-known/openid-configuration"})
    assert checks.check_provider() == []
    configure({"OIDC_ISSUER": f"{issuer.url}/other"})
    assert f"The issuer '{issuer.url}'" in checks.check_provider()[0].hint


@pytest.mark.parametrize(
    ("variables", "sources", "is_verified"),
    [
        ({}, [ADA | {"xms_edov": True}], True),
        ({}, [ADA | {"preferred_username": "ada@example.com"}], False),
        ({}, [ADA | {"email_verified": "true"}], True),
        ({}, [ADA, ADA | {"email_verified": True}], True),
        (GOOGLE, [ADA | {"email_verified": True, "hd": "example.com"}], True),
        (GOOGLE, [ADA | {"email_verified": True}], False),
    ],
)
def test_each_provider_vouches_for_an_address_in_its_own_way(configure, variables, sources, is_verified):
    configure(variables)
    assert claims.person(sources).email == ("ada@example.com" if is_verified else None)


@pytest.mark.django_db
@pytest.mark.parametrize(
    "variables",
    [{"REGISTER_DOMAINS": ""}, {"CG_REGISTER": "closed"}, {"CG_REGISTER": "invite", "CG_REGISTER_CODE": "x"}],
)
def test_where_registration_is_not_open_only_an_existing_account_signs_on(configure, django_user_model, variables):
    configure(variables)
    with pytest.raises(Refused, match="Registration"):
        accounts.admit(PERSON)
    existing = django_user_model.objects.create_account(PERSON.email, password_hash="!")
    assert accounts.admit(PERSON) == existing


@pytest.mark.django_db
def test_a_subject_means_nothing_at_another_issuer_and_an_address_moves_over(configure):
    configure({})
    ada = accounts.admit(PERSON)
    configure({"OIDC_ISSUER": "https://new.example.com"})
    assert accounts.admit(claims.Person("1", "bob@example.com", "", None)) != ada
    assert accounts.admit(claims.Person("2", ada.email, "", None)) == ada


@pytest.mark.django_db
def test_a_role_for_which_no_groups_are_named_is_given_by_hand(configure, django_user_model):
    configure({"OIDC_MANAGER_GROUPS": "admins"})
    django_user_model.objects.create_account(PERSON.email, password_hash="!", role="lead")
    assert accounts.admit(PERSON).role == "lead"


@pytest.mark.django_db
def test_a_leavers_address_does_not_open_their_account_until_it_is_unlinked(configure):
    configure({})
    ada, namesake = accounts.admit(PERSON), claims.Person("2", PERSON.email, "", None)
    with pytest.raises(Refused, match="belongs to another user"):
        accounts.admit(namesake)
    call_command("unlinksignon", "Ada@example.com")
    assert accounts.admit(namesake) == ada
