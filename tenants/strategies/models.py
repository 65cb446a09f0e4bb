"""What managers set above the accounts' own cache settings."""

from django.db import models
from django.utils import timezone

from tenants.models import LABEL_LENGTH, Tenant, new_tenant_id


class Campaign(models.Model):
    id = models.CharField(primary_key=True, max_length=32, default=new_tenant_id, editable=False)
    name = models.CharField(max_length=LABEL_LENGTH)
    source = models.CharField(max_length=16)
    baseline = models.CharField(max_length=64)
    history_days = models.FloatField(null=True, help_text="The length of the history that the predictions cover.")
    activated_at = models.DateTimeField("activated", default=timezone.now)
    archived_at = models.DateTimeField("archived", null=True)

    class Meta:
        ordering = ["-activated_at"]

    def __str__(self) -> str:
        return self.name


class Strategy(models.Model):
    id = models.CharField(primary_key=True, max_length=32, default=new_tenant_id, editable=False)
    settings = models.JSONField(help_text="The document that the API takes.")
    campaign = models.ForeignKey(Campaign, models.PROTECT, null=True, related_name="strategies")
    created_at = models.DateTimeField("created", default=timezone.now)
    updated_at = models.DateTimeField("updated", default=timezone.now)
    stopped_at = models.DateTimeField("stopped", null=True, help_text="Empty while it is active.")
    deleted = models.BooleanField(default=False, help_text="The row stays, for its campaign's figures.")

    class Meta:
        ordering = ["-updated_at"]
        verbose_name_plural = "strategies"

    def __str__(self) -> str:
        return str(self.settings["name"])


class Cell(models.Model):
    """What a campaign predicted for one account in one hour of the day. It never changes."""

    campaign = models.ForeignKey(Campaign, models.CASCADE, related_name="cells")
    tenant_id = models.CharField(max_length=32, db_index=True)
    hour_utc = models.PositiveSmallIntegerField()
    arm = models.CharField(max_length=64)
    predicted_usd = models.FloatField()
    skip_reason = models.CharField(max_length=32, blank=True)
    strategy = models.ForeignKey(Strategy, models.CASCADE, null=True, related_name="cells")

    class Meta:
        ordering = ["tenant_id", "hour_utc"]

    def __str__(self) -> str:
        return f"{self.tenant_id} at {self.hour_utc:02}:00"


class SessionOverride(models.Model):
    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="session_overrides")
    session = models.CharField(max_length=256)
    idle_seconds = models.PositiveSmallIntegerField()
    max_pings = models.PositiveSmallIntegerField()
    min_prefix_tokens = models.PositiveIntegerField()
    until = models.DateTimeField()

    class Meta:
        ordering = ["-until"]
        constraints = [models.UniqueConstraint(fields=["tenant", "session"], name="one_override_a_session")]

    def __str__(self) -> str:
        return self.session
