"""The dashboard's database on this machine, for commands that work with no proxy running."""

import argparse
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from contextguru.agent_setup.client import ProxyClient, Unreachable
from contextguru.agent_setup.installation import installations
from contextguru.agent_setup.locate import data_dir, find_proxy, fleet_url
from contextguru.agent_setup.registry import OPTION_VARIABLES, SERVICE_VARIABLES
from contextguru.agent_setup.stored_login import Login
from contextguru.cli.flags import variables_from
from contextguru.remembered import remembered
from proxy.cachemodel.config import DEFAULT_STRATEGY
from proxy.errors import GuruError


def local_variables(flags: argparse.Namespace) -> dict[str, str]:
    """The options of this machine's proxy: flags, then exported variables, then those of the installation."""
    folder = str(data_dir(flags).expanduser().absolute())
    installed = next((each.variables for each in installations() if each.variables.get("DATA_DIR") == folder), {})
    exported = {name: os.environ.get(name, "") for name in OPTION_VARIABLES - SERVICE_VARIABLES}
    given = {name: value for each in (exported, variables_from(flags)) for name, value in each.items() if value}
    return installed | given | {"DATA_DIR": folder}


def has_database(variables: Mapping[str, str]) -> bool:
    return Path(variables.get("DASHBOARD_DB") or Path(variables["DATA_DIR"], "metrics.db")).expanduser().is_file()


def open_database(variables: Mapping[str, str]) -> None:
    """Loads Django with these options and no others, and brings the databases up to date."""
    from django.conf import settings

    from contextguru.startup import set_up

    zone = os.environ.get("TZ")
    for name in SERVICE_VARIABLES:
        os.environ.pop(name, None)
    os.environ |= {**variables, "DASHBOARD": "on", "DJANGO_SETTINGS_MODULE": "contextguru.settings"}
    set_up()
    if hasattr(time, "tzset"):
        # Django has put the process on UTC, and a command's days are the user's.
        os.environ.pop("TZ", None)
        os.environ |= {} if zone is None else {"TZ": zone}
        time.tzset()
    if "vfs=memdb" in str(settings.DATABASES["metrics"]["NAME"]):
        raise GuruError("the dashboard's database cannot be opened as a file; choose another --data-dir")
    # Importing this loads the settings.
    from contextguru.databases.migrate import migrate_all

    migrate_all()


class StoredClient(ProxyClient):
    """Answers the dashboard's API in this process."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        super().__init__("", token="")
        # What `run` would start with, or the advice would be to turn on what is on.
        open_database({"DEFAULT_CACHE_STRATEGY": DEFAULT_STRATEGY, **variables})

    def send(self, method: str, path: str, body: str | None, headers: dict[str, str]) -> tuple[int, bytes]:
        from django.test import Client as InProcess

        response = InProcess(raise_request_exception=False).generic(method, path, body or "", headers=headers)
        return response.status_code, response.content


def is_local(flags: argparse.Namespace, client: ProxyClient | None) -> bool:
    """Whether this machine's database holds what was asked for: no other proxy was named."""
    if flags.url or os.environ.get("CONTEXT_GURU_URL") or (client and client.url in (fleet_url(), Login().url)):
        return False
    return not client or all(each.variables for each in installations() if each.url == client.url)


def stored_client(flags: argparse.Namespace, client: ProxyClient | None) -> ProxyClient | None:
    """In place of a proxy that is off."""
    variables = local_variables(flags)
    if is_local(flags, client) and (has_database(variables) or remembered(Path(variables["DATA_DIR"])).findings):
        return StoredClient(variables)
    return None


def proxy_or_stored(flags: argparse.Namespace) -> ProxyClient:
    if client := find_proxy(flags):
        with suppress(Unreachable):
            client.get("whoami")
            return client
    if found := stored_client(flags, client) or client:
        return found
    raise nothing_to_show()


def nothing_to_show() -> Unreachable:
    return Unreachable(
        "no proxy is running, and nothing is stored; `context-guru run -- claude` starts one, "
        "`context-guru import` adds your past sessions, and --url names another proxy"
    )
