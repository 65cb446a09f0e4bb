"""What DATABASE_URL, REDIS_URL and --public-url change in the settings."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import dj_database_url

from contextguru import storage
from contextguru.options import ServerOptions
from contextguru.options.deployment import DeploymentOptions
from dashboard.options import DashboardOptions
from proxy.errors import BadOption

SCHEMAS = {"default": "cg_accounts", "ledger": "cg_ledger", "metrics": "cg_metrics"}
"""Each alias needs a schema of its own, because each keeps its own record of applied migrations."""
POOL_SIZE = 10


def _require(module: str, variable: str) -> None:
    if not find_spec(module):
        raise BadOption(f"{variable} needs more packages: install 'context-guru[hosted]'")


def databases(
    options: DeploymentOptions, data_dir: Path | None, dashboard: DashboardOptions, control_db: Path | None
) -> dict[str, dict[str, Any]]:
    if options.database_url:
        if dashboard.dashboard_db or control_db:
            raise BadOption("DATABASE_URL takes the place of --dashboard-db and --control-db; give one or the other")
        return _postgresql(options.database_url.get_secret_value())
    if options.workers > 1 and (data_dir is None or dashboard.dashboard_db == ":memory:"):
        raise BadOption("--workers above 1 cannot share a database that is in memory")
    return storage.databases(data_dir, dashboard, control_db)


def _postgresql(url: str) -> dict[str, dict[str, Any]]:
    _require("psycopg_pool", "DATABASE_URL")
    try:
        server: dict[str, Any] = dict(dj_database_url.parse(url, conn_health_checks=True))
    except ValueError:
        raise BadOption("DATABASE_URL: cannot be read; percent-encode the special characters in it") from None
    if not server["NAME"]:
        raise BadOption("DATABASE_URL: name the database, as in postgresql://user@host/context_guru")

    def database(alias: str, patience_s: int, *more: str) -> dict[str, Any]:
        given = server.get("OPTIONS", {})
        # A pool's retries grow ever further apart. One that gives up early is back as soon as the server is.
        pool = {"min_size": 1, "max_size": POOL_SIZE, "timeout": patience_s, "reconnect_timeout": 2}
        flags = [given.get("options", ""), f"-c search_path={SCHEMAS[alias]}", *more]
        ours = {"options": " ".join(flags).strip(), "pool": pool}
        timeouts = {"connect_timeout": 5, "tcp_user_timeout": 5000}
        return server | {"ENGINE": "contextguru.databases.postgresql", "OPTIONS": timeouts | given | ours}

    # An agent's request waits for the first two.
    return {
        "default": database("default", 3),
        "ledger": database("ledger", 2, "-c lock_timeout=2s"),
        "metrics": database("metrics", 10),
    }


def _redis_settings(url: str) -> dict[str, Any]:
    _require("channels_redis", "REDIS_URL")
    from redis.connection import parse_url

    try:
        parse_url(url)  # type: ignore[no-untyped-call]
    except ValueError:
        raise BadOption("REDIS_URL: cannot be read; percent-encode the special characters in it") from None
    # The layer waits five seconds at a time for a message, which must not count as a timeout.
    layer = {"hosts": [{"address": url, "socket_connect_timeout": 1, "socket_timeout": 10}], "prefix": "cg:channels"}
    cache = {"LOCATION": [url], "KEY_PREFIX": "cg", "OPTIONS": {"socket_connect_timeout": 1, "socket_timeout": 1}}
    return {
        "CHANNEL_LAYERS": {"default": {"BACKEND": "channels_redis.core.RedisChannelLayer", "CONFIG": layer}},
        "CACHES": {"default": {"BACKEND": "django.core.cache.backends.redis.RedisCache", **cache}},
    }


def _https_settings(public_url: str) -> dict[str, Any]:
    return {
        "SECURE_SSL_REDIRECT": True,
        "SECURE_SSL_HOST": urlsplit(public_url).netloc,
        "SECURE_HSTS_SECONDS": 365 * 86400,
        "SECURE_HSTS_INCLUDE_SUBDOMAINS": True,
        "SECURE_HSTS_PRELOAD": True,
        "SESSION_COOKIE_SECURE": True,
        "CSRF_COOKIE_SECURE": True,
    }


def deployment_settings(options: DeploymentOptions, server: ServerOptions) -> dict[str, Any]:
    found: dict[str, Any] = {}
    if options.redis_url:
        found |= _redis_settings(options.redis_url.get_secret_value())
    if options.public_url:
        if server.server_keys and not server.proxy_token:
            raise BadOption("--server-keys with --public-url needs PROXY_TOKEN, or anyone could spend those keys")
        found["CSRF_TRUSTED_ORIGINS"] = [options.public_url]
        found |= _https_settings(options.public_url) if options.is_https else {}
    return found
