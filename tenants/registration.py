"""Who may make an account."""

from typing import Literal

from django.conf import settings

from proxy.errors import Refused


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


def first_role(email: str) -> Literal["manager", "user"]:
    """For an address that is verified."""
    return "manager" if email == settings.HOSTED.manager_email else "user"


def require_open(email: str) -> None:
    if registration() == "closed" and email != awaited_manager():
        raise Refused(403, "forbidden", "Registration is closed.")


def is_in_domains(email: str) -> bool:
    allowed, domain = settings.HOSTED.register_domains, email.rpartition("@")[2]
    return not allowed or any(f".{domain}".endswith(f".{each}") for each in allowed)


def require_domain(email: str) -> None:
    if not is_in_domains(email):
        raise Refused(
            403, "forbidden", f"Only addresses at {', '.join(settings.HOSTED.register_domains)} may register."
        )


def described() -> str:
    """Such as "only for addresses at example.com"."""
    domains = ", ".join(settings.HOSTED.register_domains)
    if registration() == "closed":
        return f"closed to all but {awaited_manager()}" if awaited_manager() else "closed"
    if registration() == "invite":
        return f"by invitation, at {domains}" if domains else "by invitation"
    return f"only for addresses at {domains}" if domains else "open"
