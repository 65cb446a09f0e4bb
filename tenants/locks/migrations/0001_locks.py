import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Lock",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "setting",
                    models.CharField(
                        choices=[
                            ("preset", "preset"),
                            ("cache_strategy", "cache strategy"),
                            ("tool_filter", "tool filter"),
                            ("holdout", "holdout"),
                        ],
                        max_length=32,
                    ),
                ),
                ("value", models.JSONField()),
                ("locked_by", models.EmailField(max_length=254)),
                ("locked_at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="locked")),
                (
                    "account",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="locks",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
                "constraints": [
                    models.UniqueConstraint(fields=("account", "setting"), name="one_lock_per_account"),
                    models.UniqueConstraint(
                        condition=models.Q(("account", None)), fields=("setting",), name="one_lock_for_all"
                    ),
                ],
            },
        ),
    ]
