import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("dashboard", "0003_waits"),
    ]

    operations = [
        migrations.CreateModel(
            name="Upload",
            fields=[
                (
                    "request",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="upload",
                        serialize=False,
                        to="dashboard.request",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ArchivedSession",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("tenant_id", models.CharField(blank=True, default="", max_length=200)),
                ("session_id", models.CharField(blank=True, default="", max_length=200)),
                ("first_ts", models.BigIntegerField()),
                ("last_ts", models.BigIntegerField()),
                ("requests", models.IntegerField(default=0)),
                ("content_path", models.TextField(blank=True)),
                ("content_bytes", models.BigIntegerField(default=0)),
                ("full_path", models.TextField(blank=True)),
                ("full_bytes", models.BigIntegerField(default=0)),
                ("archived_at", models.BigIntegerField()),
            ],
            options={
                "indexes": [models.Index(fields=["tenant_id", "last_ts"], name="archived_by_tenant")],
                "constraints": [
                    models.UniqueConstraint(fields=("session_id", "tenant_id"), name="one_entry_per_session")
                ],
            },
        ),
    ]
