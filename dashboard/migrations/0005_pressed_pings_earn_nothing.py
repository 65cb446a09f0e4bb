from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def remove_savings(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """0.1.0 booked a whole rewrite as saved for each press, whether or not a request needed it."""
    rows = apps.get_model("dashboard", "Request").objects.using(schema_editor.connection.alias)
    rows.filter(kind="manual_ping", keepalive_saved_usd__gt=0).update(keepalive_saved_usd=0.0)


class Migration(migrations.Migration):
    dependencies = [("dashboard", "0004_experiment_index")]

    operations = [migrations.RunPython(remove_savings, migrations.RunPython.noop)]
