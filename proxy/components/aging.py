"""What the components that remove old text share."""

from collections.abc import Iterable, Sequence

from proxy.components.base import ToolOutput

NOTE_TOKENS = 40
"""About what a one-line note and its marker take. A guess spares `propose` from writing each note."""


def older_than(newest: int, outputs: Sequence[ToolOutput]) -> Sequence[ToolOutput]:
    """All but the `newest`, and never a result of the last step: the model may not have read it yet."""
    last_step = len(outputs) - 1
    while last_step > 0 and outputs[last_step].place.message - outputs[last_step - 1].place.message <= 1:
        last_step -= 1
    return outputs[: max(0, min(len(outputs) - newest, last_step))]


def removable(texts: Iterable[ToolOutput], min_tokens: int) -> list[ToolOutput]:
    return [text for text in texts if not (text.protected or text.revised) and text.tokens >= min_tokens]


def subject(output: ToolOutput) -> str:
    """Names an output by its call, and keeps a failure from passing for a success."""
    kind = "error output" if output.is_error else "output"
    return f"{kind} of {output.call.label}" if output.call.label else kind
