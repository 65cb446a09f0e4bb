"""What `--upstreams` adds to the settings."""

import os
from collections.abc import Mapping
from typing import Any

from proxy.errors import BadOption
from tenants.options import MailOptions

APPS = [
    "tenants",
    "tenants.budgets",
    "tenants.locks",
    "tenants.once",
    "tenants.strategies",
    "django.contrib.admin.apps.SimpleAdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
]
ROUTERS = [
    "tenants.api.signin.router",
    "tenants.api.me.router",
    "tenants.api.managers.router",
    "tenants.api.devices.router",
    "tenants.api.provisioning.router",
    "tenants.api.feedback.router",
    "tenants.budgets.api.router",
    "tenants.locks.api.router",
    "tenants.strategies.api.router",
    "tenants.strategies.campaigns_api.router",
]
_LOCAL_ONLY = ("IDLE_EXIT", "CONTEXT_GURU_DUMP", "CONTEXT_GURU_CAPTURE", "SERVER_KEYS", "PROXY_TOKEN")


def hosted_settings(local: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that differ from a local proxy's."""
    for name in _LOCAL_ONLY:
        if os.environ.get(name, "").strip().lower() not in ("", "0", "0s", "false", "off", "no"):
            raise BadOption(f"{name} is for a local proxy, and cannot be used with --upstreams")
    if local["DATA_DIR"] is None:
        raise BadOption("a hosted service needs a data directory that it can write to; choose one with --data-dir")
    return {
        "DASHBOARD_VIEWER": "tenants.viewer.hosted_viewer",
        "DASHBOARD_CHOICES": "tenants.adapt.HostedStore",
        "DASHBOARD_QUOTAS": "tenants.services.quotas.row_quotas",
        "DASHBOARD_ROUTERS": [*local["DASHBOARD_ROUTERS"], *ROUTERS],
        "CSRF_FAILURE_VIEW": "tenants.pages.dead_ends.stale_form",
        "LOGIN_URL": "sign-in",
        "SECURE_PROXY_SSL_HEADER": ("HTTP_X_FORWARDED_PROTO", "https"),
        "DATA_UPLOAD_MAX_MEMORY_SIZE": 256 << 10,
        **account_settings(local, hosted=True),
        **_mail_settings(local["MAIL"]),
    }


def account_settings(local: Mapping[str, Any], *, hosted: bool) -> dict[str, Any]:
    """Signing in, and the admin site, whose views check for forgery themselves."""
    [templates] = local["TEMPLATES"]
    processors = [
        *templates["OPTIONS"]["context_processors"],
        "django.contrib.auth.context_processors.auth",
        "django.contrib.messages.context_processors.messages",
        *(["tenants.pages.access.hosted_shell"] if hosted else []),
    ]
    return {
        "INSTALLED_APPS": [*local["INSTALLED_APPS"], *APPS],
        "MIDDLEWARE": [
            *local["MIDDLEWARE"],
            *(["tenants.middleware.HostedMiddleware", "tenants.once.middleware.OnceMiddleware"] if hosted else []),
            "django.contrib.sessions.middleware.SessionMiddleware",
            *(["django.middleware.csrf.CsrfViewMiddleware"] if hosted else []),
            "django.contrib.auth.middleware.AuthenticationMiddleware",
            "django.contrib.messages.middleware.MessageMiddleware",
            "django.middleware.clickjacking.XFrameOptionsMiddleware",
        ],
        "TEMPLATES": [templates | {"OPTIONS": templates["OPTIONS"] | {"context_processors": processors}}],
        "AUTH_USER_MODEL": "tenants.Tenant",
        "AUTH_PASSWORD_VALIDATORS": [{"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"}],
        "PASSWORD_HASHERS": ["tenants.hashers.Argon2idHasher"],
        "SESSION_ENGINE": "tenants.sessions",
        "SESSION_COOKIE_NAME": "cg_dash",
        "SESSION_COOKIE_AGE": 30 * 86400,
    }


def _mail_settings(mail: MailOptions) -> dict[str, Any]:
    return {
        "EMAIL_BACKEND": "tenants.mail.SmtpBackend" if mail.cg_smtp_host else "tenants.mail.SinkBackend",
        "DEFAULT_FROM_EMAIL": mail.cg_smtp_from,
    }
