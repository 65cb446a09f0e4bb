from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Exclusion",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("tenant_id", models.CharField(blank=True, default="", max_length=200)),
                ("remove_as", models.CharField(help_text="As toolfilter's `remove` list takes it.", max_length=210)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("tenant_id", "remove_as"), name="one_exclusion_of_a_name")
                ],
            },
        ),
    ]
