"""Django's settings, all derived from the options. Apps read theirs as `settings.PROXY` and the like."""

import os
from dataclasses import replace
from pathlib import Path

from contextguru import storage
from contextguru.options import ServerOptions, from_environment
from contextguru.options.deployment import DeploymentOptions
from contextguru.remembered import choices_at_start
from contextguru.settings.deployment import databases, deployment_settings
from contextguru.settings.hosted import hosted_settings
from dashboard.coldstore.options import ColdOptions
from dashboard.options import DashboardOptions
from proxy.cheap_model import CheapModelOptions
from proxy.options import ProxyOptions
from proxy.pricing import Prices
from tenants.options import HostedOptions, MailOptions
from tenants.signon.options import SignOnOptions
from tenants.upstreams import Upstreams

LOGGING_CONFIG = None

SERVER = from_environment(ServerOptions, os.environ)
PROXY = from_environment(ProxyOptions, os.environ)
CHEAP_MODEL = from_environment(CheapModelOptions, os.environ)
DASHBOARD = from_environment(DashboardOptions, os.environ)
COLD_STORAGE = from_environment(ColdOptions, os.environ)
DEPLOYMENT = from_environment(DeploymentOptions, os.environ)
HOSTED = from_environment(HostedOptions, os.environ)
SIGN_ON = from_environment(SignOnOptions, os.environ)
MAIL = from_environment(MailOptions, os.environ)
UPSTREAMS = Upstreams(HOSTED, os.environ)
if HOSTED.upstreams:
    DASHBOARD = DASHBOARD.hosted()
PRICES = Prices.load(PROXY.model_prices)

DATA_DIR = storage.usable_data_dir(PROXY.data_dir)
CHOICES = replace(
    choices_at_start(PROXY, SERVER),
    captures_content=DASHBOARD.dashboard and DASHBOARD.dashboard_content,
    can_store=DATA_DIR is not None,
)

_package = Path(__file__).resolve().parents[1]
_assets = _package.parent if (_package.parent / "templates").is_dir() else _package

SECRET_KEY = DEPLOYMENT.cg_secret_key.get_secret_value() if DEPLOYMENT.cg_secret_key else storage.secret_key(DATA_DIR)
# contextguru.server.host_check checks Host ahead of Django, for the routes that bypass Django too.
ALLOWED_HOSTS = ["*"]
TIME_ZONE = "UTC"
USE_I18N = False

# daphne is left out: its app imports Twisted, which only our `runserver` needs.
INSTALLED_APPS = [
    "contextguru",
    "django.contrib.staticfiles",
    "ninja",
    "proxy",
    "dashboard",
    "dashboard.inventory",
    "dashboard.toolfilter",
    "dashboard.coldstore",
    "bench",
    "bench.harness",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.middleware.common.CommonMiddleware",
    "dashboard.api.middleware.json_errors",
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
# The modules import one another by name, so a browser must never mix an old one with a new one.
WHITENOISE_MAX_AGE = 0

DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
DATABASE_ROUTERS = ["contextguru.databases.router.Router"]
DATABASES = databases(DEPLOYMENT, DATA_DIR, DASHBOARD, HOSTED.control_db)
CACHES = {"default": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache", "OPTIONS": {"MAX_ENTRIES": 20_000}}}
CHANNEL_LAYERS = {"default": {"BACKEND": "channels.layers.InMemoryChannelLayer"}}

# Where other apps join the dashboard, by dotted path. dashboard/README.md says what each must be.
DASHBOARD_ROUTERS = [
    "dashboard.api.reports.router",
    "dashboard.api.traffic.router",
    "dashboard.api.server.router",
    "dashboard.adapt.api.router",
    "bench.harness.api.router",
    "bench.holdout.api.router",
    "dashboard.inventory.api.router",
    "dashboard.coldstore.api.router",
    "dashboard.cache.keepalive_api.router",
    "dashboard.cache.kvcache_api.router",
]
DASHBOARD_VIEWER = "dashboard.access.local_viewer"
DASHBOARD_CHOICES = "contextguru.server.local_store.LocalStore"
DASHBOARD_ARCHIVE = "dashboard.coldstore.store.ColdStore"
DASHBOARD_QUOTAS = ""
LOCAL_ADMIN = False

globals().update(deployment_settings(DEPLOYMENT, SERVER))
if HOSTED.upstreams:
    globals().update(hosted_settings(globals()))
