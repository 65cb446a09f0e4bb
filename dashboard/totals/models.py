"""What is kept for good. Only a purge removes any of it."""

from django.db import models

from dashboard.models import NAME_LENGTH, name_field
from dashboard.totals.figures import KEPT


class Named(models.Model):
    """Has the columns of `periods.COLUMNS`."""

    key = models.BigIntegerField(unique=True, help_text="A hash of all that tells this row from another.")
    tenant_id = name_field()
    project = name_field()
    model = name_field()
    provider = name_field()
    agent = name_field()
    preset = name_field()
    mode = name_field()

    class Meta:
        abstract = True


class Total(Named):
    """The sums of one period's requests, with a column for each figure of `KEPT`. NULL is a sum of no known value."""

    level = models.SmallIntegerField(help_text="Its place in `periods.LEVELS`.")
    period = models.SmallIntegerField(help_text="A `periods.Period`.")
    ts = models.BigIntegerField(help_text="The period's start.")

    class Meta:
        indexes = [
            models.Index(fields=["level", "period", "ts"], name="total_by_time"),
            models.Index(fields=["tenant_id", "level", "period", "ts"], name="total_by_tenant"),
        ]

    def __str__(self) -> str:
        return f"total {self.pk}"


for _name in KEPT.names:
    _kind = models.FloatField if _name.endswith(("_usd", "_ms")) else models.BigIntegerField
    Total.add_to_class(_name, _kind(null=True))
# Last, because SQLite reads a row from its first column on.
Total.add_to_class("counts", models.BinaryField(help_text="Packed `Counts`."))


class SessionDay(Named):
    """Says that a session made requests on one day in UTC. Sessions cannot be summed, so these are counted."""

    session_key = models.BigIntegerField()
    first_ts = models.BigIntegerField()
    last_ts = models.BigIntegerField()

    class Meta:
        indexes = [
            models.Index(fields=["last_ts"], name="session_day_by_time"),
            models.Index(fields=["tenant_id", "last_ts"], name="session_day_by_tenant"),
        ]

    def __str__(self) -> str:
        return f"day of session {self.session_key}"


class Counted(models.Model):
    """Enough of a counted request to know it again in a transcript. Only the local account has these."""

    tenant_id = name_field()
    reply_key = models.BigIntegerField(db_index=True, help_text="A hash of the reply's id.")
    session_key = models.BigIntegerField(db_index=True)
    thread_key = models.BigIntegerField()
    ts = models.BigIntegerField()
    prompt_tokens = models.BigIntegerField()
    output_tokens = models.BigIntegerField()
    imported = models.BooleanField()

    def __str__(self) -> str:
        return f"counted request {self.pk}"


LIMITS = {
    "size": "the database reached its size limit (--dashboard-max-bytes)",
    "quota": "an account reached its limit of requests (--dashboard-max-rows-per-tenant, or its own max_rows)",
    "disk": "the disk was nearly full (--dashboard-disk-high)",
}
"""Each `early_cause`, in words."""


class Removal(models.Model):
    """How far an account's single requests have been removed."""

    tenant_id = models.CharField(max_length=NAME_LENGTH, primary_key=True)
    before = models.BigIntegerField(help_text="Every request from this instant on is still stored.")
    early_at = models.BigIntegerField(default=0, help_text="When a limit last took requests before their time.")
    early_cause = name_field("Which limit: `size`, `quota` or `disk`.")

    def __str__(self) -> str:
        return self.tenant_id
