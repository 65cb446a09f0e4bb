"""Django's settings, all derived from the options. Apps read theirs as `settings.PROXY` and the like."""

import os
from pathlib import Path

from contextguru.options import from_environment
from dashboard.options import DashboardOptions
from proxy.options import ProxyOptions

PROXY = from_environment(ProxyOptions, os.environ)
DASHBOARD = from_environment(DashboardOptions, os.environ)

_package = Path(__file__).resolve().parents[1]
_assets = _package.parent if (_package.parent / "templates").is_dir() else _package

SECRET_KEY = os.urandom(32).hex()
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
TIME_ZONE = "UTC"
USE_I18N = False

INSTALLED_APPS = [
    "contextguru",
    "daphne",
    "django.contrib.staticfiles",
    "ninja",
    "proxy",
    "dashboard",
    "bench",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.middleware.common.CommonMiddleware",
]
ROOT_URLCONF = "contextguru.urls"
ASGI_APPLICATION = "contextguru.asgi.application"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_assets / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {"context_processors": ["django.template.context_processors.request"]},
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [_assets / "static"]
WHITENOISE_USE_FINDERS = True

DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
DATABASE_ROUTERS = ["contextguru.router.Router"]
DATABASES = {
    alias: {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": PROXY.data_dir / f"{name}.db",
        "CONN_MAX_AGE": None if alias == "ledger" else 0,
        "OPTIONS": {
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL",
            "transaction_mode": "IMMEDIATE",
        },
    }
    for alias, name in (("default", "accounts"), ("ledger", "ledger"), ("metrics", "metrics"))
}
CHANNEL_LAYERS = {"default": {"BACKEND": "channels.layers.InMemoryChannelLayer"}}
