"""What `run` and `install` tell of the cache strategy, and the one thing that they ask."""

import sys
from pathlib import Path

from contextguru.agent_setup.offer import can_ask
from contextguru.agent_setup.printing import say
from contextguru.remembered import remembered
from proxy.cachemodel.config import DEFAULT_STRATEGY

SUBSCRIPTION_FLAG = "--subscription-pings"
_FIGURE = "about 5% of the quota in simulated sessions"
_ANSWERS = {"y": True, "yes": True, "n": False, "no": False}


def notice(strategy: str, mode: str, *, is_locked: bool = False) -> list[str]:
    if strategy != DEFAULT_STRATEGY or mode == "observe":
        return []
    way_out = "opting out on the Settings page" if is_locked else "`--cache-strategy none`"
    return [
        "The cache is kept warm through pauses, with paid pings and a 1-hour lifetime where they should save money; "
        f"{way_out} turns that off."
    ]


def ask_about_subscription(data_dir: Path) -> bool | None:
    """None if that is settled already, or is left open."""
    if remembered(data_dir).subscription_pings is not None:
        return None
    if not can_ask():
        say(f"A Claude subscription is not pinged. `{SUBSCRIPTION_FLAG} on` allows it, which saved {_FIGURE}.")
        return None
    say(f"On a Claude subscription, pings that keep an idle session cached use some quota. Net, they saved {_FIGURE}.")
    print("Allow them? [y/n, or Enter to decide later] ", end="", file=sys.stderr, flush=True)
    return _ANSWERS.get(sys.stdin.readline().strip().lower())
