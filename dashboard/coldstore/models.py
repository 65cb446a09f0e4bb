"""The local index of cold storage. It is permanent, so that the Archive tab works while the remote does not."""

from django.db import models

from dashboard.models import Request, count_field, name_field


class ArchivedSession(models.Model):
    """A session has one object: at `full_path` once any of its requests has gone from here, else at `content_path`."""

    tenant_id = name_field()
    session_id = name_field()
    first_ts = models.BigIntegerField()
    last_ts = models.BigIntegerField()
    requests = count_field()
    content_path = models.TextField(blank=True)
    content_bytes = models.BigIntegerField(default=0)
    full_path = models.TextField(blank=True)
    full_bytes = models.BigIntegerField(default=0)
    archived_at = models.BigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["session_id", "tenant_id"], name="one_entry_per_session")]
        indexes = [models.Index(fields=["tenant_id", "last_ts"], name="archived_by_tenant")]

    def __str__(self) -> str:
        return self.session_id

    @property
    def path(self) -> str:
        return self.full_path or self.content_path

    @property
    def size(self) -> int:
        return self.full_bytes + self.content_bytes


class StoreMarker(models.Model):
    """The one file by which the store is recognised."""

    path = models.TextField()
    remote = models.TextField(blank=True)
    """Where it was last seen."""

    def __str__(self) -> str:
        return self.path


class Upload(models.Model):
    """Says that a verified object holds this request. A session may go on during its upload, or after it."""

    request = models.OneToOneField(Request, models.CASCADE, primary_key=True, related_name="upload")

    def __str__(self) -> str:
        return f"upload of request {self.pk}"
