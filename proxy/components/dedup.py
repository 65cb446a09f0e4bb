from pydantic import NonNegativeInt

from proxy.components.base import Declined, Reducer, Rewrite, ThreadView
from proxy.components.searchfold import unfold
from proxy.components.text.framing import unframe
from proxy.components.text.pointers import earlier_call, is_same_result, part_of_output
from proxy.components.text.terminal import without_escapes
from proxy.outputs import ToolOutput
from proxy.tokens import estimate_tokens

_LARGEST_FRAME = 5000


class Dedup(Reducer):
    """Replaces a repeated output with a pointer to the call that first gave it."""

    name = "dedup"
    loses = "A second copy of an output that was in view when it came again."
    gates = {"no_earlier_identical_output": "No earlier output in view was the same"}

    min_tokens: NonNegativeInt = 100
    """Smaller outputs are left alone."""

    def reduce(self, output: ToolOutput, thread: ThreadView) -> Rewrite | Declined:
        framed = unframe(output.text)
        if estimate_tokens(framed.body) < self.min_tokens:
            return Declined("below_min_tokens")
        wanted = hash(framed.body)
        for earlier in reversed(thread.outputs):
            if wanted not in earlier.noted(_body_hashes) or is_same_result(earlier, output):
                continue
            if _holds(earlier.text, framed.body) or (_holds(earlier.original, framed.body) and _sent_whole(earlier)):
                kind, outputs = "error output" if output.is_error else "output", thread.outputs
                source = part_of_output(earlier, outputs) + earlier_call(earlier, output.call, outputs)
                pointer = f"[Same {kind} as {source}] {output.marker}"
                return Rewrite(framed.around(pointer)) if len(pointer) < len(framed.body) else Declined("marker_no_win")
        return Declined("no_earlier_identical_output")


def _body_hashes(text: str, original: str) -> tuple[int, ...]:
    return tuple(hash(unframe(each).body) for each in {text, original})


def _holds(text: str, body: str) -> bool:
    """The frame may differ: agents put a time or a token count there."""
    return 0 <= len(text) - len(body) <= _LARGEST_FRAME and unframe(text).body == body


def _sent_whole(output: ToolOutput) -> bool:
    return without_escapes(unfold(output.text)) == without_escapes(output.original)
