from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("dashboard", "0008_compact_window")]
    operations = [
        migrations.AddField(
            model_name="request",
            name="one_shot",
            field=models.BooleanField(blank=True, help_text="The agent had one task, as with `claude -p`.", null=True),
        )
    ]
