from pydantic import NonNegativeInt

from proxy.components.base import Declined, Reducer, Rewrite, ThreadView
from proxy.components.text.framing import unframe
from proxy.components.text.json_text import is_json_shaped, minified
from proxy.outputs import ToolOutput


class Format(Reducer):
    """Removes the whitespace between the tokens of a JSON document."""

    name = "format"
    gates = {
        "not_json_shaped": "The output was not JSON",
        "already_compact": "The JSON had no spacing to remove",
    }

    min_tokens: NonNegativeInt = 50
    """Smaller outputs are left alone."""

    def reduce(self, output: ToolOutput, thread: ThreadView) -> Rewrite | Declined:
        if output.tokens < self.min_tokens:
            return Declined("below_min_tokens")
        framed = unframe(output.text)
        if not is_json_shaped(framed.body):
            return Declined("not_json_shaped")
        if (document := minified(framed.body)) is None:
            return Declined("json_parse_failed")
        return Rewrite(framed.around(document)) if len(document) < len(framed.body) else Declined("already_compact")
