from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("coldstore", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="StoreMarker",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("path", models.TextField()),
                ("remote", models.TextField(blank=True)),
            ],
        ),
    ]
