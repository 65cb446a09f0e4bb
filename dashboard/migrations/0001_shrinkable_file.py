from typing import Any

from django.db import migrations


def let_the_file_shrink(apps: Any, schema_editor: Any) -> None:
    """SQLite gives pages back only in this mode, and changing to it rewrites the file: so it comes first."""
    if schema_editor.connection.vendor == "sqlite":
        with schema_editor.connection.cursor() as cursor:
            cursor.execute("PRAGMA auto_vacuum = INCREMENTAL")
            cursor.execute("VACUUM")


class Migration(migrations.Migration):
    atomic = False
    operations = [migrations.RunPython(let_the_file_shrink, migrations.RunPython.noop)]
