"""What `check --deploy` says of sign-on."""

from typing import Any

from django.conf import settings
from django.core import checks

from tenants.registration import registration
from tenants.signon import provider
from tenants.signon.claims import GOOGLE


@checks.register(checks.Tags.security, deploy=True)
def check_options(**_: Any) -> list[checks.CheckMessage]:
    options = settings.SIGN_ON
    is_google, to_all = options.oidc_issuer == GOOGLE, registration() == "open" and settings.HOSTED.anyone_may_register
    findings = [
        (
            not settings.DEPLOYMENT.public_url,
            checks.Error("Sign-on has no fixed callback address.", "Set PUBLIC_URL.", id="signon.E001"),
        ),
        (
            is_google and to_all,
            checks.Error("Anyone with a Google account gets in.", "Set REGISTER_DOMAINS.", id="signon.E002"),
        ),
        (
            is_google and options.uses_groups,
            checks.Error("Google sends no groups.", "Set roles and teams on the Tenants tab.", id="signon.E003"),
        ),
        (
            registration() == "closed" and not settings.HOSTED.cg_register,
            checks.Warning(
                "Nobody new can sign on.", "Set REGISTER_DOMAINS, or CG_REGISTER=closed to mean it.", id="signon.W001"
            ),
        ),
        (
            registration() == "invite" and options.oidc_only,
            checks.Warning(
                "OIDC_ONLY leaves nowhere to enter an invitation code.",
                "Unset CG_REGISTER, and set REGISTER_DOMAINS.",
                id="signon.W002",
            ),
        ),
    ]
    return [message for applies, message in findings if applies]


@checks.register(checks.Tags.security, deploy=True)
def check_provider(**_: Any) -> list[checks.CheckMessage]:
    try:
        provider.discover()
    except provider.FAILURES as error:
        return [checks.Error("No provider can be used at OIDC_ISSUER.", provider.cause(error), id="signon.E004")]
    return []
