import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tenants", "0006_sign_on"),
    ]

    operations = [
        migrations.AddField(
            model_name="auditentry",
            name="via",
            field=models.CharField(blank=True, help_text="A script's.", max_length=120, verbose_name="with the token"),
        ),
        migrations.AddField(
            model_name="token",
            name="expires_at",
            field=models.DateTimeField(null=True, verbose_name="expires"),
        ),
        migrations.AddField(
            model_name="token",
            name="scope_names",
            field=models.CharField(
                blank=True, help_text="With spaces between them.", max_length=200, verbose_name="scopes"
            ),
        ),
        migrations.CreateModel(
            name="DeviceLogin",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("device_digest", models.CharField(max_length=64, unique=True)),
                ("user_digest", models.CharField(max_length=64, unique=True)),
                ("machine", models.CharField(max_length=64)),
                ("ip", models.CharField(max_length=64)),
                ("expires_at", models.DateTimeField()),
                ("is_confirmed", models.BooleanField(default=False)),
                ("token_days", models.PositiveIntegerField(null=True)),
                (
                    "tenant",
                    models.ForeignKey(
                        help_text="Who answered.",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
    ]
