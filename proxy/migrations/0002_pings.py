from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("proxy", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="sealedrecord",
            name="kept_tokens",
            field=models.IntegerField(default=0),
        ),
        migrations.AddField(
            model_name="sealedrecord",
            name="kept_until",
            field=models.FloatField(default=0),
        ),
        migrations.AddField(
            model_name="sealedrecord",
            name="pinged_at",
            field=models.FloatField(default=0),
        ),
        migrations.AddField(
            model_name="sealedrecord",
            name="pings",
            field=models.IntegerField(default=0),
        ),
    ]
