from typing import Any

from django.db import migrations


def _drop(apps: Any, editor: Any) -> None:
    strategies = apps.get_model("strategies.Strategy").objects.using(editor.connection.alias)
    for strategy in strategies.all():
        for key in ("predictor_threshold", "one_hour_on_wait"):
            strategy.settings.pop(key, None)
        strategy.save(update_fields=["settings"])


class Migration(migrations.Migration):
    dependencies = [("strategies", "0001_strategies")]
    operations = [migrations.RunPython(_drop)]
