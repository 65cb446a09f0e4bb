import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import tenants.models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Campaign",
            fields=[
                (
                    "id",
                    models.CharField(
                        default=tenants.models.new_tenant_id,
                        editable=False,
                        max_length=32,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                ("source", models.CharField(max_length=16)),
                ("baseline", models.CharField(max_length=64)),
                (
                    "history_days",
                    models.FloatField(help_text="The length of the history that the predictions cover.", null=True),
                ),
                ("activated_at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="activated")),
                ("archived_at", models.DateTimeField(null=True, verbose_name="archived")),
            ],
            options={
                "ordering": ["-activated_at"],
            },
        ),
        migrations.CreateModel(
            name="Strategy",
            fields=[
                (
                    "id",
                    models.CharField(
                        default=tenants.models.new_tenant_id,
                        editable=False,
                        max_length=32,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("settings", models.JSONField(help_text="The document that the API takes.")),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="created")),
                ("updated_at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="updated")),
                (
                    "stopped_at",
                    models.DateTimeField(help_text="Empty while it is active.", null=True, verbose_name="stopped"),
                ),
                ("deleted", models.BooleanField(default=False, help_text="The row stays, for its campaign's figures.")),
                (
                    "campaign",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="strategies",
                        to="strategies.campaign",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "strategies",
                "ordering": ["-updated_at"],
            },
        ),
        migrations.CreateModel(
            name="Cell",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("tenant_id", models.CharField(db_index=True, max_length=32)),
                ("hour_utc", models.PositiveSmallIntegerField()),
                ("arm", models.CharField(max_length=64)),
                ("predicted_usd", models.FloatField()),
                ("skip_reason", models.CharField(blank=True, max_length=32)),
                (
                    "campaign",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="cells", to="strategies.campaign"
                    ),
                ),
                (
                    "strategy",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="cells",
                        to="strategies.strategy",
                    ),
                ),
            ],
            options={
                "ordering": ["tenant_id", "hour_utc"],
            },
        ),
        migrations.CreateModel(
            name="SessionOverride",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("session", models.CharField(max_length=256)),
                ("idle_seconds", models.PositiveSmallIntegerField()),
                ("max_pings", models.PositiveSmallIntegerField()),
                ("min_prefix_tokens", models.PositiveIntegerField()),
                ("until", models.DateTimeField()),
                (
                    "tenant",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="session_overrides",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["-until"],
                "constraints": [models.UniqueConstraint(fields=("tenant", "session"), name="one_override_a_session")],
            },
        ),
    ]
