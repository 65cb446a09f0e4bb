from typing import Any

from django.db import migrations, models
from django.db.models import OuterRef, Subquery


def copy_from_requests(apps: Any, schema_editor: Any) -> None:
    alias = schema_editor.connection.alias
    request = apps.get_model("dashboard", "Request").objects.filter(id=OuterRef("request_id"))
    session_key, ts = Subquery(request.values("session_key")), Subquery(request.values("ts"))
    apps.get_model("inventory", "Carried").objects.using(alias).update(session_key=session_key, ts=ts)
    apps.get_model("inventory", "ToolUse").objects.using(alias).update(session_key=session_key)
    if schema_editor.connection.vendor == "postgresql":
        # It alters no table whose foreign keys are still to be checked.
        schema_editor.execute("SET CONSTRAINTS ALL IMMEDIATE")


class Migration(migrations.Migration):
    dependencies = [("inventory", "0001_initial")]

    operations = [
        migrations.RemoveIndex("tooluse", "use_totals"),
        migrations.AddField("carried", "session_key", models.BigIntegerField(default=0), preserve_default=False),
        migrations.AddField("carried", "ts", models.BigIntegerField(default=0), preserve_default=False),
        migrations.AddField("tooluse", "session_key", models.BigIntegerField(default=0), preserve_default=False),
        migrations.AlterField(
            "carried",
            "toolbox",
            models.ForeignKey("inventory.catalogue", models.DO_NOTHING, related_name="as_toolbox", db_index=False),
        ),
        migrations.RunPython(copy_from_requests, migrations.RunPython.noop),
        migrations.AddIndex(
            "carried", models.Index(fields=["toolbox", "session_key", "ts", "request", "rate"], name="carried_totals")
        ),
        migrations.AddIndex(
            "tooluse",
            models.Index(
                fields=["tenant_id", "name", "skill", "session_key", "ts", "request", "calls"], name="use_totals"
            ),
        ),
    ]
