"""What the components that remove old text share."""

from collections.abc import Iterable, Sequence

from proxy.outputs import ToolOutput

NOTE_TOKENS = 40
"""About what a one-line note and its marker take. A guess spares `propose` from writing each note."""


def before_last_steps(steps: int, outputs: Sequence[ToolOutput]) -> Sequence[ToolOutput]:
    """The results of one step are in one message, or in messages that follow each other directly."""
    for index in reversed(range(1, len(outputs))):
        steps -= outputs[index].place.message - outputs[index - 1].place.message > 1
        if not steps:
            return outputs[:index]
    return ()


def older_than(newest: int, outputs: Sequence[ToolOutput]) -> Sequence[ToolOutput]:
    """All but the `newest`, and never a result of the last step: the model may not have read it yet."""
    return before_last_steps(1, outputs)[: max(0, len(outputs) - newest)]


def removable(texts: Iterable[ToolOutput], min_tokens: int) -> list[ToolOutput]:
    return [text for text in texts if not text.revised and text.tokens >= min_tokens and not text.protected]


def subject(output: ToolOutput) -> str:
    """Names an output by its call, and keeps a failure from passing for a success."""
    kind = "error output" if output.is_error else "output"
    return f"{kind} of {output.call.label}" if output.call.label else kind
