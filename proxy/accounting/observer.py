"""Observe mode: prices what the pipeline would have done, on a copy of the request and with a ledger of its own."""

import time
from dataclasses import replace

from proxy.accounting.baseline import coverage_of, price_differences, unread_rate
from proxy.accounting.completed import Completed
from proxy.accounting.differences import MARKERS, is_component, measure
from proxy.accounting.reported import rates_of
from proxy.accounting.scale import Scales
from proxy.accounting.shares import component_runs
from proxy.clock import VirtualClock
from proxy.ledger.ledger import Ledger
from proxy.ledger.store import MemoryStore
from proxy.outcome import Potential
from proxy.pipeline.editor import Editor
from proxy.pipeline.pipeline import Pipeline
from proxy.pricing import Prices


class Observer:
    """It calls no model, since that would spend money on a request that has already been answered."""

    def __init__(self, prices: Prices, scales: Scales) -> None:
        store, self._clock, self._prices, self._scales = MemoryStore(), VirtualClock(), prices, scales
        self._pipeline = Pipeline(ledger=Ledger(store), editor=Editor(prices=prices, store=store), clock=self._clock)

    def potential(self, completed: Completed) -> Potential | None:
        real, replies = completed.prepared, completed.replies
        caller = real.request.caller
        caller = replace(caller, config=caller.config.model_copy(update={"mode": "sync"}), holdout=0.0)
        self._clock.set(real.sent_at)
        started = time.perf_counter()
        prepared = self._pipeline.prepare(replace(real.request, caller=caller))
        overhead_ms = (time.perf_counter() - started) * 1000
        if not (shaped := prepared.shaped) or not real.shaped or completed.status >= 300:
            return None
        sizes, sent = measure(shaped), measure(real.shaped)
        dollars: dict[str, float] = {}
        saved = None
        if replies and (usage := replies[0].usage) and (rates := rates_of(self._prices, real, replies[0])):
            coverage, unread = coverage_of(real.shaped, sent, usage, None), unread_rate(usage, rates)
            scale = self._scales.learn(real.shaped, sent, usage, None)
            dollars = price_differences(sizes, coverage, scale=scale, read=rates.cache_read, unread=unread)
            first_changed = shaped.entry.record.revised_from
            rewritten = 0 if first_changed is None else sum(sizes.sent[first_changed : max(0, coverage.messages)])
            saved = sum(dollars.values()) - rewritten * scale * (unread - rates.cache_read)
        shares = {line: usd for line, usd in dollars.items() if is_component(line)}
        runs = component_runs(prepared, sizes, shares)
        saved_tokens = sum(run.saved_gross for run in runs) + sizes.removed(MARKERS) + sizes.left_out
        return Potential(saved_tokens=saved_tokens, saved_usd=saved, overhead_ms=overhead_ms, components=runs)
