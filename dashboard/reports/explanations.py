"""Three ways to read the same totals, each with the words that say what a figure means."""

from dashboard.reports.totals import Activity, Report, percent
from proxy.savings import LINES, Basis, lines_usd


class SavingExplanation(Report):
    key: str
    """`cache`, `preset`, `tools`, or the name of a line that has a row of its own."""
    label: str
    usd: float | None
    tokens: int | None
    percent: float | None
    """Of `spent_usd`."""
    basis: Basis
    description: str


class Denominator(Report):
    key: str
    label: str
    numerator: int
    denominator: int
    percent: float | None
    available: bool
    description: str


class WaterfallStep(Report):
    key: str
    label: str
    delta_usd: float
    """In a step that is not a total, a saving is negative."""
    total: bool
    description: str


def _step_key(line: str) -> str:
    return f"{line.removesuffix('_usd').removesuffix('_saved')}_saved"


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
    "compaction": ("Text removed", "Text that was not sent, at the rate it would have been billed."),
    "marker": ("Markers", "The short notes that stand in for removed text."),
    "expand_tool": ("Recovery tool", "Declaring the tool with which the model gets an original back."),
    "recovery": ("Recoveries", "Extra rounds in which the model asked for an original, and carrying that text on."),
    "rewrite": ("Cache rewrites", "Cache writes that our changes to history forced."),
    "cg_llm": ("Our model calls", "Models that context-guru called itself."),
    "net": ("Net cost", "The provider's bill for traffic, and our model calls."),
    "net_saved": ("Net saving", "The baseline less the net cost."),
    "keepalive_ping": ("Pings", "What keeping caches warm cost."),
    "manual_ping": ("Manual pings", "What the Ping button cost."),
    **{_step_key(name): (line.label, line.description) for name, line in LINES.items()},
    "total_saved": ("Total saved", "All that context-guru saved. The provider's own cache discount is not in it."),
    "self_removed": ("Removed by you", "Declarations that you stopped carrying yourself. Modelled, and not ours."),
    "total_reduced": ("Bill reduced by", "The total saved, and what you removed yourself."),
}


def savings(total: Activity, *, kept_warm_tokens: int) -> list[SavingExplanation]:
    def row(
        key: str, words: tuple[str, str], usd: float, tokens: int | None, basis: Basis = "estimated"
    ) -> SavingExplanation:
        known = None if total.total_saved_usd is None else usd
        share = percent(known, total.spent_usd)
        return SavingExplanation(
            key=key, label=words[0], description=words[1], usd=known, tokens=tokens, percent=share, basis=basis
        )

    return [
        row("cache", _SAVINGS["cache"], total.cache_strategy_saved_usd, kept_warm_tokens, "upper_bound"),
        row("preset", _SAVINGS["preset"], total.preset_saved_usd, total.saved),
        row("tools", _SAVINGS["tools"], lines_usd(vars(total), "tools"), total.filtered_decl_tokens),
        *(
            row(name, (line.label, line.description), getattr(total, name), None, line.basis)
            for name, line in LINES.items()
            if line.part_of is None
        ),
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


def waterfall(total: Activity, *, own_costs: dict[str, float], self_removed_usd: float | None) -> list[WaterfallStep]:
    """From the baseline down to the net cost; then from the net saving up to the total."""
    saved = total.total_saved_usd or 0.0
    steps = [
        ("baseline", total.baseline_usd, True),
        ("compaction", total.billed_usd - total.baseline_usd - sum(own_costs.values()), False),
        *((name.removesuffix("_usd"), usd, False) for name, usd in own_costs.items()),
        ("cg_llm", total.cg_llm_cost_usd, False),
        ("net", total.billed_usd + total.cg_llm_cost_usd, True),
        ("net_saved", total.net_saved_usd or 0.0, True),
        *((_step_key(name), -getattr(total, name), False) for name in LINES),
        ("keepalive_ping", total.keepalive_ping_usd, False),
        ("manual_ping", total.manual_ping_usd, False),
        ("total_saved", saved, True),
    ]
    if self_removed_usd is not None:
        steps += [("self_removed", -self_removed_usd, False), ("total_reduced", saved + self_removed_usd, True)]
    return [
        # `or` turns -0.0 into 0.0.
        WaterfallStep(key=key, label=_STEPS[key][0], delta_usd=usd or 0.0, total=is_total, description=_STEPS[key][1])
        for key, usd, is_total in steps
    ]
