"""The one reader of what a provider says it billed, for live replies and for transcripts.

The extractors of genai-prices need to be told the provider, which a gateway hides. So this goes by the fields.
"""

from proxy.dialects.replies import count, of_type
from proxy.dialects.spans import Json
from proxy.usage import Billed, Fee, Pass, Usage

_INPUT_TIERS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_PROMPT_DETAILS = ("prompt_tokens_details", "input_tokens_details", "prompt_token_details")
_READ = (
    "cached_tokens",
    "cache_read_input_tokens",  # LiteLLM
    "prompt_cache_hit_tokens",  # DeepSeek
    "num_cached_tokens",  # Mistral
    "cached_input_tokens",  # Codex
)
_WRITTEN = (
    "cache_write_tokens",
    "cache_creation_tokens",  # LiteLLM
    "cache_creation_input_tokens",  # LiteLLM
    "cache_write_input_tokens",  # Codex
)


def read_usage(dialect: str, usage: object, reply: Json | None = None) -> Billed:
    """`reply` is what stands around the usage: OpenAI names the service tier and the searches there."""
    reported, reply = usage if isinstance(usage, dict) else {}, reply or {}
    if dialect == "anthropic":
        fallback = next((str(step.get("model") or "") for step in of_type("fallback_", reported.get("iterations"))), "")
        first, *others = _passes(reported, fallback)
    else:
        fallback, first, others = "", Pass("", _inclusive(reported)), []
    return Billed(
        usage=first.usage if others or first.usage != Usage() else None,
        other_passes=tuple(others),
        fallback=fallback,
        fees=_fees(reported, reply),
        tariff=_tariff(reported) | _tariff(reply),
    )


def updated(earlier: object, later: object) -> Json:
    """A stream's usage after one more report. Counts are cumulative, so a zero or a null takes nothing back."""
    known = dict(earlier) if isinstance(earlier, dict) else {}
    if not isinstance(later, dict):
        return known
    if sum(count(later, tier) for tier in _INPUT_TIERS) == sum(count(known, tier) for tier in _INPUT_TIERS) > 0:
        # The same prompt, divided anew: some gateways learn only at the end how much of it was cached.
        known = {name: value for name, value in known.items() if name not in _INPUT_TIERS}
    for name, value in later.items():
        if isinstance(value, dict):
            known[name] = updated(known.get(name), value)
        elif value or name not in known:
            known[name] = value
    return known


def _passes(totals: Json, fallback: str) -> list[Pass]:
    """First the one in which the answering model read the prompt. The totals cover no other model, nor a compaction."""
    passes: list[Pass] = []
    own: list[int] = []
    for step in of_type("", totals.get("iterations")):
        sampled, named = step.get("type") in ("message", "fallback_message"), str(step.get("model") or "")
        model = "" if sampled and not fallback else named
        own += [len(passes)] if sampled and model == fallback else []
        passes.append(Pass(model, _exclusive(step, totals)))
    first = passes.pop(own[0]) if own else None
    return [first if first and (fallback or len(own) > 1) else Pass(fallback, _exclusive(totals, totals)), *passes]


def _exclusive(usage: Json, totals: Json) -> Usage:
    """Anthropic's form, where the input count leaves out what was read from and written to the cache."""
    fresh, read, written = (count(usage, tier) for tier in _INPUT_TIERS)
    written = written or sum(count(usage, "cache_creation", f"ephemeral_{ttl}_input_tokens") for ttl in ("5m", "1h"))
    if not (read or written):
        # A gateway may pass on the cache and reasoning counts of the provider behind it under OpenAI's names.
        return _inclusive(usage)
    hour = count(usage if usage.get("cache_creation") else totals, "cache_creation", "ephemeral_1h_input_tokens")
    return Usage(fresh, read, written, min(written, hour), count(usage, "output_tokens"))


def _inclusive(usage: Json) -> Usage:
    """OpenAI's form, where the input count includes the cache's part."""
    places = [usage, *(usage[name] for name in _PROMPT_DETAILS if isinstance(usage.get(name), dict))]
    read, written = (max(count(place, name) for place in places for name in names) for names in (_READ, _WRITTEN))
    hour = max(
        count(place, name, "ephemeral_1h_input_tokens")
        for place in places
        for name in ("cache_creation", "cache_creation_token_details")
    )
    prompt = count(usage, "prompt_tokens") or count(usage, "input_tokens")
    output = count(usage, "completion_tokens") or count(usage, "output_tokens")
    total = count(usage, "total_tokens")
    # Gateways that translate from Anthropic may leave the writes, or all of the cache, out of the input count.
    if read > prompt or total == prompt + read + written + output:
        prompt += read + written
    elif read + written > prompt or total == prompt + written + output:
        prompt += written
    # Codex also writes a total with no other count, which is the size of its context and no bill.
    output += _reasoning_beside(usage, output, total - prompt - output if total else None) if prompt else 0
    return Usage(prompt - read - written, read, written, min(written, hour), output)


def _reasoning_beside(usage: Json, output: int, unexplained: int | None) -> int:
    """xAI and Gemini leave reasoning out of the output count. Their total shows it, and Gemini's nothing else does."""
    places = (usage, usage.get("completion_tokens_details"), usage.get("output_tokens_details"))
    reasoning = max(count(place, "reasoning_tokens") for place in places)
    if unexplained is None:
        return reasoning if reasoning > output else 0
    return max(0, min(unexplained, reasoning or unexplained))


def _fees(usage: Json, reply: Json) -> dict[Fee, int]:
    done = [item for item in of_type("", reply.get("output")) if item.get("status") != "failed"]
    # Opening a page, or finding something in one, is a `web_search_call` too, and has no fee.
    searches = [
        item for item in of_type("web_search_call", done) if not of_type(("open", "find"), [item.get("action")])
    ]
    fees: dict[Fee, int] = {
        "web_searches": count(usage, "server_tool_use", "web_search_requests")
        or count(usage, "prompt_tokens_details", "web_search_requests")
        or len(searches),
        "storage_searches": len(of_type("file_search_call", done)),
    }
    return {fee: times for fee, times in fees.items() if times}


def _tariff(source: Json) -> dict[str, str]:
    names = ("speed", "service_tier", "inference_geo")
    return {name: value for name in names if isinstance(value := source.get(name), str)}
