from pydantic import NonNegativeInt

from proxy.components.base import Declined, Offload, Reducer, Rewrite, ThreadView, ToolOutput, estimate_tokens
from proxy.components.framing import unframe


class Dedup(Reducer, Offload):
    """Replaces a repeated output with a pointer to the call that first gave it."""

    name = "dedup"
    loses = "A second copy of an output that was in view when it came again."

    min_tokens: NonNegativeInt = 100
    """Smaller outputs are left alone."""

    def reduce(self, output: ToolOutput, thread: ThreadView) -> Rewrite | Declined:
        framed = unframe(output.text)
        if estimate_tokens(framed.body) < self.min_tokens:
            return Declined("below_min_tokens")
        # The frame may differ: agents put a time or a token count there.
        size = len(framed.body)
        for earlier in reversed(thread.outputs):
            if size <= len(earlier.text) <= size + 5000 and unframe(earlier.text).body == framed.body:
                kind = "error output" if output.is_error else "output"
                pointer = f"[Same {kind} as the earlier {earlier.call.label or 'call'}] {output.marker}".rstrip()
                return Rewrite(framed.around(pointer)) if len(pointer) < size else Declined("marker_no_win")
        return Declined("no_earlier_identical_output")
