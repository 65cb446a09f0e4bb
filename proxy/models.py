"""The ledger's tables. Nothing in them can be read without the conversation that it belongs to."""

from django.db import models


class Salt(models.Model):
    tenant = models.CharField(primary_key=True, max_length=64)
    value = models.BinaryField()

    def __str__(self) -> str:
        return self.tenant


class SealedRecord(models.Model):
    id = models.CharField(primary_key=True, max_length=32)
    tenant = models.CharField(max_length=64)
    thread = models.CharField(max_length=32)
    """Shared by a conversation and all of its forks, which expire together."""
    session_key = models.CharField(max_length=32)
    """Stands for a session and an agent id."""
    sent_at = models.FloatField()
    warm_until = models.FloatField()
    """After this the provider's cache has surely dropped the prefix."""
    expires_at = models.FloatField()
    pinged_at = models.FloatField(default=0)
    """When a ping that repeats this request was last claimed."""
    pings = models.IntegerField(default=0)
    kept_until = models.FloatField(default=0)
    """Until when planned pings kept `kept_tokens` of its prompt cached."""
    kept_tokens = models.IntegerField(default=0)
    note = models.BinaryField()
    record = models.BinaryField()
    baseline = models.BinaryField(null=True)
    """Where a compaction changed it: how long the thread would be without us. It holds sizes, and no text."""

    class Meta:
        indexes = [
            models.Index(fields=["thread", "expires_at"], name="record_by_thread"),
            models.Index(fields=["session_key", "sent_at"], name="record_by_session"),
            models.Index(
                fields=["session_key", "sent_at"],
                name="baseline_by_session",
                condition=models.Q(baseline__isnull=False),
            ),
        ]

    def __str__(self) -> str:
        return self.id
