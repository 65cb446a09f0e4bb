from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("proxy", "0002_pings")]

    operations = [
        migrations.RemoveIndex(model_name="sealedrecord", name="record_by_lane"),
        migrations.RenameField(model_name="sealedrecord", old_name="lane", new_name="session_key"),
        migrations.AddIndex(
            model_name="sealedrecord", index=models.Index(fields=["session_key", "sent_at"], name="record_by_session")
        ),
    ]
