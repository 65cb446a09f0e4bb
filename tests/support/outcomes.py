"""Outcomes whose tokens and dollars agree with one another, as the request path's do.

write(traffic(sessions=6))                  # varied history, the same for the same seed
write([outcome(model="m", removed=1000)])   # one request
"""

import random
import time
from dataclasses import replace

from proxy.caller import LOCAL_TENANT
from proxy.outcome import ComponentRun, ModelCall, Money, Outcome, Parameters, Potential, TextChange
from proxy.usage import Rates, Usage

RATES = Rates(input=3e-6, output=15e-6, cache_read=0.3e-6, cache_write=3.75e-6, cache_write_1h=6e-6)
USAGE = Usage(fresh_input=10, cache_read=20_000, cache_write=1000, output_tokens=200)
MODELS = {
    "claude-sonnet-4-5": ("anthropic", "claude-code", RATES),
    "claude-opus-4-5": ("anthropic", "claude-code", Rates(5e-6, 25e-6, 0.5e-6, 6.25e-6, 10e-6)),
    "gpt-5": ("openai", "codex", Rates(1.25e-6, 10e-6, 0.125e-6, 1.25e-6, 1.25e-6)),
    "in-house-model": ("openai", "opencode", None),
}


def now_ms():
    return int(time.time() * 1000)


def outcome(*, removed=0, replayed=0, rates=RATES, usage=USAGE, dollars=None, **fields):
    """`removed` tokens go for the first time and `replayed` ones again. `dollars` sets further fields of Money."""
    dollars, money, saved_usd = dollars or {}, None, 0.0
    if rates:
        saved_usd = removed * rates.cache_write + replayed * (
            rates.cache_read if usage.cache_read else rates.cache_write
        )
        own = sum(dollars.get(f"{line}_usd", 0.0) for line in ("marker", "expand_tool", "recovery", "rewrite"))
        cost = rates.cost(usage)
        money = Money(rates=rates, cost_usd=cost, baseline_cost_usd=cost + saved_usd - own, **dollars)
    gross = removed + replayed
    collapse = ComponentRun(
        component="collapse",
        kind="offload",
        acted=gross > 0,
        mutated=removed > 0,
        saved_gross=gross,
        saved_unique=removed,
        saved_usd=saved_usd,
        duration_ms=0.4,
        gates={} if removed else {"below_min_tokens": 1},
    )
    idle = ComponentRun(component="format", kind="lossless", duration_ms=0.1, gates={"not_json_shaped": 2})
    defaults = {
        "ts": now_ms(),
        "tenant_id": LOCAL_TENANT,
        "session_id": "session-1",
        "provider": "anthropic",
        "route": "/anthropic/v1/messages",
        "model": "claude-sonnet-4-5",
        "agent": "claude-code",
        "project": "shop",
        "preset": "economy",
        "stop_reason": "tool_use",
        "messages": 3,
        "cache_aware": True,
        "cache_ttl": "ephemeral_5m",
        "tokens_before": usage.prompt + gross,
        "tokens_after": usage.prompt,
        "saved_unique": removed,
        "attempted_tokens": usage.cache_write + usage.fresh_input + gross,
        "frozen_tokens": usage.cache_read,
        "usage": usage,
        "money": money,
        "token_accounting": "complete" if money else "partial",
        "cache_miss_reason": "hit" if usage.cache_read else "cold_start",
        "uncompressed_reason": "" if gross else "found_nothing",
        "cg_latency_ms": 2.0,
        "upstream_ms": 900.0,
        "ttfb_ms": 400.0,
        "components": (idle, collapse),
    }
    return Outcome(**defaults | fields)


def ping(*, kind="ping", prefix=20_000, **fields):
    usage = Usage(cache_read=prefix, output_tokens=1)
    blank = {"tokens_before": 0, "tokens_after": 0, "attempted_tokens": 0, "frozen_tokens": 0, "components": ()}
    return outcome(kind=kind, usage=usage, **blank | {"uncompressed_reason": "", "stop_reason": "max_tokens"} | fields)


def model_call(**fields):
    defaults = {
        "component": "extract_llm",
        "model": "claude-haiku-4-5",
        "usage": Usage(fresh_input=3000, output_tokens=150),
        "cost_usd": 0.00375,
        "latency_ms": 1200.0,
        "candidate_tokens": 2800,
        "rejection": "rejected by the acceptance check",
        "summary": "the build log",
        "before": "step 1\nstep 2\nerror: missing symbol\n",
        "after": "error: missing symbol\n",
    }
    return ModelCall(**defaults | fields)


def change(lines=120, **fields):
    log = [f"[{number:04}] compiling src/module_{number % 17}/unit_{number}.c" for number in range(lines)]
    kept = [*log[:12], f"[{lines - 24} lines left out; the original is intact]", *log[-12:]]
    defaults = {
        "path": "messages.2.content.0",
        "before": "\n".join(log),
        "after": "\n".join(kept),
        "before_tokens": 14 * lines,
        "after_tokens": 14 * len(kept),
        "components": ("collapse",),
    }
    return TextChange(**defaults | fields)


def observed(**fields):
    """A request in observe mode, from which 1,000 tokens could have gone."""
    would = outcome(removed=1000).components
    potential = Potential(saved_tokens=1000, saved_usd=would[-1].saved_usd, overhead_ms=1.5, components=would)
    return outcome(mode="observe", components=(), potential=potential, **fields)


def traffic(*, sessions=8, turns=12, seed=1, end=None, hours=48, content=True, trouble=0.1, **fields):
    """Sessions spread over the hours before `end`, oldest row first. Every eighth is on a model with no price.

    `trouble` is each turn's chance of an expired cache, and half of it that of a ping, a sweep or a recovery.
    """
    rng, end = random.Random(seed), end or now_ms()
    rows = []
    for number in range(sessions):
        model = "in-house-model" if number % 8 == 7 else list(MODELS)[number % 3]
        played = list(_session(rng, f"session-{seed}-{number}", model, turns, content, trouble, fields))
        shift = end - hours * 3_600_000 * (sessions - 1 - number) // sessions - played[-1].ts
        rows += [replace(row, ts=row.ts + shift) for row in played]
    return sorted(rows, key=lambda row: row.ts)


def _session(rng, session_id, model, turns, content, trouble, fields):
    provider, agent, rates = MODELS[model]
    shared = {
        "session_id": session_id,
        "model": model,
        "provider": provider,
        "route": "/anthropic/v1/messages" if provider == "anthropic" else "/openai/v1/responses",
        "agent": agent,
        "rates": rates,
        "project": rng.choice(["shop", "billing", "infra"]),
        "preset": rng.choice(["economy", "codesafe"]),
        "parameters": Parameters(
            reasoning_effort=rng.choice(["", "medium", "high"]),
            thinking_mode=rng.choice(["", "adaptive"]),
            max_tokens=32_000,
            stream=True,
            tools=18,
            system_blocks=3,
            cache_bp_system=2,
            cache_bp_blocks=1,
        ),
    } | fields
    ts, context, gone, filtered = 0, 0, 0, rng.choice([0, 3000])
    for turn in range(turns):
        event = rng.choices(["", "expired", "pinged", "swept"], [1 / trouble - 2, 1, 0.5, 0.5])[0] if turn else "first"
        gap = rng.randint(400_000, 520_000) if event in ("expired", "pinged") else rng.randint(4000, 60_000)
        if event == "pinged":
            yield ping(ts=ts + 240_000, prefix=context, **shared)
        ts, added = ts + gap, rng.randint(300, 2500) if turn else 18_000
        removed = rng.randint(800, 4000) if turn and rng.random() < 0.4 else 0
        read = 0 if event in ("first", "expired", "swept") else context
        usage = Usage(rng.randint(3, 40), read, context + added - read, output_tokens=rng.randint(40, 600))
        expands = int(gone > 0 and rng.random() < trouble / 2)
        dollars = rates and {
            "marker_usd": 30 * rates.cache_write * bool(removed),
            "expand_tool_usd": 90 * rates.cache_read,
            "recovery_usd": expands * 900 * rates.cache_write,
            "rewrite_usd": 2000 * rates.cache_write * (event == "swept"),
            "cachesplit_saved_usd": 0.002 * (turn == 1),
            "decl_filter_usd": filtered * (rates.cache_read if read else rates.cache_write),
            "keepalive_saved_usd": read * (rates.cache_write - rates.cache_read) * (event == "pinged"),
        }
        miss = {"first": "cold_start", "expired": "ttl_expiry", "swept": "prefix_change"}.get(event, "hit")
        yield outcome(
            **shared,
            ts=ts,
            removed=removed,
            replayed=gone,
            usage=usage,
            dollars=dollars,
            messages=2 * turn + 1,
            gap_ms=gap if turn else None,
            cache_miss_reason=miss,
            keepalive_pings=int(event == "pinged"),
            stop_reason="end_turn" if turn % 6 == 5 else "tool_use",
            expands=expands,
            expand_tokens=expands * 900,
            filtered_decl_tokens=filtered,
            split_stable_tokens=7000,
            split_tail_moved=turn == 1,
            cg_latency_ms=rng.uniform(1, 5),
            upstream_ms=rng.uniform(700, 9000),
            capture_content=content,
            changes=(change(path=f"messages.{2 * turn}.content.0"),) if removed and content else (),
            model_calls=(model_call(),) if removed > 3700 else (),
        )
        context, gone = context + added, gone + removed
