"""Three databases, so that a dashboard batch never holds up a ledger commit. `default` holds the accounts."""

from typing import Any

from django.apps import apps
from django.db.models import Model

_ALIAS_BY_PACKAGE = {"proxy": "ledger", "dashboard": "metrics", "bench": "metrics"}
_HOLDS_SETTINGS = ("dashboard.toolfilter",)
"""Apps whose rows are choices of the user's, which must outlast the metrics."""


def alias_for(app_label: str) -> str:
    name = apps.get_app_config(app_label).name
    return "default" if name in _HOLDS_SETTINGS else _ALIAS_BY_PACKAGE.get(name.partition(".")[0], "default")


class Router:
    def db_for_read(self, model: type[Model], **hints: Any) -> str:
        return alias_for(model._meta.app_label)

    db_for_write = db_for_read

    def allow_migrate(self, db: str, app_label: str, **hints: Any) -> bool:
        return db == alias_for(app_label)
