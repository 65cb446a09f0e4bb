"""What a server prints once it is ready."""

from importlib.metadata import version

from django.conf import settings
from django.db import connections
from rich.console import Console
from rich.text import Text

from contextguru.options import is_loopback
from dashboard.adapt.in_force import server_config
from tenants import registration
from tenants.signon.options import CALLBACK_PATH


def print_banner() -> None:
    listen, config = settings.SERVER.listen, server_config()
    deployment = settings.DEPLOYMENT
    url = deployment.public_url or listen.url
    does = ", ".join(config.pipeline) or f"preset {config.preset}"
    lines = {
        "Dashboard": f"{url}/dashboard/" if settings.DASHBOARD.dashboard else "off; --dashboard turns it on",
        "Claude Code": f"ANTHROPIC_BASE_URL={url}/anthropic ENABLE_TOOL_SEARCH=true claude",
        "OpenAI clients": f"OPENAI_BASE_URL={url}/openai/v1",
    }
    if settings.HOSTED.upstreams:
        does = "hosted"
        lines = {"Dashboard": lines["Dashboard"], "Admin site": f"{url}/admin/"}
        lines["Registration"] = registration.described()
        if issuer := settings.SIGN_ON.oidc_issuer:
            passwords = "in place of" if settings.SIGN_ON.oidc_only else "beside"
            lines["Sign-on"] = f"{issuer}, {passwords} passwords; it must redirect to {url}/{CALLBACK_PATH}"
        if strategy := _default_pinging():
            lines["Cache"] = f"kept warm by {strategy}; a manager turns that off in the default configuration"
        if not (settings.MAIL.cg_smtp_host or settings.MAIL.cg_mail_dev_sink or settings.SIGN_ON.oidc_only):
            lines["Note"] = "nobody can register or sign in with a password until CG_SMTP_HOST is set"
    elif not is_loopback(listen.host) and not settings.SERVER.proxy_token:
        lines["Note"] = "other machines can use this proxy; PROXY_TOKEN restricts it"
    if settings.LOCAL_ADMIN and settings.DASHBOARD.dashboard:
        lines["Admin site"] = f"{url}/admin/"
    if deployment.database_url:
        lines["Database"] = f"{settings.DATABASES['default']['NAME']} on PostgreSQL, from DATABASE_URL"
    if deployment.workers > 1:
        lines["Workers"] = str(deployment.workers)
    console = Console(highlight=False, soft_wrap=True)
    title = f"context-guru {version('context-guru')}"
    console.print(Text.assemble((title, "bold"), f" is listening on {listen} ({does}, {config.mode} mode)"))
    for label, value in lines.items():
        console.print(Text.assemble((f"  {label:<16}", "dim"), (value, "cyan")))


def _default_pinging() -> str:
    """The strategy of an account that has chosen none, if it pings."""
    # These models exist only in a hosted service.
    from tenants.models import Service
    from tenants.services.configs import in_force

    cache = in_force("", Service.current().default_config).cache
    connections.close_all()
    return cache.strategy if cache.keepalive else ""
