"""Turns an Outcome into rows. All text is redacted and bounded here, before anything reaches a database."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import fields, replace
from functools import lru_cache
from typing import Any

from django.db import models

from dashboard.capture.inserts import new_row
from dashboard.models import Request, RequestComponent, RequestContent, RequestModelCall, RunPattern
from dashboard.redaction import LOOKAHEAD, capped, short
from proxy.cachemodel.waits import wait_after
from proxy.outcome import ComponentRun, Money, Outcome, TextChange
from proxy.usage import Rates, Usage

MAX_CHANGES = 24
MAX_TOOLS_CALLED = 64
_COLUMNS = {field.name for field in Request._meta.concrete_fields}
_COPIED = [field.name for field in fields(Outcome) if field.name in _COLUMNS]
_USAGE = [field.name for field in fields(Usage)]
_RATES = [field.name for field in fields(Rates)]
_MONEY = [field.name for field in fields(Money) if field.name in _COLUMNS]


def stable_key(*parts: object) -> int:
    """A 64-bit hash that is the same in every process."""
    digest = hashlib.blake2b(json.dumps(parts, sort_keys=True).encode(), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


def trimmed(outcome: Outcome, cap: int, *, text: bool, for_memory: bool = False) -> Outcome:
    """The outcome without the text that will not be kept, so that a queue of them stays small."""
    if not outcome.changes and not outcome.model_calls:
        return outcome
    changes = outcome.changes[:MAX_CHANGES] if text and (outcome.capture_content or for_memory) else ()
    text, most = text and outcome.capture_content, cap + LOOKAHEAD + 1
    size = most if text else 0
    return replace(
        outcome,
        capture_content=text,
        changes=tuple(replace(change, before=change.before[:most], after=change.after[:most]) for change in changes),
        model_calls=tuple(
            replace(call, summary=call.summary[:size], before=call.before[:size], after=call.after[:size])
            for call in outcome.model_calls
        ),
    )


def request_row(outcome: Outcome) -> Request:
    values: dict[str, Any] = {name: getattr(outcome, name) for name in _COPIED}
    values |= {name: getattr(outcome.usage, name) for name in _USAGE} | vars(outcome.parameters)
    if outcome.money:
        values |= _dollars(outcome.money, outcome.usage, outcome.frozen_tokens)
    if outcome.kind != "request":
        # Without us there would have been no such call.
        values["baseline_cost_usd"] = 0.0
    if potential := outcome.potential:
        values |= {
            "potential_saved_tokens": potential.saved_tokens,
            "potential_saved_usd": potential.saved_usd,
            "potential_overhead_ms": potential.overhead_ms,
        }
    names = dict.fromkeys(short(run.component) for run, _ in _runs(outcome))
    values |= {
        "session_key": stable_key(outcome.tenant_id, outcome.session_id),
        "components_run": f",{','.join(names)}," if names else "",
        "waiting_for": outcome.waiting_for or wait_after(outcome.stop_reason, outcome.tools_called),
        "tools_called": [short(name) for name in outcome.tools_called[:MAX_TOOLS_CALLED]],
        "mutated": any(run.mutated for run in outcome.components),
        "cg_llm_cost_usd": outcome.cg_llm_cost_usd,
        "unpriced_model_calls": sum(call.cost_usd is None for call in outcome.model_calls),
        "content_captured": outcome.capture_content,
    }
    return new_row(Request, **values)


def _dollars(money: Money, usage: Usage, frozen_tokens: int) -> dict[str, float]:
    rates, frozen = money.rates, min(frozen_tokens, usage.cache_read)
    passes = money.passes or ((usage, rates),)
    input_usd = {
        "fresh_usd": sum(used.fresh_input * own.input for used, own in passes),
        "cache_read_usd": sum(used.cache_read * own.cache_read for used, own in passes),
        "cache_write_usd": sum(own.write_cost(used) for used, own in passes),
    }
    return {
        **{name: getattr(money, name) for name in _MONEY},
        **{f"{tier}_rate": getattr(rates, tier) for tier in _RATES},
        **input_usd,
        "output_usd": sum(used.output_tokens * own.output for used, own in passes),
        "cache_saved_usd": sum(used.prompt * own.input for used, own in passes) - sum(input_usd.values()),
        "frozen_read_usd": frozen * rates.cache_read,
        "frozen_write_risk_usd": frozen * (max(rates.cache_write, rates.input) - rates.cache_read),
    }


def _runs(outcome: Outcome) -> Iterator[tuple[ComponentRun, bool]]:
    """Each run, and whether it was only observed."""
    yield from ((run, False) for run in outcome.components)
    if outcome.potential:
        yield from ((run, True) for run in outcome.potential.components)


def side_rows(outcome: Outcome, request_id: int, *, cap: int) -> Iterator[models.Model]:
    """The rows that hang on a request's."""
    for run, observed in _runs(outcome):
        pattern = _pattern(run, outcome.tenant_id, observed)
        priced = outcome.potential.saved_usd if observed and outcome.potential else outcome.money
        yield pattern
        yield new_row(
            RequestComponent,
            request_id=request_id,
            pattern_id=pattern.id,
            ts=outcome.ts,
            duration_ms=run.duration_ms,
            saved_gross=run.saved_gross,
            saved_unique=run.saved_unique,
            saved_usd=None if priced is None else run.saved_usd,
            err=run.err,
        )
    for change in outcome.changes[: MAX_CHANGES if outcome.capture_content else 0]:
        yield content_row(change, request_id, cap=cap)
    for call in outcome.model_calls:
        texts = ("summary", "before", "after") if outcome.capture_content else ()
        yield RequestModelCall(
            request_id=request_id,
            component=call.component,
            model=call.model,
            cold=call.cold,
            escalated=call.escalated,
            accepted=call.accepted,
            rejection=call.rejection,
            candidate_tokens=call.candidate_tokens,
            saved_tokens=call.saved_tokens,
            prompt_tokens=call.usage.prompt,
            completion_tokens=call.usage.output_tokens,
            cost_usd=call.cost_usd,
            latency_ms=call.latency_ms,
            has_text=any(getattr(call, name) for name in texts),
            **{name: capped(getattr(call, name), cap)[0] for name in texts},
        )


def content_row(change: TextChange, request_id: int, *, cap: int) -> RequestContent:
    (before, before_cut), (after, after_cut) = capped(change.before, cap), capped(change.after, cap)
    return RequestContent(
        request_id=request_id,
        path=change.path,
        components=[short(name) for name in change.components],
        before_tokens=change.before_tokens,
        after_tokens=change.after_tokens,
        truncated=before_cut or after_cut,
        before=before,
        after=after,
    )


def _pattern(run: ComponentRun, tenant_id: str, observed: bool) -> RunPattern:
    return _shared_pattern(
        tuple(run.gates.items()),
        tenant_id=tenant_id,
        observed=observed,
        component=run.component,
        kind=run.kind,
        acted=run.acted,
        mutated=run.mutated,
        reverted=run.reverted,
        skipped=run.skipped,
        discarded=run.discarded,
        failed=bool(run.err),
        saves=bool(run.saved_gross or run.saved_unique or run.saved_usd),
    )


@lru_cache(maxsize=4096)
def _shared_pattern(gates: tuple[tuple[str, int], ...], **values: Any) -> RunPattern:
    values["gates"] = {short(gate): count for gate, count in gates}
    return RunPattern(id=stable_key(values), **values)
