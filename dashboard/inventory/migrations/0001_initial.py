import django.db.models.deletion
from django.db import migrations, models

import dashboard.models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("dashboard", "0002_requests"),
    ]

    operations = [
        migrations.CreateModel(
            name="DeclarationText",
            fields=[
                (
                    "id",
                    models.BigIntegerField(
                        help_text="A hash of the tenant and the text.", primary_key=True, serialize=False
                    ),
                ),
                ("tenant_id", models.CharField(blank=True, default="", max_length=200)),
                ("last_ts", models.BigIntegerField(db_index=True)),
                ("truncated", models.BooleanField()),
                ("text", dashboard.models.CompressedTextField()),
            ],
        ),
        migrations.CreateModel(
            name="Catalogue",
            fields=[
                (
                    "id",
                    models.BigIntegerField(help_text="A hash of all but the times.", primary_key=True, serialize=False),
                ),
                ("tenant_id", models.CharField(blank=True, default="", max_length=200)),
                ("part", models.CharField(blank=True, default="", help_text="`toolbox` or `prompt`.", max_length=200)),
                ("agent", models.CharField(blank=True, default="", max_length=200)),
                ("project", models.CharField(blank=True, default="", max_length=200)),
                ("main_thread", models.BooleanField()),
                (
                    "skills",
                    models.CharField(
                        blank=True, default="", help_text="`captured`, `not_captured` or `none`.", max_length=200
                    ),
                ),
                ("has_text", models.BooleanField()),
                ("last_ts", models.BigIntegerField()),
                (
                    "texts_ts",
                    models.BigIntegerField(help_text="When its texts were last stored, or marked as still in use."),
                ),
                ("entries", models.JSONField()),
            ],
            options={
                "indexes": [
                    models.Index(fields=["part", "tenant_id"], name="catalogue_by_tenant"),
                    models.Index(fields=["last_ts"], name="catalogue_by_time"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Carried",
            fields=[
                (
                    "request",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="carried",
                        serialize=False,
                        to="dashboard.request",
                    ),
                ),
                ("tenant_id", models.CharField(blank=True, default="", max_length=200)),
                (
                    "rate",
                    models.FloatField(
                        blank=True, help_text="What the request paid for each declared token.", null=True
                    ),
                ),
                (
                    "prompt",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="as_prompt",
                        to="inventory.catalogue",
                    ),
                ),
                (
                    "toolbox",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="as_toolbox",
                        to="inventory.catalogue",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ToolUse",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("tenant_id", models.CharField(blank=True, default="", max_length=200)),
                ("ts", models.BigIntegerField()),
                ("name", models.CharField(blank=True, default="", max_length=200)),
                ("skill", models.CharField(blank=True, default="", max_length=200)),
                ("calls", models.IntegerField(default=0)),
                (
                    "request",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="tool_uses", to="dashboard.request"
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["tenant_id", "name", "skill", "ts", "calls"], name="use_totals")],
            },
        ),
    ]
