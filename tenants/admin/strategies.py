"""Listings for the operator's site. Changes are made on the dashboard's tabs."""

from tenants.admin.base import Records


class StrategyAdmin(Records):
    list_display = ("__str__", "campaign", "created_at", "updated_at", "stopped_at", "deleted")
    list_filter = ("deleted", "campaign")
    list_select_related = ("campaign",)
    search_fields = ("settings__name",)


class CampaignAdmin(Records):
    list_display = ("name", "source", "baseline", "activated_at", "archived_at")
    search_fields = ("name",)
