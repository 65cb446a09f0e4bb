from typing import Any

from django.db import migrations


def format_file(apps: Any, schema_editor: Any) -> None:
    """Lets SQLite give pages back, and makes them large for quick scans. Both rewrite the file, so this comes first."""
    if schema_editor.connection.vendor == "sqlite":
        with schema_editor.connection.cursor() as cursor:
            for setting in ("journal_mode = DELETE", "page_size = 16384", "auto_vacuum = INCREMENTAL"):
                cursor.execute(f"PRAGMA {setting}")
            cursor.execute("VACUUM")
            cursor.execute("PRAGMA journal_mode = WAL")


class Migration(migrations.Migration):
    atomic = False
    operations = [migrations.RunPython(format_file, migrations.RunPython.noop)]
