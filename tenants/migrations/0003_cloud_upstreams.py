from django.db import migrations, models

_CLOUDS = {
    "bedrock": "Bedrock",
    "mantle": "Bedrock Mantle",
    "vertex": "Vertex",
    "foundry": "Foundry",
    "azure": "Azure OpenAI",
}


class Migration(migrations.Migration):
    dependencies = [("tenants", "0002_removed_options")]

    operations = [
        migrations.AddField(
            model_name="tenant",
            name=f"up_{name}",
            field=models.CharField(blank=True, max_length=64, verbose_name=f"{title} upstream"),
        )
        for name, title in _CLOUDS.items()
    ]
