"""What was declared and what was called. A set of declarations is stored once, and requests point to it."""

from typing import NamedTuple

from django.db import models

from dashboard.models import CompressedTextField, Request, count_field, name_field, usd_field
from proxy.declarations import Kept, Kind


class Entry(NamedTuple):
    """One declaration. This is a stored format: a field may be added at the end, with a default."""

    kind: Kind
    name: str
    server: str
    tokens: int
    yours: bool
    kept: Kept
    filtered: bool
    text_id: int | None
    """None without consent."""


class Catalogue(models.Model):
    """The tools and skills of a request, or the sections of its system prompt."""

    id = models.BigIntegerField(primary_key=True, help_text="A hash of all but the times.")
    tenant_id = name_field()
    part = name_field("`toolbox` or `prompt`.")
    agent = name_field()
    project = name_field()
    main_thread = models.BooleanField()
    skills = name_field("`captured`, `not_captured` or `none`.")
    has_text = models.BooleanField()
    last_ts = models.BigIntegerField()
    texts_ts = models.BigIntegerField(help_text="When its texts were last stored, or marked as still in use.")
    entries = models.JSONField()

    class Meta:
        indexes = [
            models.Index(fields=["part", "tenant_id"], name="catalogue_by_tenant"),
            models.Index(fields=["last_ts"], name="catalogue_by_time"),
        ]

    def __str__(self) -> str:
        return f"{self.part} {self.pk}"

    def read_entries(self) -> list[Entry]:
        return [Entry(*entry) for entry in self.entries]


class DeclarationText(models.Model):
    """Redacted and capped."""

    id = models.BigIntegerField(primary_key=True, help_text="A hash of the tenant and the text.")
    tenant_id = name_field()
    last_ts = models.BigIntegerField(db_index=True)
    truncated = models.BooleanField()
    text = CompressedTextField()

    def __str__(self) -> str:
        return f"text {self.pk}"


class Carried(models.Model):
    """What one request declared."""

    request = models.OneToOneField(Request, models.CASCADE, primary_key=True, related_name="carried")
    tenant_id = name_field()
    session_key = models.BigIntegerField()
    ts = models.BigIntegerField()
    toolbox = models.ForeignKey(Catalogue, models.DO_NOTHING, related_name="as_toolbox", db_index=False)
    prompt = models.ForeignKey(Catalogue, models.DO_NOTHING, related_name="as_prompt")
    rate = usd_field("What the request paid for each declared token.")

    class Meta:
        indexes = [models.Index(fields=["toolbox", "session_key", "ts", "request", "rate"], name="carried_totals")]

    def __str__(self) -> str:
        return f"declarations of request {self.pk}"


class ToolUse(models.Model):
    request = models.ForeignKey(Request, models.CASCADE, related_name="tool_uses")
    tenant_id = name_field()
    session_key = models.BigIntegerField()
    ts = models.BigIntegerField()
    name = name_field()
    skill = name_field()
    calls = count_field()

    class Meta:
        indexes = [
            models.Index(
                fields=["tenant_id", "name", "skill", "session_key", "ts", "request", "calls"], name="use_totals"
            )
        ]

    def __str__(self) -> str:
        return self.name
