"""The `trigger` block: how large a request or an output must be before a component acts."""

from typing import Annotated

from pydantic import Field, NonNegativeInt

from proxy.components.base import ThreadView
from proxy.options import Options
from proxy.outputs import ToolOutput

Fraction = Annotated[float, Field(ge=0, le=1)]


class Trigger(Options):
    """Zero sets no condition. Fractions are of the context window, and are ignored when it is unknown."""

    min_request_tokens: NonNegativeInt = 0
    min_messages: NonNegativeInt = 0
    min_output_tokens: NonNegativeInt = 0
    min_request_frac: Fraction = 0
    min_output_frac: Fraction = 0
    huge_output_frac: Fraction = 0
    """An output of this size needs no large request."""

    def fires(self, thread: ThreadView, output: ToolOutput | None = None) -> bool:
        window = thread.window or 0
        if output and 0 < self.huge_output_frac * window <= output.tokens:
            return True
        large = thread.tokens >= max(self.min_request_tokens, self.min_request_frac * window)
        return large and (not self.min_messages or len(thread.turns) >= self.min_messages)

    def output_floor(self, thread: ThreadView) -> float:
        return max(self.min_output_tokens, self.min_output_frac * (thread.window or 0))
