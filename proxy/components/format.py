from pydantic import NonNegativeInt

from proxy.components.base import Declined, Reducer, Rewrite, ThreadView, ToolOutput
from proxy.components.text.framing import unframe
from proxy.components.text.json_text import (
    embedded_in,
    fields_of,
    has_long_string,
    is_json_shaped,
    minified,
    object_of,
    quoted,
)


class Format(Reducer):
    """Removes the whitespace from a JSON document, and from JSON held in its top-level strings."""

    name = "format"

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
        fields = fields_of(document) or {}
        embedded = {key: quoted(inner) for key, value in fields.items() if (inner := embedded_in(value))}
        if smaller := {key: value for key, value in embedded.items() if len(value) < len(fields[key])}:
            document = object_of(fields | smaller)
        if len(document) < len(framed.body):
            return Rewrite(framed.around(document))
        if embedded:
            return Declined("envelope_inner_not_smaller")
        return Declined("envelope_no_embedded_json" if has_long_string(fields) else "already_compact")
