"""A table is `[2]{id,name}:` and then a comma-separated row for each object. An empty cell is null."""

import re

from pydantic import NonNegativeInt

from proxy.components.base import Declined, Reducer, Rewrite, ThreadView, ToolOutput
from proxy.components.text.framing import unframe
from proxy.components.text.json_text import (
    embedded_in,
    fields_of,
    has_long_string,
    is_json_shaped,
    items_of,
    minified,
    object_of,
    quoted,
    unquoted,
)
from proxy.components.text.lines import MOST_LINES

_HEADER = re.compile(r"\[\d+\]\{([^\n{}]*+)\}:\n")
_KEY = re.compile(r"[\w.@$ -]+")
_LITERAL = re.compile(r"true|false|null|-?\d++(?:\.\d++)?(?:[eE][-+]?\d++)?")
_NEEDS_QUOTES = re.compile(r'[,"\r\n]|^\s|\s$|^$')
_CELL = re.compile(r'(?:"((?:[^"]++|"")*+)"|([^,\n]*+))[,\n]')
_DEEPEST = 2

Row = dict[str, str]
"""Each value as JSON text."""


class Toon(Reducer):
    """Writes a JSON array of flat objects that share their keys as a table."""

    name = "toon"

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
        dense = _dense(document, _DEEPEST)
        return dense if isinstance(dense, Declined) else Rewrite(framed.around(dense))


def is_table(text: str) -> bool:
    return _HEADER.match(text) is not None


def _dense(document: str, depth: int) -> str | Declined:
    if document.startswith("["):
        if (table := _table(document)) is None:
            return Declined("not_uniform_object_array")
        return table if len(table) < len(document) else Declined("already_dense")
    fields = (fields_of(document) if depth else None) or {}
    embedded = {key: _dense(inner, depth - 1) for key, value in fields.items() if (inner := embedded_in(value))}
    tables = {key: quoted(dense) for key, dense in embedded.items() if isinstance(dense, str)}
    if smaller := {key: value for key, value in tables.items() if len(value) < len(fields[key])}:
        return object_of(fields | smaller)
    if embedded:
        return Declined("envelope_inner_not_smaller")
    return Declined("envelope_no_embedded_json" if has_long_string(fields) else "not_uniform_object_array")


def _table(array: str) -> str | None:
    rows: list[Row] = []
    for item in items_of(array):
        row = fields_of(item)
        if not row or (rows and row.keys() != rows[0].keys()) or any(value[0] in "[{" for value in row.values()):
            return None
        rows.append({key: _respelled(value) for key, value in row.items()})
    if len(rows) < 2 or not all(map(_KEY.fullmatch, keys := list(rows[0]))):
        return None
    lines = (",".join(_cell(row[key]) for key in keys) for row in rows)
    table = "\n".join([f"[{len(rows)}]{{{','.join(keys)}}}:", *lines])
    return table if _rows(table) == rows else None


def _respelled(value: str) -> str:
    """A string with its escapes written one way, so that equal strings compare equal."""
    return quoted(text) if value[0] == '"' and "\\" in value and (text := unquoted(value)) else value


def _cell(value: str) -> str:
    if value[0] != '"':
        return "" if value == "null" else value
    text = unquoted(value) or ""
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) or _LITERAL.fullmatch(text) else text


def _rows(table: str) -> list[Row]:
    header, _, cells = table.partition("\n")
    keys = header[header.index("{") + 1 : -2].split(",")
    values = [_value(*cell.groups()) for cell in _CELL.finditer(cells + "\n")]
    return [dict(zip(keys, values[at : at + len(keys)], strict=False)) for at in range(0, len(values), len(keys))]


def _value(in_quotes: str | None, bare: str) -> str:
    if in_quotes is not None:
        return quoted(in_quotes.replace('""', '"'))
    return "null" if not bare else bare if _LITERAL.fullmatch(bare) else quoted(bare)
