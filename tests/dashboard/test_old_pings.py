from importlib import import_module
from types import SimpleNamespace

from django.apps import apps
from django.db import connections

from dashboard.capture.writer import write
from dashboard.models import Request
from tests.support.api import metrics_db
from tests.support.outcomes import outcome

migration = import_module("dashboard.migrations.0005_pressed_pings_earn_nothing")


@metrics_db
def test_a_stored_press_keeps_its_cost_and_loses_its_saving():
    pressed, request = write([outcome(kind="manual_ping"), outcome()])
    Request.objects.update(keepalive_saved_usd=0.5)

    migration.remove_savings(apps, SimpleNamespace(connection=connections["metrics"]))

    stored = Request.objects.order_by("id").values_list("cost_usd", "keepalive_saved_usd")
    assert list(stored) == [(pressed.cost_usd, 0), (request.cost_usd, 0.5)]
