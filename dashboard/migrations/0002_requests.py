import django.db.models.deletion
from django.db import migrations, models

import dashboard.models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("dashboard", "0001_shrinkable_file"),
    ]

    operations = [
        migrations.CreateModel(
            name="RunPattern",
            fields=[
                (
                    "id",
                    models.BigIntegerField(help_text="A hash of the other columns.", primary_key=True, serialize=False),
                ),
                ("tenant_id", models.CharField(blank=True, default="", max_length=200)),
                (
                    "observed",
                    models.BooleanField(
                        help_text="The run changed nothing that was sent: its saving is only potential."
                    ),
                ),
                ("component", models.CharField(blank=True, default="", max_length=200)),
                ("kind", models.CharField(blank=True, default="", max_length=200)),
                ("acted", models.BooleanField()),
                ("mutated", models.BooleanField()),
                ("reverted", models.BooleanField()),
                ("skipped", models.BooleanField()),
                ("discarded", models.BooleanField()),
                ("failed", models.BooleanField()),
                ("saves", models.BooleanField(help_text="False if all three of the run's savings are zero.")),
                ("gates", models.JSONField(default=dict)),
            ],
        ),
        migrations.CreateModel(
            name="SubscriptionUsage",
            fields=[
                ("tenant_id", models.CharField(max_length=200, primary_key=True, serialize=False)),
                ("ts", models.BigIntegerField()),
                ("headers", models.JSONField()),
            ],
        ),
        migrations.CreateModel(
            name="Request",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("ts", models.BigIntegerField()),
                ("hour", models.IntegerField(default=0, help_text="Hours since the epoch.")),
                ("tenant_id", models.CharField(blank=True, default="", max_length=200)),
                (
                    "kind",
                    models.CharField(
                        blank=True,
                        default="",
                        help_text="`request`, `ping`, `manual_ping`, or `model_call` for calls that ended after their request.",
                        max_length=200,
                    ),
                ),
                (
                    "session_key",
                    models.BigIntegerField(help_text="A hash of tenant and session id, which is quick to group by."),
                ),
                (
                    "tokens_before",
                    models.IntegerField(default=0, help_text="o200k tokens of message text, as the client sent it."),
                ),
                ("tokens_after", models.IntegerField(default=0)),
                ("saved_unique", models.IntegerField(default=0, help_text="Tokens removed for the first time.")),
                ("fresh_input", models.IntegerField(default=0)),
                ("cache_read", models.IntegerField(default=0)),
                ("cache_write", models.IntegerField(default=0)),
                ("output_tokens", models.IntegerField(default=0)),
                (
                    "cost_usd",
                    models.FloatField(
                        blank=True, help_text="What the provider billed, hidden rounds included.", null=True
                    ),
                ),
                (
                    "baseline_cost_usd",
                    models.FloatField(
                        blank=True, help_text="What the client's own messages would have cost.", null=True
                    ),
                ),
                ("decl_filter_usd", models.FloatField(blank=True, null=True)),
                (
                    "attempted_tokens",
                    models.IntegerField(default=0, help_text="Tokens that components were allowed to change."),
                ),
                (
                    "frozen_tokens",
                    models.IntegerField(default=0, help_text="Tokens left alone because they were cached."),
                ),
                (
                    "filtered_decl_tokens",
                    models.IntegerField(default=0, help_text="Tokens of tool declarations that were not sent."),
                ),
                ("cg_latency_ms", models.FloatField(default=0)),
                ("upstream_ms", models.FloatField(default=0)),
                ("fresh_usd", models.FloatField(blank=True, null=True)),
                ("cache_read_usd", models.FloatField(blank=True, null=True)),
                ("cache_write_usd", models.FloatField(blank=True, null=True)),
                ("output_usd", models.FloatField(blank=True, null=True)),
                ("marker_usd", models.FloatField(blank=True, null=True)),
                ("expand_tool_usd", models.FloatField(blank=True, null=True)),
                ("recovery_usd", models.FloatField(blank=True, null=True)),
                (
                    "cache_saved_usd",
                    models.FloatField(
                        blank=True, help_text="What the provider's own cache saved. Not ours.", null=True
                    ),
                ),
                ("frozen_read_usd", models.FloatField(blank=True, null=True)),
                (
                    "frozen_write_risk_usd",
                    models.FloatField(
                        blank=True,
                        help_text="How much more the frozen tokens would have cost as cache writes.",
                        null=True,
                    ),
                ),
                (
                    "replay_projected_tokens",
                    models.IntegerField(
                        default=0, help_text="All that was removed from this thread's earlier requests."
                    ),
                ),
                ("split_stable_tokens", models.IntegerField(default=0)),
                ("subscription", models.BooleanField(default=False, help_text="The caller pays a flat fee.")),
                ("imported", models.BooleanField(default=False)),
                ("model", models.CharField(blank=True, default="", max_length=200)),
                ("provider", models.CharField(blank=True, default="", max_length=200)),
                ("agent", models.CharField(blank=True, default="", max_length=200)),
                ("project", models.CharField(blank=True, default="", max_length=200)),
                ("run", models.CharField(blank=True, default="", max_length=200)),
                ("preset", models.CharField(blank=True, default="", max_length=200)),
                ("mode", models.CharField(blank=True, default="", max_length=200)),
                ("reasoning_effort", models.CharField(blank=True, default="", max_length=200)),
                ("thinking_mode", models.CharField(blank=True, default="", max_length=200)),
                ("stop_reason", models.CharField(blank=True, default="", max_length=200)),
                (
                    "uncompressed_reason",
                    models.CharField(
                        blank=True,
                        default="",
                        help_text="Why nothing was removed; empty when something was.",
                        max_length=200,
                    ),
                ),
                ("session_id", models.CharField(blank=True, default="", max_length=200)),
                (
                    "thread",
                    models.CharField(
                        blank=True,
                        default="",
                        help_text="Empty for a session's main thread, `a:<id>` for a sub-agent, `t:<id>` for any other.",
                        max_length=200,
                    ),
                ),
                ("components_run", models.TextField(blank=True, help_text="Their names, each between commas.")),
                ("eventful", models.BooleanField(default=False, help_text="Some column of USUAL has another value.")),
                ("token_accounting", models.CharField(blank=True, default="", max_length=200)),
                ("cache_miss_reason", models.CharField(blank=True, default="", max_length=200)),
                (
                    "rebuild_cause",
                    models.CharField(
                        blank=True,
                        default="",
                        help_text="Why most of the prompt was written to the cache; empty if it was not.",
                        max_length=200,
                    ),
                ),
                ("expands", models.IntegerField(default=0)),
                ("expand_tokens", models.IntegerField(default=0)),
                ("reverts", models.IntegerField(default=0)),
                (
                    "cg_llm_cost_usd",
                    models.FloatField(default=0, help_text="Our own model calls, as far as they are priced."),
                ),
                ("unpriced_model_calls", models.IntegerField(default=0)),
                ("cachesplit_saved_usd", models.FloatField(blank=True, null=True)),
                (
                    "keepalive_saved_usd",
                    models.FloatField(
                        blank=True,
                        help_text="Misses avoided by the cache strategy or, on a manual ping, by that ping.",
                        null=True,
                    ),
                ),
                (
                    "rewrite_usd",
                    models.FloatField(
                        blank=True, help_text="Cache writes that our change of history forced.", null=True
                    ),
                ),
                ("split_tail_moved", models.BooleanField(default=False)),
                (
                    "potential_saved_tokens",
                    models.IntegerField(blank=True, help_text="Null unless only observed.", null=True),
                ),
                ("potential_saved_usd", models.FloatField(blank=True, null=True)),
                ("potential_overhead_ms", models.FloatField(blank=True, null=True)),
                ("input_rate", models.FloatField(blank=True, help_text="Dollars per token.", null=True)),
                ("output_rate", models.FloatField(blank=True, null=True)),
                ("cache_read_rate", models.FloatField(blank=True, null=True)),
                ("cache_write_rate", models.FloatField(blank=True, null=True)),
                ("cache_write_1h_rate", models.FloatField(blank=True, null=True)),
                ("mutated", models.BooleanField(default=False, help_text="A component changed something anew.")),
                (
                    "follows_mutation",
                    models.BooleanField(default=False, help_text="The thread's previous request was `mutated`."),
                ),
                (
                    "cache_miss_detail",
                    models.CharField(
                        blank=True,
                        default="",
                        help_text="What changed, where a miss was a `prefix_change` and the cause is known.",
                        max_length=200,
                    ),
                ),
                ("route", models.CharField(blank=True, default="", max_length=200)),
                ("status", models.IntegerField(default=0)),
                ("response_id", models.CharField(blank=True, default="", max_length=200)),
                ("bypassed", models.BooleanField(default=False)),
                (
                    "bound",
                    models.BooleanField(default=False, help_text="The model refuses any change to what it was sent."),
                ),
                ("experiment", models.CharField(blank=True, default="", max_length=200)),
                ("arm", models.CharField(blank=True, default="", max_length=200)),
                ("messages", models.IntegerField(default=0)),
                ("user_prompt", models.BooleanField(default=False)),
                ("tool_results", models.IntegerField(default=0)),
                ("tool_errors", models.IntegerField(default=0)),
                ("tools_called", models.JSONField(blank=True, default=list)),
                ("expands_missing", models.IntegerField(default=0)),
                ("expands_malformed", models.IntegerField(default=0)),
                ("cache_aware", models.BooleanField(default=False)),
                ("cache_ttl", models.CharField(blank=True, default="", max_length=200)),
                ("cache_write_1h", models.IntegerField(default=0)),
                (
                    "gap_ms",
                    models.BigIntegerField(blank=True, help_text="Since the thread's previous request.", null=True),
                ),
                (
                    "keepalive_pings",
                    models.IntegerField(default=0, help_text="Pings since the thread's previous request."),
                ),
                ("ttfb_ms", models.FloatField(default=0)),
                ("content_captured", models.BooleanField(default=False)),
                ("thinking_budget", models.IntegerField(blank=True, null=True)),
                ("temperature", models.FloatField(blank=True, null=True)),
                ("top_p", models.FloatField(blank=True, null=True)),
                ("max_tokens", models.IntegerField(blank=True, null=True)),
                ("stream", models.BooleanField(default=False)),
                ("tool_choice", models.CharField(blank=True, default="", max_length=200)),
                ("tools", models.IntegerField(default=0)),
                ("system_blocks", models.IntegerField(default=0)),
                ("cache_bp_system", models.IntegerField(default=0)),
                ("cache_bp_tools", models.IntegerField(default=0)),
                ("cache_bp_messages", models.IntegerField(default=0)),
                ("cache_bp_blocks", models.IntegerField(default=0)),
            ],
            options={
                "indexes": [
                    models.Index(fields=["ts"], name="request_by_time"),
                    models.Index(fields=["tenant_id", "ts"], name="request_by_tenant"),
                    models.Index(fields=["session_id", "tenant_id", "ts"], name="request_by_session"),
                    models.Index(fields=["session_key", "ts"], name="request_by_session_key"),
                    models.Index(fields=["tenant_id", "hour"], name="request_by_hour"),
                    models.Index(
                        condition=models.Q(("eventful", True)), fields=["tenant_id", "ts"], name="request_eventful"
                    ),
                    models.Index(
                        condition=models.Q(("uncompressed_reason__gt", "")),
                        fields=["tenant_id", "ts", "kind", "uncompressed_reason"],
                        name="request_passed_through",
                    ),
                    models.Index(fields=["cg_latency_ms", "ts", "tenant_id", "kind"], name="request_by_own_latency"),
                    models.Index(fields=["upstream_ms", "ts", "tenant_id", "kind"], name="request_by_upstream_latency"),
                ],
            },
        ),
        migrations.CreateModel(
            name="RequestContent",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("path", models.CharField(blank=True, default="", max_length=200)),
                ("components", models.JSONField(default=list)),
                ("before_tokens", models.IntegerField(default=0)),
                ("after_tokens", models.IntegerField(default=0)),
                ("truncated", models.BooleanField(default=False)),
                ("before", dashboard.models.CompressedTextField()),
                ("after", dashboard.models.CompressedTextField()),
                (
                    "request",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="contents", to="dashboard.request"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="RequestModelCall",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("component", models.CharField(blank=True, default="", max_length=200)),
                ("model", models.CharField(blank=True, default="", max_length=200)),
                ("cold", models.BooleanField(default=False)),
                ("escalated", models.BooleanField(default=False)),
                ("accepted", models.BooleanField(default=False)),
                ("rejection", models.CharField(blank=True, default="", max_length=200)),
                ("candidate_tokens", models.IntegerField(default=0)),
                ("saved_tokens", models.IntegerField(default=0)),
                ("prompt_tokens", models.IntegerField(default=0)),
                ("completion_tokens", models.IntegerField(default=0)),
                ("cost_usd", models.FloatField(blank=True, null=True)),
                ("latency_ms", models.FloatField(default=0)),
                ("has_text", models.BooleanField(default=False)),
                ("summary", dashboard.models.CompressedTextField(blank=True)),
                ("before", dashboard.models.CompressedTextField(blank=True)),
                ("after", dashboard.models.CompressedTextField(blank=True)),
                (
                    "request",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="model_calls", to="dashboard.request"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="RequestComponent",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("ts", models.BigIntegerField()),
                ("duration_ms", models.FloatField()),
                ("saved_gross", models.IntegerField(default=0)),
                ("saved_unique", models.IntegerField(default=0)),
                ("saved_usd", models.FloatField(blank=True, null=True)),
                ("err", models.CharField(blank=True, default="", max_length=200)),
                (
                    "request",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="runs", to="dashboard.request"
                    ),
                ),
                (
                    "pattern",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="runs",
                        to="dashboard.runpattern",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        fields=["pattern", "ts", "request", "duration_ms", "saved_gross", "saved_unique", "saved_usd"],
                        name="component_totals",
                    )
                ],
            },
        ),
    ]
