from django.db import models
from django.utils import timezone

from tenants.models import Tenant


class Setting(models.TextChoices):
    PRESET = "preset", "preset"
    CACHE_STRATEGY = "cache_strategy", "cache strategy"
    TOOL_FILTER = "tool_filter", "tool filter"
    HOLDOUT = "holdout", "holdout"


class Lock(models.Model):
    """It lies over the account's own choice, which stays stored."""

    account = models.ForeignKey(Tenant, models.CASCADE, null=True, related_name="locks")
    """None for the whole service."""
    setting = models.CharField(max_length=32, choices=Setting)
    value = models.JSONField()
    locked_by = models.EmailField()
    locked_at = models.DateTimeField("locked", default=timezone.now)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(fields=["account", "setting"], name="one_lock_per_account"),
            models.UniqueConstraint(fields=["setting"], condition=models.Q(account=None), name="one_lock_for_all"),
        ]

    def __str__(self) -> str:
        return f"{self.get_setting_display()} of {self.account or 'every account'}"

    @property
    def sentence(self) -> str:
        whom = "this account" if self.account_id else "every account"
        what = "to what managers list" if self.setting == Setting.TOOL_FILTER else f"at {self.value}"
        return f"{self.locked_by} locked the {self.get_setting_display()} {what}, for {whom}."
