"""Whether a request read its thread's cache, and if not, why. Live and imported requests are judged alike."""

from dataclasses import dataclass

from proxy.outcome import CacheMiss, CacheMissDetail
from proxy.usage import Usage

# The end of a prompt is often left out of the cache, so a read this near to its size is a read of all of it.
_NEARLY_ALL = 0.9


@dataclass(frozen=True, kw_only=True)
class SincePrevious:
    """What happened between a thread's previous request and this one."""

    idle_seconds: float
    lifetime: int
    """Of what that request cached; 0 if it cached nothing."""
    model_changed: bool = False
    changed: CacheMissDetail = ""


def is_hit(usage: Usage, previous_prompt: float | None) -> bool:
    """With no previous prompt to compare, most of this one must have been read."""
    if previous_prompt is None:
        return usage.cache_read * 2 > usage.prompt
    return usage.cache_read > 0 and usage.cache_read >= _NEARLY_ALL * min(previous_prompt, usage.prompt)


def classify(since: SincePrevious | None, *, hit: bool) -> tuple[CacheMiss, CacheMissDetail]:
    """`since` is None for a thread's first request."""
    if since and since.changed == "history_changed":
        return "prefix_change", since.changed
    if hit:
        return "hit", ""
    if not since or since.model_changed:
        return "cold_start", ""
    if not since.lifetime:
        return "unknown", ""
    # An entry that had expired was not lost to a change.
    if since.idle_seconds > since.lifetime:
        return "ttl_expiry", ""
    return ("prefix_change", since.changed) if since.changed else ("unknown", "")
