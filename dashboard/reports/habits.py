"""What the user's own ways of working cost. The proxy changes none of them, since each is a trade-off."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from django.db.models import Count, F, Max, Q, QuerySet, Sum

from dashboard.filters import Selection
from dashboard.models import Request
from dashboard.reports.measures import IS_TRAFFIC
from dashboard.reports.totals import Report
from proxy.cachemodel.gaps import HORIZON
from proxy.pricing import Prices
from proxy.usage import Usage

_CENT = 0.01
_HIGH_EFFORTS, _LOWER_EFFORT = ("high", "xhigh", "max"), "medium"
_ENOUGH_TO_COMPARE = 50
_MIDDLE_MODEL = "claude-sonnet-5-6"
_HUGE_PROMPT, _FRESH_START = 100_000, 40_000
_TOKEN_USD = F("fresh_usd") + F("cache_read_usd") + F("cache_write_usd") + F("output_usd")
_TOKENS = ("fresh_input", "cache_read", "cache_write", "cache_write_1h", "output_tokens")


class Habit(Report):
    key: str
    title: str
    usd: float
    """What the change would have saved if the work had stayed the same; with `at_most`, a ceiling on that."""
    at_most: bool = False
    evidence: str
    trade_off: str
    how: str


class Habits(Report):
    habits: list[Habit]
    """The most money first. They overlap, so they do not add up."""


def habits(selection: Selection, prices: Prices) -> Habits:
    rows = selection.rows().filter(IS_TRAFFIC).exclude(cost_usd=None).order_by()
    found = [*_effort(rows), *_subagent_model(rows, prices), *_fast_mode(rows, prices), *_cold_resumes(rows)]
    return Habits(habits=sorted((each for each in found if each.usd >= _CENT), key=lambda each: -each.usd))


def _effort(rows: QuerySet[Request]) -> Iterator[Habit]:
    """Thinking is billed as output. How much less a lower effort writes shows only where the user has tried both."""
    groups = rows.filter(reasoning_effort__in=(*_HIGH_EFFORTS, _LOWER_EFFORT)).values("model", "reasoning_effort")
    counted = list(groups.annotate(n=Count("*"), usd=Sum("output_usd", default=0)))
    high = [each for each in counted if each["reasoning_effort"] in _HIGH_EFFORTS]
    lower = {
        each["model"]: each["usd"] / each["n"]
        for each in counted
        if each["reasoning_effort"] == _LOWER_EFFORT and each["n"] >= _ENOUGH_TO_COMPARE
    }
    spent, comparable = sum(each["usd"] for each in high), [each for each in high if each["model"] in lower]
    evidence = f"Requests at high effort or above: {sum(each['n'] for each in high):,}. Their output cost ${spent:,.2f}"
    if comparable:
        evidence += "; this compares it with your own requests at medium, which may have been easier."
    else:
        evidence += ", thinking included. A lower effort would save a part of that."
    yield Habit(
        key="effort",
        title="Lower the effort on routine work",
        usd=sum(each["usd"] - each["n"] * lower[each["model"]] for each in comparable) if comparable else spent,
        at_most=not comparable,
        evidence=evidence,
        trade_off="The model thinks less, and may need more turns on a hard task. A change rewrites the cache.",
        how="At the start of a session: /effort medium in Claude Code, /model in Codex.",
    )


def _subagent_model(rows: QuerySet[Request], prices: Prices) -> Iterator[Habit]:
    large = rows.filter(Q(model__contains="opus") | Q(model__contains="fable"), thread__startswith="a:")
    sums = {f"all_{name}": Sum(name) for name in _TOKENS}
    groups: Iterable[Any] = large.values("model").annotate(n=Count("*"), usd=Sum(_TOKEN_USD), **sums)
    requests, spent, instead = 0, 0.0, 0.0
    for each in groups:
        if rates := prices.rates(re.sub("opus|fable", "sonnet", each["model"])) or prices.rates(_MIDDLE_MODEL):
            requests, spent = requests + each["n"], spent + (each["usd"] or 0.0)
            instead += rates.cost(Usage(*(each[name] for name in sums)))
    yield Habit(
        key="subagent_model",
        title="Run sub-agents on Sonnet",
        usd=spent - instead,
        evidence=f"Sub-agent requests on a larger model: {requests:,}. They cost ${spent:,.2f}; "
        f"the same tokens cost ${instead:,.2f} on Sonnet.",
        trade_off="A smaller model does well at searching and reading, and less well at review and design.",
        how="Set CLAUDE_CODE_SUBAGENT_MODEL=sonnet, or `model: sonnet` in one agent's file.",
    )


def _fast_mode(rows: QuerySet[Request], prices: Prices) -> Iterator[Habit]:
    """A row keeps its rates and not its speed, so a fast request is known by its price."""
    groups = rows.values("model", "input_rate", "output_rate")
    found: defaultdict[str, float] = defaultdict(float)
    for each in groups.annotate(n=Count("*"), usd=Sum("cost_usd"), last=Max("ts")):
        model, at = each["model"], each["last"] / 1000
        usual = prices.rates(model, at=at)
        for fast in (prices.rates(model, at=at, speed="fast"), prices.rates(model, at=at, service_tier="priority")):
            if not (usual and fast and fast.output > usual.output > 0):
                continue
            if (each["input_rate"] or 0) >= 0.99 * fast.input and (each["output_rate"] or 0) >= 0.99 * fast.output:
                found["requests"] += each["n"]
                found["spent"] += each["usd"]
                found["premium"] += each["usd"] * (1 - usual.output / fast.output)
                break
    yield Habit(
        key="fast_mode",
        title="Turn fast mode off when you are not waiting",
        usd=found["premium"],
        evidence=f"Requests at the fast price: {found['requests']:,.0f}. They cost ${found['spent']:,.2f}.",
        trade_off="It is the same model, and its replies come more slowly. A change rewrites the cache.",
        how="/fast switches it.",
    )


def _cold_resumes(rows: QuerySet[Request]) -> Iterator[Habit]:
    """Only after pauses that no cache strategy covers."""
    cold = Q(rebuild_cause="idle_expiry", gap_ms__gt=HORIZON * 1000) | Q(rebuild_cause="cold_start", messages__gt=2)
    resumed = rows.filter(cold, thread="", cache_write__gte=_HUGE_PROMPT)
    fresh = F("cache_write_usd") * _FRESH_START / F("cache_write")
    found = resumed.aggregate(
        n=Count("*"), spent=Sum("cache_write_usd", default=0), usd=Sum(F("cache_write_usd") - fresh, default=0)
    )
    yield Habit(
        key="cold_resume",
        title="Start afresh after a long break",
        usd=found["usd"],
        evidence=f"Times that a session of over {_HUGE_PROMPT:,} tokens was resumed cold: {found['n']:,}. Caching it "
        f"again cost ${found['spent']:,.2f}, where a new session writes about {_FRESH_START:,} tokens.",
        trade_off="A new session knows only what you tell it, and a summary drops detail.",
        how="/compact before the break, while the cache is warm; or /clear after it.",
    )
