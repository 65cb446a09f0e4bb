from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("dashboard", "0002_requests"),
    ]

    operations = [
        migrations.AddField(
            model_name="request",
            name="lengthened",
            field=models.BooleanField(
                default=False, help_text="The cache strategy asked for the hour, not the client."
            ),
        ),
        migrations.AddField(
            model_name="request",
            name="waiting_for",
            field=models.CharField(
                blank=True, default="", help_text="What the thread waited for after this reply.", max_length=200
            ),
        ),
    ]
