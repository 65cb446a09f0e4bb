"""A thread made by hand, for the components that revise history or call a model."""

import uuid
from dataclasses import dataclass, field

from proxy.calls import Call
from proxy.components.base import Declined, Turn
from proxy.outputs import Place, ToolOutput
from proxy.tokens import estimate_tokens
from proxy.usage import Rates

MARKER = "<<cg:0123456789abcdef>>"
OPUS = Rates(5e-6, 25e-6, 0.5e-6, 6.25e-6, 10e-6)


def log(lines, word="step"):
    return "\n".join(f"{word} {number} finished without anything of note" for number in range(1, lines + 1))


@dataclass
class History:
    key: str = field(default_factory=lambda: uuid.uuid4().hex)
    window: int | None = 200_000
    rates: Rates | None = OPUS
    cached: bool = True
    cold: bool = False
    outputs: list = field(default_factory=list)
    inputs: list = field(default_factory=list)
    turns: list = field(default_factory=lambda: [Turn("user", "Fix the failing parser test", opens_step=True)])
    cheap_model: object = None
    booked: list = field(default_factory=list)

    @property
    def tokens(self):
        return sum(estimate_tokens(turn.text) for turn in self.turns)

    def model(self, source, name=None):
        return self.cheap_model

    def book(self, call):
        self.booked.append(call)

    def step(self, *texts, tool="Bash", arguments=None, **flags):
        """One assistant turn with a call for each text, and the message that answers them."""
        at = len(self.turns)
        calls = tuple(Call(f"c{at}.{slot}", tool, arguments or {"command": f"job {at}"}) for slot in range(len(texts)))
        if "content" in calls[0].input:
            self.inputs.append(ToolOutput(calls[0].input["content"], calls[0], place=Place(at, 0)))
        self.turns += [Turn("assistant", "", calls, opens_step=True), Turn("tool", "\n".join(texts))]
        self.outputs += [
            ToolOutput(text, call, original=text, marker=MARKER, place=Place(at + 1, slot), **flags)
            for slot, (text, call) in enumerate(zip(texts, calls, strict=True))
        ]
        return self

    def steps(self, count, text):
        for _ in range(count):
            self.step(text)
        return self


def written(component, thread):
    """What taking every proposal gives, by the message that it changes; or the gate."""
    proposals = component.propose(thread)
    if isinstance(proposals, Declined):
        return proposals.gate
    return {proposal.target.place.message: proposal.write(MARKER).text for proposal in proposals}
