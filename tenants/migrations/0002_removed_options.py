"""Takes the options that were removed after 0.1.0 out of accounts' documents and the service's default."""

import json
from contextlib import suppress
from typing import Any

from django.db import migrations
from pydantic import RootModel

from proxy.errors import BadOption
from proxy.yaml_loader import dump_yaml, parse_yaml

_REMOVED = {
    "": "observe expand",
    "store": "ttl_seconds max_entries max_sessions state_ttl_seconds stash_ttl_seconds stash_max_bytes",
    "cache": "keepalive_openai_idle_seconds keepalive_background_extra_pings keepalive_human_extra_pings "
    "keepalive_max_body_bytes head_ttl_min_bytes",
    "components.agentdiet": "context_steps max_keep_ratio cache_tail_only",
    "components.collapse": "max_frac cold_cache",
    "components.extract": "trigger",
    "components.extract_llm": "strategy rewrite max_chars aggressiveness context context_messages skip_file_reads "
    "trigger fire_on allow_on_caching_backend llm_every_n_requests",
    "components.linecap": "collapse_duplicate_lines",
    "components.reread": "within_file",
    "components.summarize": "summary_level keep_first include_tool_calls start_from_message",
    "components.summarize.trigger": "min_messages min_output_tokens min_output_frac huge_output_frac",
}
_NEVER_REACHED = 1_000_000_000


def _block(document: Any, path: str) -> Any:
    for key in filter(None, path.split(".")):
        document = document.get(key) or {}
    return document


def _upgraded(text: str) -> str:
    before = parse_yaml(RootModel[dict[str, Any]], text, "config_yaml").root
    # Through JSON, so that blocks which share a YAML anchor are edited apart.
    document = json.loads(json.dumps(before))
    cache, extract_llm = _block(document, "cache"), _block(document, "components.extract_llm")
    if cache.get("strategy") in ("5-min-ping", "30-min-ping"):
        cache["strategy"] = "auto"
    if size := cache.get("head_ttl_min_bytes"):
        cache["head_ttl_min_tokens"] = int(size) // 4
    for block in (_block(document, "components.extract"), extract_llm):
        if floor := _block(block, "trigger").get("min_output_tokens"):
            block["min_tokens"] = max(int(floor), int(block.get("min_tokens") or 300))
    # Whoever ruled out the model's calls must not start to pay for them.
    if extract_llm.get("strategy") == "deterministic" or extract_llm.get("allow_on_caching_backend") is False:
        extract_llm["min_tokens"] = _NEVER_REACHED
    for path, keys in _REMOVED.items():
        for key in keys.split():
            _block(document, path).pop(key, None)
    for name in _block(document, "components"):
        _block(document["components"], name).pop("marker_mode", None)
    if document == before:
        return text
    earlier = "".join(f"# {line}\n" for line in text.splitlines())
    written = dump_yaml(document)
    return f"{written}\n# Before an upgrade removed some options, this was:\n{earlier}"


def _upgrade(apps: Any, editor: Any) -> None:
    for model, field in (("tenants.Tenant", "config_yaml"), ("tenants.Service", "default_config")):
        rows = apps.get_model(model)._default_manager.using(editor.connection.alias)
        for key, text in list(rows.values_list("pk", field)):
            # A document that was unusable before stays as it is.
            with suppress(BadOption, AttributeError, TypeError, ValueError):
                rows.filter(pk=key).update(**{field: _upgraded(text)})


class Migration(migrations.Migration):
    dependencies = [("tenants", "0001_accounts")]
    operations = [migrations.RunPython(_upgrade)]
