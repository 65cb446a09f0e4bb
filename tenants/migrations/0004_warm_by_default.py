from typing import Any

from django.db import migrations, models


def _keep_the_default_in_use(apps: Any, editor: Any) -> None:
    """Nobody's key starts paying for pings because of an upgrade."""
    alias = editor.connection.alias
    if apps.get_model("tenants.Tenant")._default_manager.using(alias).exists():
        apps.get_model("tenants.Service")._default_manager.using(alias).get_or_create(pk=1)


class Migration(migrations.Migration):
    dependencies = [("tenants", "0003_cloud_upstreams")]
    operations = [
        migrations.RunPython(_keep_the_default_in_use, migrations.RunPython.noop),
        migrations.AlterField(
            model_name="service",
            name="default_config",
            field=models.TextField(default="preset: conservative\ncache:\n  strategy: adaptive\n"),
        ),
    ]
