"""Talking to the provider. Authlib checks state, PKCE, signature, issuer, audience, expiry and nonce."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import requests
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client.errors import MismatchingIssuerError, MismatchingStateError
from authlib.integrations.django_client import DjangoIntegration, DjangoOAuth2App
from django.conf import settings
from django.db import connections
from django.http import HttpRequest
from joserfc.errors import JoseError

from proxy.errors import Refused
from tenants.signon import claims
from tenants.signon.options import DISCOVERY_PATH

log = logging.getLogger(__name__)

TIMEOUT_S = 5
FAILURES = (requests.RequestException, AuthlibBaseError, JoseError, ValueError)
_ENDPOINTS = ("authorization_endpoint", "token_endpoint", "jwks_uri")


def discover() -> DjangoOAuth2App:
    """A new client each time: an outage shows before anyone is sent there, and a withdrawn key is never believed."""
    options = settings.SIGN_ON
    assert options.oidc_issuer and options.oidc_client_secret
    client = DjangoOAuth2App(
        DjangoIntegration("provider"),
        client_id=options.oidc_client_id,
        client_secret=options.oidc_client_secret.get_secret_value(),
        server_metadata_url=options.oidc_issuer + DISCOVERY_PATH,
        client_kwargs={
            "scope": " ".join(dict.fromkeys(("openid", *options.oidc_scopes))),
            "code_challenge_method": "S256",
            "default_timeout": TIMEOUT_S,
        },
    )
    metadata = client.load_server_metadata()
    if missing := [name for name in _ENDPOINTS if not metadata.get(name)]:
        raise ValueError(f"its discovery document has no {missing[0]}")
    if "client_secret_basic" not in metadata.get("token_endpoint_auth_methods_supported", ["client_secret_basic"]):
        client.client_kwargs["token_endpoint_auth_method"] = "client_secret_post"
    return client


def cause(error: Exception) -> str:
    """For the operator, on one line: anyone can write an error into the callback's address."""
    return f"{type(error).__name__}: {''.join(filter(str.isprintable, str(error)))}"


@contextmanager
def _asking() -> Iterator[DjangoOAuth2App]:
    # Agents' requests need the pool's connections, so none is held while a provider hangs.
    connections.close_all()
    try:
        yield discover()
    except FAILURES as error:
        log.warning("A sign-on failed: %s", cause(error))
        raise _refusal(error) from None


def _refusal(error: Exception) -> Refused:
    name, code = settings.SIGN_ON.oidc_name, getattr(error, "error", "")
    if isinstance(error, requests.RequestException) or code in ("server_error", "temporarily_unavailable"):
        text = f"This service cannot reach {name}. Agents and open sessions are not affected. Try again later."
        return Refused(503, "provider_down", text)
    if isinstance(error, MismatchingStateError) or code == "invalid_grant":
        return Refused(400, "stale", "That sign-on has expired, was already used, or began in another browser.")
    if code == "access_denied":
        return Refused(403, "forbidden", f"You cancelled, or {name} does not let you use this service.")
    if isinstance(error, MismatchingIssuerError) or code in ("invalid_client", "unauthorized_client", "invalid_scope"):
        return Refused(
            502, "set_up", "Sign-on is set up wrongly. Tell whoever runs this service: its log has the cause."
        )
    return Refused(401, "auth", f"The answer from {name} could not be trusted. This service's log has the cause.")


def begin(request: HttpRequest, callback: str) -> tuple[str, str]:
    """Where to send the browser, and the state that it will bring back."""
    with _asking() as client:
        asked = client.create_authorization_url(callback)
    client.save_authorize_data(request, redirect_uri=callback, **asked)
    return asked["url"], asked["state"]


def finish(request: HttpRequest) -> claims.Person:
    with _asking() as client:
        token = client.authorize_access_token(request, leeway=60)
        if "id_token" not in token:
            raise ValueError("the provider sent no ID token")
        sources: list[dict[str, Any]] = [token["userinfo"]]
        # Okta, for one, leaves groups and email_verified out of the ID token.
        if not claims.is_enough(sources[0]) and client.server_metadata.get("userinfo_endpoint"):
            sources.append(client.userinfo(token=token))
        return claims.person(sources)
