"""Sets Django up for a program that works with data. Importing the settings alone creates nothing."""

import os
from functools import cache

import django
from django.conf import settings

from contextguru import storage
from contextguru.logs import configure_logs
from contextguru.options import LogOptions, from_environment, secrets_in
from contextguru.options.deployment import DeploymentOptions
from proxy.options import ProxyOptions


@cache
def set_up() -> None:
    """The logs, the data directory and its key come first, because the settings warn and read the key."""
    secrets = secrets_in(os.environ)
    configure_logs(from_environment(LogOptions, os.environ), secrets)
    data_dir = storage.make_data_dir(from_environment(ProxyOptions, os.environ).data_dir)
    if not from_environment(DeploymentOptions, os.environ).cg_secret_key:
        storage.secret_key(data_dir, keep=True)
    secrets += [key for key in settings.UPSTREAMS.keys if len(key) >= 8]
    storage.make_database_files(settings.DATABASES)
    django.setup()
