"""The options of sign-on."""

import re
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from proxy.options import BaseUrl, CommaList, Duration, EnvironmentOnly, Options, Secret

CALLBACK_PATH = "dashboard/sign-on/callback/"
DISCOVERY_PATH = "/.well-known/openid-configuration"


def _issuer(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme != "https" and parts.hostname not in ("localhost", "127.0.0.1", "::1"):
        raise ValueError("write an https:// URL, since the client secret is sent there")
    if parts.hostname == "login.microsoftonline.com" and re.match(r"/(common|organizations|consumers)\b", parts.path):
        raise ValueError("name your own directory, as in https://login.microsoftonline.com/TENANT_ID/v2.0")
    return url.removesuffix(DISCOVERY_PATH)


def _team_rule(rule: str) -> str:
    if not re.fullmatch(r"[^=*]+(=[^=*]+)?|[^=*]*\*", rule):
        raise ValueError(f"write GROUP, GROUP=TEAM or PREFIX*, not {rule!r}")
    return rule


_Names = Annotated[tuple[str, ...], CommaList, EnvironmentOnly]


class SignOnOptions(Options):
    oidc_issuer: Annotated[Annotated[BaseUrl, AfterValidator(_issuer)] | None, EnvironmentOnly] = None
    """The URL of an OpenID Connect provider. It switches sign-on on, in a hosted service."""
    oidc_client_id: Annotated[str, EnvironmentOnly] = ""
    """This service's id at the provider."""
    oidc_client_secret: Secret = None
    """Its secret there."""
    oidc_name: Annotated[str, EnvironmentOnly] = "your identity provider"
    """What pages call the provider, as in "Sign in with Okta"."""
    oidc_only: Annotated[bool, EnvironmentOnly] = False
    """Turn passwords off, and with them registration forms and resets."""
    oidc_scopes: _Names = ("email", "profile")
    """What to ask for besides `openid`."""
    oidc_session_age: Annotated[Duration, Field(ge=60, le=30 * 86400), EnvironmentOnly] = 12 * 3600
    """How long a browser stays signed in before the provider is asked again."""
    oidc_groups_claim: Annotated[str, EnvironmentOnly] = "groups"
    """The claim that lists a person's groups."""
    oidc_manager_groups: _Names = ()
    """Their members are managers, and nobody else who signs on is."""
    oidc_lead_groups: _Names = ()
    """The same, for team leads."""
    oidc_team_groups: Annotated[tuple[Annotated[str, AfterValidator(_team_rule)], ...], CommaList, EnvironmentOnly] = ()
    """The groups that are teams, each as GROUP, GROUP=TEAM or PREFIX*. The first that fits counts."""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.oidc_issuer and not (self.oidc_client_id and self.oidc_client_secret):
            raise ValueError("OIDC_ISSUER needs OIDC_CLIENT_ID and OIDC_CLIENT_SECRET")
        if not self.oidc_issuer and (self.oidc_only or self.uses_groups):
            raise ValueError(f"{'OIDC_ONLY' if self.oidc_only else 'a list of OIDC groups'} needs OIDC_ISSUER")
        return self

    @property
    def gives_role(self) -> bool:
        return bool(self.oidc_manager_groups or self.oidc_lead_groups)

    @property
    def uses_groups(self) -> bool:
        return self.gives_role or bool(self.oidc_team_groups)
