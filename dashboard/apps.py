from django.apps import AppConfig
from django.db.models.signals import post_migrate


class DashboardConfig(AppConfig):
    name = "dashboard"

    def ready(self) -> None:
        import dashboard.totals.models  # noqa: F401
        from dashboard.database import guide_planner

        post_migrate.connect(guide_planner, sender=self)
