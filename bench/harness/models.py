"""Ingested runs. NULL is a figure that the harness did not give."""

from django.db import models

from dashboard.models import NAME_LENGTH, name_field


class Run(models.Model):
    name = models.CharField(max_length=NAME_LENGTH, unique=True, help_text="That of its folder.")
    ts = models.BigIntegerField(help_text="When its newest rows file was written, in epoch milliseconds.")
    folder = models.TextField(blank=True, default="", help_text="Where it was last read from, as a file: URL.")
    summary = models.TextField(blank=True, help_text="Its summary.json; empty if it has none.")
    skipped = models.JSONField(default=list, blank=True, help_text="What the latest ingest could not read, and why.")

    def __str__(self) -> str:
        return self.name


class Trial(models.Model):
    run = models.ForeignKey(Run, models.CASCADE, related_name="trials")
    arm = name_field()
    task = name_field()
    reward = models.FloatField(null=True, blank=True)
    steps = models.FloatField(null=True, blank=True)
    prompt_tokens = models.BigIntegerField(null=True, blank=True)
    completion_tokens = models.BigIntegerField(null=True, blank=True)
    cached_tokens = models.BigIntegerField(null=True, blank=True)
    cache_read = models.BigIntegerField(null=True, blank=True)
    cache_write = models.BigIntegerField(null=True, blank=True)
    fresh_input = models.BigIntegerField(null=True, blank=True)
    cost_usd = models.FloatField(null=True, blank=True, help_text="As the agent reported it.")
    norm_cost_usd = models.FloatField(null=True, blank=True, help_text="Its tokens at the run's one price list.")
    wall_s = models.FloatField(null=True, blank=True)
    agent_wall_s = models.FloatField(null=True, blank=True)
    exception = models.BooleanField(default=False)

    def __str__(self) -> str:
        return f"{self.task} under {self.arm}"

    @property
    def solved(self) -> bool:
        return self.reward is not None and self.reward >= 1
