"""What the dashboard stores. Times are epoch milliseconds; a dollar column is NULL where the price was unknown."""

import zlib

from django.db import models
from django.db.models import Q

from proxy.savings import LINES, lines_usd

NAME_LENGTH = 200
HOUR_MS = 3_600_000


def name_field(help_text: str = "") -> "models.CharField[str, str]":
    return models.CharField(max_length=NAME_LENGTH, blank=True, default="", help_text=help_text)


def count_field(help_text: str = "") -> "models.IntegerField[int, int]":
    return models.IntegerField(default=0, help_text=help_text)


def usd_field(help_text: str = "") -> "models.FloatField[float | None, float | None]":
    return models.FloatField(null=True, blank=True, help_text=help_text)


class CompressedTextField(models.TextField):
    """Text that is stored deflated."""

    def get_internal_type(self) -> str:
        return "BinaryField"

    def get_prep_value(self, value: object) -> bytes | None:
        return None if value is None else zlib.compress(str(value).encode())

    def from_db_value(self, value: bytes | None, *_: object) -> str | None:
        return None if value is None else zlib.decompress(value).decode()


USUAL: dict[str, object] = {
    "kind": "request",
    "token_accounting": "complete",
    "cache_miss_reason": "hit",
    "rebuild_cause": "",
    "potential_saved_tokens": None,
    "split_tail_moved": False,
    **dict.fromkeys(("expands", "expand_tokens", "reverts", "cg_llm_cost_usd", "unpriced_model_calls"), 0),
    **dict.fromkeys(("cachesplit_saved_usd", "keepalive_saved_usd", "rewrite_usd"), 0),
}
"""What nine requests in ten hold. Totals of these columns read only the other rows, which are marked `eventful`.

A row with no price is one of those, because its dollars are NULL.
"""


class Request(models.Model):
    """One call upstream. Only rows of kind `request` are traffic. It also has a column for each line of saving.

    SQLite reads a row from its first column on, so those that every total needs come first.
    """

    ts = models.BigIntegerField()
    tenant_id = name_field()
    kind = name_field("`request`, `ping`, `manual_ping`, or `model_call` for calls that ended after their request.")
    session_key = models.BigIntegerField(help_text="A hash of tenant and session id, which is quick to group by.")

    tokens_before = count_field("o200k tokens of message text, as the client sent it.")
    tokens_after = count_field()
    saved_unique = count_field("Tokens removed for the first time.")
    fresh_input = count_field()
    cache_read = count_field()
    cache_write = count_field()
    output_tokens = count_field()
    cost_usd = usd_field("What the provider billed, hidden rounds included.")
    baseline_cost_usd = usd_field("What the client's own messages would have cost.")
    attempted_tokens = count_field("Tokens that components were allowed to change.")
    frozen_tokens = count_field("Tokens left alone because they were cached.")
    filtered_decl_tokens = count_field("Tokens of tool declarations that were not sent.")
    cg_latency_ms = models.FloatField(default=0)
    upstream_ms = models.FloatField(default=0)

    fresh_usd = usd_field()
    cache_read_usd = usd_field()
    cache_write_usd = usd_field()
    output_usd = usd_field()
    fees_usd = usd_field("The part of the bill that is not for tokens, such as web searches.")
    marker_usd = usd_field()
    expand_tool_usd = usd_field()
    recovery_usd = usd_field()
    cache_saved_usd = usd_field("What the provider's own cache saved. Not ours.")
    frozen_read_usd = usd_field()
    frozen_write_risk_usd = usd_field("How much more the frozen tokens would have cost as cache writes.")
    replay_projected_tokens = count_field("All that was removed from this thread's earlier requests.")
    split_stable_tokens = count_field()
    subscription = models.BooleanField(default=False, help_text="The caller pays a flat fee.")
    imported = models.BooleanField(default=False)

    model = name_field()
    provider = name_field()
    agent = name_field()
    project = name_field()
    run = name_field()
    preset = name_field()
    mode = name_field()
    reasoning_effort = name_field()
    thinking_mode = name_field()
    stop_reason = name_field()
    uncompressed_reason = name_field("Why nothing was removed; empty when something was.")
    session_id = name_field()
    thread = name_field("Empty for a session's main thread, `a:<id>` for a sub-agent, `t:<id>` for any other.")
    components_run = models.TextField(blank=True, help_text="Their names, each between commas.")

    eventful = models.BooleanField(default=False, help_text="Some column of USUAL has another value.")
    token_accounting = name_field()
    cache_miss_reason = name_field()
    rebuild_cause = name_field("Why most of the prompt was written to the cache; empty if it was not.")
    expands = count_field()
    expand_tokens = count_field()
    reverts = count_field()
    cg_llm_cost_usd = models.FloatField(default=0, help_text="Our own model calls, as far as they are priced.")
    unpriced_model_calls = count_field()
    rewrite_usd = usd_field("Cache writes that our change of history forced.")
    split_tail_moved = models.BooleanField(default=False)
    potential_saved_tokens = models.IntegerField(null=True, blank=True, help_text="Null unless only observed.")
    potential_saved_usd = usd_field()
    potential_overhead_ms = models.FloatField(null=True, blank=True)

    input_rate = usd_field("Dollars per token.")
    output_rate = usd_field()
    cache_read_rate = usd_field()
    cache_write_rate = usd_field()
    cache_write_1h_rate = usd_field()
    mutated = models.BooleanField(default=False, help_text="A component changed something anew.")
    follows_mutation = models.BooleanField(default=False, help_text="The thread's previous request was `mutated`.")
    cache_miss_detail = name_field("What changed, where a miss was a `prefix_change` and the cause is known.")
    route = name_field()
    status = count_field()
    response_id = name_field()
    bypassed = models.BooleanField(default=False)
    bound = models.BooleanField(default=False, help_text="The model refuses any change to what it was sent.")
    experiment = name_field()
    arm = name_field()
    messages = count_field()
    user_prompt = models.BooleanField(default=False)
    tool_results = count_field()
    tool_errors = count_field()
    tools_called = models.JSONField(default=list, blank=True)
    expands_missing = count_field()
    expands_malformed = count_field()
    cache_aware = models.BooleanField(default=False)
    cache_ttl = name_field()
    cache_write_1h = count_field()
    gap_ms = models.BigIntegerField(null=True, blank=True, help_text="Since the thread's previous request.")
    lengthened = models.BooleanField(default=False, help_text="The cache strategy asked for the hour, not the client.")
    waiting_for = name_field("What the thread waited for after this reply.")
    keepalive_pings = count_field("Pings since the thread's previous request.")
    ttfb_ms = models.FloatField(default=0)
    content_captured = models.BooleanField(default=False)

    compact_window = models.IntegerField(null=True, blank=True, help_text="What the agent was told to compact at.")
    baseline_more_tokens = models.IntegerField(
        null=True, blank=True, help_text="How much larger the prompt would have been without us."
    )

    thinking_budget = models.IntegerField(null=True, blank=True)
    temperature = models.FloatField(null=True, blank=True)
    top_p = models.FloatField(null=True, blank=True)
    max_tokens = models.IntegerField(null=True, blank=True)
    stream = models.BooleanField(default=False)
    tool_choice = name_field()
    tools = count_field()
    system_blocks = count_field()
    cache_bp_system = count_field()
    cache_bp_tools = count_field()
    cache_bp_messages = count_field()
    cache_bp_blocks = count_field()
    one_shot = models.BooleanField(null=True, blank=True, help_text="The agent had one task, as with `claude -p`.")

    class Meta:
        indexes = [
            models.Index(fields=["ts"], name="request_by_time"),
            models.Index(fields=["tenant_id", "ts"], name="request_by_tenant"),
            models.Index(fields=["session_id", "tenant_id", "ts"], name="request_by_session"),
            models.Index(fields=["session_key", "ts"], name="request_by_session_key"),
            models.Index(fields=["tenant_id", "ts"], condition=Q(eventful=True), name="request_eventful"),
            models.Index(
                fields=["experiment", "session_key", "tenant_id", "kind", "thread", "ts"],
                condition=Q(experiment__gt=""),
                name="request_in_experiment",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.kind} {self.pk}"

    @property
    def keepalive(self) -> bool:
        return self.kind in ("ping", "manual_ping")

    @property
    def manual_ping(self) -> bool:
        return self.kind == "manual_ping"

    @property
    def saved(self) -> int:
        return self.tokens_before - self.tokens_after

    @property
    def spent_usd(self) -> float | None:
        if self.kind == "model_call":
            return None if self.unpriced_model_calls else self.cg_llm_cost_usd
        return None if self.cost_usd is None else self.cost_usd + self.cg_llm_cost_usd

    @property
    def net_saved_usd(self) -> float | None:
        return None if self.spent_usd is None else (self.baseline_cost_usd or 0.0) - self.spent_usd

    @property
    def total_saved_usd(self) -> float | None:
        if self.net_saved_usd is None:
            return None
        return self.net_saved_usd + lines_usd(vars(self))


for _name in LINES:
    Request.add_to_class(_name, usd_field())


class RunPattern(models.Model):
    """The part of a component's run that repeats, stored once, so that totals per component need no sorting."""

    id = models.BigIntegerField(primary_key=True, help_text="A hash of the other columns.")
    tenant_id = name_field()
    observed = models.BooleanField(help_text="The run changed nothing that was sent: its saving is only potential.")
    component = name_field()
    kind = name_field()
    acted = models.BooleanField()
    mutated = models.BooleanField()
    reverted = models.BooleanField()
    skipped = models.BooleanField()
    discarded = models.BooleanField()
    failed = models.BooleanField()
    saves = models.BooleanField(help_text="False if all three of the run's savings are zero.")
    gates = models.JSONField(default=dict)

    def __str__(self) -> str:
        return self.component


class RequestComponent(models.Model):
    request = models.ForeignKey(Request, models.CASCADE, related_name="runs")
    pattern = models.ForeignKey(RunPattern, models.DO_NOTHING, related_name="runs", db_index=False)
    ts = models.BigIntegerField()
    duration_ms = models.FloatField()
    saved_gross = count_field()
    saved_unique = count_field()
    saved_usd = usd_field()
    err = name_field()

    class Meta:
        indexes = [
            models.Index(
                fields=["pattern", "ts", "request", "duration_ms", "saved_gross", "saved_unique", "saved_usd"],
                name="component_totals",
            )
        ]

    def __str__(self) -> str:
        return f"component run {self.pk}"


class RequestContent(models.Model):
    """One rewritten text, redacted and capped."""

    request = models.ForeignKey(Request, models.CASCADE, related_name="contents")
    path = name_field()
    components = models.JSONField(default=list)
    before_tokens = count_field()
    after_tokens = count_field()
    truncated = models.BooleanField(default=False)
    before = CompressedTextField()
    after = CompressedTextField()

    def __str__(self) -> str:
        return self.path


class RequestModelCall(models.Model):
    """A call that a component made to a model. Its texts are empty without consent, and once they are pruned."""

    request = models.ForeignKey(Request, models.CASCADE, related_name="model_calls")
    component = name_field()
    model = name_field()
    cold = models.BooleanField(default=False)
    escalated = models.BooleanField(default=False)
    accepted = models.BooleanField(default=False)
    rejection = name_field()
    candidate_tokens = count_field()
    saved_tokens = count_field()
    prompt_tokens = count_field()
    completion_tokens = count_field()
    cost_usd = usd_field()
    latency_ms = models.FloatField(default=0)
    has_text = models.BooleanField(default=False)
    summary = CompressedTextField(blank=True)
    before = CompressedTextField(blank=True)
    after = CompressedTextField(blank=True)

    def __str__(self) -> str:
        return f"{self.component} on {self.model}"


class SubscriptionUsage(models.Model):
    """The latest rate-limit headers that a tenant's subscription was answered with."""

    tenant_id = models.CharField(max_length=NAME_LENGTH, primary_key=True)
    ts = models.BigIntegerField()
    headers = models.JSONField()

    def __str__(self) -> str:
        return self.tenant_id
