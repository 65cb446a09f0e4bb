"""Who may make an account."""

from typing import Literal

from django.conf import settings


def registration() -> Literal["open", "invite", "closed"]:
    """With no setting it is closed, unless nobody but this machine's users can get here."""
    options, server, deployment = settings.HOSTED, settings.SERVER, settings.DEPLOYMENT
    if options.cg_register:
        return options.cg_register
    behind_a_front = deployment.public_url or deployment.trusted_proxies or server.allowed_hosts
    return "open" if options.register_domains or (server.listen.on_loopback and not behind_a_front) else "closed"


def awaited_manager() -> str:
    """The address that may register where only the default has closed registration, or none."""
    return "" if settings.HOSTED.cg_register else settings.HOSTED.manager_email
