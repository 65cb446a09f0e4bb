"""Three ways to read the same totals, each with the words that say what a figure means."""

from typing import Literal

from dashboard.reports.totals import Activity, Report, percent


class Saving(Report):
    key: Literal["cache", "preset", "tools"]
    label: str
    usd: float | None
    tokens: int
    percent: float | None
    """Of `spent_usd`."""
    basis: Literal["estimated", "upper_bound"]
    description: str


class Denominator(Report):
    key: str
    label: str
    numerator: int
    denominator: int
    percent: float | None
    available: bool
    description: str


class Step(Report):
    key: str
    label: str
    delta_usd: float
    """In a step that is not a total, a saving is negative."""
    total: bool
    description: str


_SAVINGS = {
    "cache": (
        "Cache strategy",
        "Cache rewrites that were avoided, less the pings. The tokens were read from the cache instead of written.",
    ),
    "preset": (
        "Your preset",
        "Text that was not sent, less all that removing it cost. A token counts on each turn that would have sent it.",
    ),
    "tools": ("Tools and skills filter", "Declarations that you switched off, priced at the tier each request paid."),
}
_DENOMINATORS = {
    "attempted": (
        "Gross, of what we tried to compact",
        "Tokens kept out of requests, divided by the tokens that we were allowed to change. Both count every turn.",
    ),
    "new_input": (
        "Of new provider-billed input",
        "Unique tokens removed, divided by fresh input, cache writes and those tokens. Cache reads are not recounted.",
    ),
    "whole_request": (
        "Of the whole request (diluted)",
        "Tokens kept out of requests, divided by all message tokens, of which most are history that is sent again.",
    ),
    "unique_whole": (
        "Unique, of the whole request",
        "Each removal counted once, divided by all message tokens on every turn. The most conservative figure.",
    ),
}
_STEPS = {
    "baseline": ("Baseline", "What the agent's own messages would have cost."),
    "compaction": ("Compaction", "Text that was not sent, at the rate it would have been billed."),
    "marker": ("Markers", "The short notes that stand in for removed text."),
    "expand_tool": ("Recovery tool", "Declaring the tool with which the model gets an original back."),
    "recovery": ("Recoveries", "Extra rounds in which the model asked for an original, and carrying that text on."),
    "rewrite": ("Cache rewrites", "Cache writes that our changes to history forced."),
    "cg_llm": ("Our model calls", "Models that context-guru called itself."),
    "net": ("Net cost", "The provider's bill for traffic, and our model calls."),
    "net_saved": ("Net saving", "The baseline less the net cost."),
    "cachesplit_saved": ("Prefix split", "System prompt that was read from the cache because we split it."),
    "keepalive_ping": ("Pings", "What keeping caches warm cost."),
    "keepalive_saved": ("Misses avoided", "Cache rewrites that the cache strategy avoided. An upper bound."),
    "manual_ping": ("Manual pings", "Rewrites that the Ping button avoided, less its cost. An upper bound."),
    "decl_filter_saved": ("Tools and skills filter", "Declarations that were not sent."),
    "total_saved": ("Total saved", "All that context-guru saved. The provider's own cache discount is not in it."),
    "self_removed": ("Removed by you", "Declarations that you stopped carrying yourself. Modelled, and not ours."),
    "total_reduced": ("Bill reduced by", "The total saved, and what you removed yourself."),
}


def savings(total: Activity, *, kept_warm_tokens: int) -> list[Saving]:
    def row(key: Literal["cache", "preset", "tools"], usd: float, tokens: int) -> Saving:
        known = None if total.total_saved_usd is None else usd
        label, description = _SAVINGS[key]
        return Saving(
            key=key,
            label=label,
            usd=known,
            tokens=tokens,
            percent=percent(known, total.spent_usd),
            basis="upper_bound" if key == "cache" else "estimated",
            description=description,
        )

    return [
        row("cache", total.cache_strategy_saved_usd, kept_warm_tokens),
        row("preset", total.preset_saved_usd, total.saved),
        row("tools", total.decl_filter_usd, total.filtered_decl_tokens),
    ]


def denominators(total: Activity) -> list[Denominator]:
    billed_anew = total.fresh_input + total.cache_write
    fractions = {
        "attempted": (total.saved, total.attempted_tokens),
        # Without the provider's usage this would divide the saving by itself.
        "new_input": (total.saved_unique, billed_anew + total.saved_unique if billed_anew else 0),
        "whole_request": (total.saved, total.tokens_before),
        "unique_whole": (total.saved_unique, total.tokens_before),
    }
    return [
        Denominator(
            key=key,
            label=_DENOMINATORS[key][0],
            numerator=numerator,
            denominator=denominator,
            percent=percent(numerator, denominator),
            available=denominator > 0,
            description=_DENOMINATORS[key][1],
        )
        for key, (numerator, denominator) in fractions.items()
    ]


def waterfall(total: Activity, *, own_costs: dict[str, float], self_removed_usd: float) -> list[Step]:
    """From the baseline down to the net cost; then from the net saving up to the total."""
    saved = total.total_saved_usd or 0.0
    steps = [
        ("baseline", total.baseline, True),
        ("compaction", total.billed - total.baseline - sum(own_costs.values()), False),
        *((name.removesuffix("_usd"), usd, False) for name, usd in own_costs.items()),
        ("cg_llm", total.cg_llm_cost_usd, False),
        ("net", total.billed + total.cg_llm_cost_usd, True),
        ("net_saved", total.net_saved_usd or 0.0, True),
        ("cachesplit_saved", -total.cachesplit_saved_usd, False),
        ("keepalive_ping", total.keepalive_ping_usd, False),
        ("keepalive_saved", -total.keepalive_saved_usd, False),
        ("manual_ping", -total.manual_pings.saved_usd, False),
        ("decl_filter_saved", -total.decl_filter_usd, False),
        ("total_saved", saved, True),
        ("self_removed", -self_removed_usd, False),
        ("total_reduced", saved + self_removed_usd, True),
    ]
    return [
        # `or` turns -0.0 into 0.0.
        Step(key=key, label=_STEPS[key][0], delta_usd=usd or 0.0, total=is_total, description=_STEPS[key][1])
        for key, usd, is_total in steps
    ]
