from django.apps import AppConfig
from django.db.models.signals import post_migrate
from ninja import Schema
from ninja.params.models import ParamModel


class DashboardConfig(AppConfig):
    name = "dashboard"

    def ready(self) -> None:
        import dashboard.totals.models  # noqa: F401
        from dashboard.database import guide_planner

        post_migrate.connect(guide_planner, sender=self)
        # Ninja derives models from these for every route. Building all their validators would delay the first page.
        for base in (Schema, ParamModel):
            base.model_config["defer_build"] = True
