"""Gathers the sentence that each step, gate and state declares beside its code, for the page and the manual."""

from functools import cache
from typing import Any

from proxy.accounting.reasons import ACCOUNTING, CACHE_OUTCOMES, PROMPT_CHANGES, UNCHANGED
from proxy.cachemodel.waits import WAITS
from proxy.components.gates import COMMON_GATES
from proxy.keepalive.state import WHY_NOT_HELD
from proxy.levers.registry import components, levers


@cache
def vocabulary() -> dict[str, Any]:
    steps = {
        name: {"summary": step.describe(), "loses": step.loses, "gates": step.all_gates()}
        for name, step in (levers() | components()).items()
    }
    return {
        "steps": steps,
        "gates": COMMON_GATES,
        "reasons": UNCHANGED,
        "cache_outcomes": CACHE_OUTCOMES,
        "prompt_changes": PROMPT_CHANGES,
        "accounting": ACCOUNTING,
        "waits": WAITS,
        "why_not_held": WHY_NOT_HELD,
    }
