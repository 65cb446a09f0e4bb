"""Which configurations a replay compares, and a quick look at the newest part of a history."""

import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import product

from bench.history.conversation import Conversation
from bench.history.readers import MALFORMED, History
from bench.history.replay import Replay, current_models
from proxy.cachemodel.config import CacheConfig
from proxy.config import Config
from proxy.presets import DEFAULT_PRESET
from proxy.pricing import Prices

DEFAULT, ECONOMY = f"{DEFAULT_PRESET}+adaptive", "economy+adaptive"
_SAMPLE_BYTES, _SAMPLE_SECONDS = 20 << 20, 6
_COMPRESSION = 4


def compared(presets: Iterable[str], strategies: Iterable[str]) -> dict[str, Config]:
    """Each preset and each strategy, alone and together, by `PRESET` or `PRESET+STRATEGY`."""
    named = list(presets)
    pairs = [*product([*named, "off"], strategies), *product(named, ["none"])]
    return {
        preset if strategy == "none" else f"{preset}+{strategy}": Config(
            preset=preset, cache=CacheConfig(strategy=strategy)
        )
        for preset, strategy in pairs
        if (preset, strategy) != ("off", "none") or "off" in named
    }


def usually_compared(preset: str | None, strategy: str | None) -> dict[str, Config]:
    """The default and `economy`, with what the user has chosen. Advice needs their parts alone too."""
    return compared(filter(None, (DEFAULT_PRESET, "economy", preset)), filter(None, ("adaptive", strategy)))


class Newest:
    """As much of a history as can be replayed while someone waits."""

    def __init__(self, history: History) -> None:
        chosen, room = [], _SAMPLE_BYTES
        for path, stat in reversed(history.files.items()):
            if (size := stat.st_size * (_COMPRESSION if path.suffix in (".gz", ".zst") else 1)) <= room:
                chosen.append(path)
                room -= size
        self._deadline = time.monotonic() + _SAMPLE_SECONDS
        self.is_all = len(chosen) == len(history.files)
        self.conversations: list[Conversation] = []
        if files := chosen or list(history.files)[-1:]:
            for conversation in History(files, quiet=True).conversations():
                self.conversations.append(conversation)
                # The one file may be of any size.
                if not chosen and time.monotonic() > self._deadline:
                    break

    def models(self, prices: Prices) -> dict[str, str]:
        return current_models(self.conversations, prices)

    def add_to(self, replay: Replay) -> None:
        for conversation in reversed(self.conversations):
            if replay.conversations and time.monotonic() > self._deadline:
                self.is_all = False
                return
            with suppress(*MALFORMED):
                replay.add(conversation)


def every_agent_on(model: str) -> Mapping[str, str]:
    """A model can stand in only for those of its own provider."""
    return {"claude-code" if "claude" in model.lower() else "codex": model}
