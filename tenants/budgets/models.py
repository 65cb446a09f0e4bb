from django.db import models
from django.utils import timezone

from tenants.models import Team, Tenant


class Budget(models.Model):
    """For each month in UTC. It is an account's or a team's."""

    account = models.OneToOneField(Tenant, models.CASCADE, null=True, related_name="budget")
    team = models.OneToOneField(Team, models.CASCADE, null=True, related_name="budget")
    limit_usd = models.FloatField("limit")
    hard = models.BooleanField(default=False)
    mailed_month = models.DateField(null=True)
    mailed_percent = models.PositiveSmallIntegerField(default=0)
    """The highest threshold that was mailed in that month."""
    mail_after = models.DateTimeField(default=timezone.now)
    """Until then a worker is sending its mail, or waits to try again."""

    class Meta:
        ordering = ["id"]
        constraints = [
            models.CheckConstraint(condition=models.Q(account=None) ^ models.Q(team=None), name="budget_has_one_holder")
        ]

    def __str__(self) -> str:
        return f"team {self.team}" if self.team_id else str(self.account)
