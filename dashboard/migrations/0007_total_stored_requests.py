from django.apps.registry import Apps
from django.db import migrations

from dashboard.totals import backfill


def add_up(apps: Apps, _: object) -> None:
    backfill.add_stored_requests(apps)
    backfill.add_removed_requests(apps)


class Migration(migrations.Migration):
    dependencies = [("dashboard", "0006_totals"), ("coldstore", "0001_initial")]

    operations = [migrations.RunPython(add_up)]
