from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tenants", "0005_teams"),
    ]

    operations = [
        migrations.AddField(
            model_name="tenant",
            name="issuer",
            field=models.CharField(
                blank=True, editable=False, help_text="Its identity provider, if any.", max_length=500
            ),
        ),
        migrations.AddField(
            model_name="tenant",
            name="subject",
            field=models.CharField(blank=True, editable=False, help_text="Its user there.", max_length=255),
        ),
        migrations.AddConstraint(
            model_name="tenant",
            constraint=models.UniqueConstraint(
                condition=models.Q(("subject", ""), _negated=True),
                fields=("issuer", "subject"),
                name="one_account_per_identity",
            ),
        ),
    ]
