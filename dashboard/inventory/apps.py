from django.apps import AppConfig

from dashboard.signals import batch_written, pruned


class InventoryConfig(AppConfig):
    name = "dashboard.inventory"

    def ready(self) -> None:
        from dashboard.inventory.capture import prune, record

        batch_written.connect(record)
        pruned.connect(prune)
