"""A table is `[2]{id,name}:` and then a comma-separated row for each object. An empty cell is null."""

import re

from pydantic import NonNegativeInt

from proxy.components.base import Declined, Reducer, Rewrite, ThreadView
from proxy.components.text.framing import unframe
from proxy.components.text.json_text import fields_of, is_json_shaped, items_of, minified, object_of, quoted, unquoted
from proxy.components.text.lines import MOST_LINES
from proxy.outputs import ToolOutput

_HEADER = re.compile(r"\[\d+\]\{([^\n{}]*+)\}:\n")
_KEY = re.compile(r"[\w.@$ -]+")
_LITERAL = re.compile(r"true|false|null|-?\d++(?:\.\d++)?(?:[eE][-+]?\d++)?")
_NEEDS_QUOTES = re.compile(r'[,"\n]|^\s|\s$|^$')
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f]")
"""JSON shows these as escapes. In a cell they would be invisible."""
_CELL = re.compile(r'(?:"((?>[^"]++|"")*+)"|([^,\n]*+))[,\n]')

Row = dict[str, str]
"""Each value as JSON text."""


class Toon(Reducer):
    """Writes a JSON array of flat objects that share their keys as a table."""

    name = "toon"
    gates = {
        "not_uniform_object_array": "The output was not a JSON list of like objects",
        "already_dense": "A table would have been no shorter",
    }

    min_tokens: NonNegativeInt = 50
    """Smaller outputs are left alone."""

    def reduce(self, output: ToolOutput, thread: ThreadView) -> Rewrite | Declined:
        if output.tokens < self.min_tokens:
            return Declined("below_min_tokens")
        framed = unframe(output.text)
        if not is_json_shaped(framed.body):
            return Declined("not_uniform_object_array")
        if framed.body.count("{") > MOST_LINES:
            return Declined("over_max_lines")
        if (document := minified(framed.body)) is None:
            return Declined("json_parse_failed")
        if not document.startswith("[") or (table := _table(document)) is None:
            return Declined("not_uniform_object_array")
        if _UNPRINTABLE.search(table) or _array(table) != document:
            return Declined("content_would_change")
        return Rewrite(framed.around(table)) if len(table) < len(document) else Declined("already_dense")


def is_table(text: str) -> bool:
    return _HEADER.match(text) is not None


def _table(array: str) -> str | None:
    rows: list[Row] = []
    for item in items_of(array):
        row = fields_of(item)
        if not row or (rows and list(row) != list(rows[0])) or any(value[0] in "[{" for value in row.values()):
            return None
        rows.append(row)
    if len(rows) < 2 or not all(map(_KEY.fullmatch, keys := list(rows[0]))):
        return None
    lines = (",".join(_cell(row[key]) for key in keys) for row in rows)
    return "\n".join([f"[{len(rows)}]{{{','.join(keys)}}}:", *lines])


def _cell(value: str) -> str:
    if value[0] != '"':
        return "" if value == "null" else value
    text = unquoted(value) or ""
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) or _LITERAL.fullmatch(text) else text


def _array(table: str) -> str:
    header, _, cells = table.partition("\n")
    keys = header[header.index("{") + 1 : -2].split(",")
    values = [_value(*cell.groups()) for cell in _CELL.finditer(cells + "\n")]
    rows = (dict(zip(keys, values[at : at + len(keys)], strict=False)) for at in range(0, len(values), len(keys)))
    return f"[{','.join(map(object_of, rows))}]"


def _value(in_quotes: str | None, bare: str) -> str:
    if in_quotes is not None:
        return quoted(in_quotes.replace('""', '"'))
    return "null" if not bare else bare if _LITERAL.fullmatch(bare) else quoted(bare)
