"""Findings, ranked by money."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from contextguru.agent_setup.client import ProxyClient
from contextguru.agent_setup.printing import plural, usd
from contextguru.json_files import Json

TOPICS = ("cache", "tools", "compaction")
_CENT = 0.01


@dataclass(frozen=True)
class Insight:
    topic: str
    title: str
    usd: float
    """What acting would have saved or, where no option was simulated, what the thing cost."""
    evidence: str
    command: str


def insights(client: ProxyClient, topics: Sequence[str] = TOPICS) -> list[Insight]:
    reports = {topic: client.get(f"adapt/{topic}") for topic in topics}
    found = [insight for report in reports.values() for insight in _offered(report)]
    if "cache" in topics:
        found += _rewrites(client.get("spend/explain")["rewrites"], reports["cache"])
    found += (loss for loss in _losses(client.get("stats")) if loss.topic in topics)
    found = [_unless_locked(insight, reports[insight.topic]["locked"]) for insight in found]
    return sorted(found, key=lambda insight: -insight.usd)


def _unless_locked(insight: Insight, why: str) -> Insight:
    return replace(insight, command=why) if why and insight.command.startswith("context-guru adapt") else insight


def _offered(report: Json) -> Iterator[Insight]:
    for option in report["options"]:
        if option["option"] == report["recommended"] and option["saved_usd"]:
            yield Insight(report["kind"], option["title"], option["saved_usd"], option["evidence"], option["command"])


def _rewrites(rewrites: Json, cache: Json) -> Iterator[Insight]:
    if (idle := rewrites.get("idle_expiry")) and idle["usd"] > 0 and not cache["recommended"]:
        evidence = f"{plural(idle['n'], 'request')} wrote {idle['tokens']:,} tokens again, after the cache had expired."
        yield Insight("cache", "Pauses let the cache go cold", idle["usd"], evidence, "context-guru adapt cache")
    if (changed := rewrites.get("prefix_change")) and changed["usd"] > 0:
        evidence = (
            f"{plural(changed['n'], 'request')} wrote {changed['tokens']:,} tokens again while the cache was warm. "
            "Switching tools or settings in mid-session does that; the Requests tab names what changed."
        )
        yield Insight("cache", "The prompt changed in mid-session", changed["usd"], evidence, "context-guru dashboard")


def _losses(stats: Json) -> Iterator[Insight]:
    if (net := stats["cache_strategy_saved_usd"]) < -_CENT:
        evidence = f"Pings cost {usd(-net)} more than the cache writes that they avoided."
        yield Insight("cache", "The cache strategy lost money", -net, evidence, "context-guru adapt cache none")
    if (net := stats["preset_saved_usd"]) < -_CENT:
        evidence = (
            f"It removed {stats['saved']:,} tokens, yet its markers, recoveries and rewrites cost {usd(-net)} more."
        )
        yield Insight("compaction", "The preset lost money", -net, evidence, "context-guru adapt compaction safe")
