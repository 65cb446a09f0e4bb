"""An experiment's id, which is stored with every request: `economy:1a2b3c4d:0.2`."""

import hashlib
from typing import NamedTuple, Self

from proxy.caller import Caller

ARM_HEADER = "x-context-guru-arm"
"""`run` draws the arm itself where that decides how the agent is started."""


class Experiment(NamedTuple):
    """Sessions are compared only with those that started under the same settings and the same odds."""

    preset: str
    settings: str
    holdout: float

    @classmethod
    def of(cls, caller: Caller) -> Self:
        # Without the defaults, so that a release which adds an option does not end the experiment.
        settings = caller.config.model_dump_json(exclude_defaults=True)
        return cls(caller.config.preset, hashlib.sha256(settings.encode()).hexdigest()[:8], float(caller.holdout))

    @classmethod
    def parse(cls, text: str) -> Self:
        preset, settings, holdout = text.rsplit(":", 2)
        return cls(preset, settings, float(holdout))

    def __str__(self) -> str:
        return f"{self.preset}:{self.settings}:{self.holdout}"
