import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proxy.components.toon import Toon
from tests.support.reducing import reduced

TOON = Toon(min_tokens=0)
ROWS = [{"id": number, "name": f"item {number}", "open": None} for number in range(3)]
TABLE = "[3]{id,name,open}:\n0,item 0,\n1,item 1,\n2,item 2,"


def decoded(table):
    header, body = table.split("\n", 1)
    keys, values = re.fullmatch(r"\[\d+\]\{(.*)\}:", header)[1].split(","), []
    for cell in re.findall(r'("(?:[^"]|"")*"|[^,\n]*)[,\n]', body + "\n"):
        try:
            values.append(cell[1:-1].replace('""', '"') if cell.startswith('"') else json.loads(cell or "null"))
        except ValueError:
            values.append(cell)
    return [dict(zip(keys, values[at:], strict=False)) for at in range(0, len(values), len(keys))]


def test_objects_that_share_their_keys_become_rows():
    assert reduced(TOON, json.dumps(ROWS)) == TABLE


@pytest.mark.parametrize("value", [r'"\u00e9"', r'"a\/b"', r'"a\rb"', r'"\u001b[0m"'])
def test_an_escape_that_a_cell_cannot_show_keeps_the_json(value):
    assert reduced(TOON, f'[{{"name":{value}}},{{"name":"b"}}]') == "content_would_change"


def test_rows_whose_keys_differ_in_order_stay():
    assert reduced(TOON, '[{"a":1,"b":2},{"b":2,"a":1}]') == "not_uniform_object_array"


@pytest.mark.parametrize("rows", [[{"a": 1}, {"b": 1}], [{"a": [1]}, {"a": [2]}], [1, 2], [{"a,b": 1}] * 3, []])
def test_other_arrays_stay(rows):
    assert reduced(TOON, json.dumps(rows)) == "not_uniform_object_array"


CELLS = st.none() | st.booleans() | st.integers() | st.sampled_from([1.5, "true", "12", "null"]) | st.text('a1,"\n é')


@given(st.lists(st.tuples(CELLS, CELLS), min_size=2))
def test_a_table_decodes_to_the_same_values(pairs):
    rows = [{"first": first, "second": second} for first, second in pairs]
    assert json.dumps(decoded(reduced(TOON, json.dumps(rows, ensure_ascii=False)))) == json.dumps(rows)
