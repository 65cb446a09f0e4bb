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


def test_an_array_two_strings_deep_becomes_a_table_in_valid_json():
    text = json.dumps({"result": json.dumps({"body": json.dumps(ROWS)})})
    assert json.loads(json.loads(reduced(TOON, text))["result"]) == {"body": TABLE}


@pytest.mark.parametrize("rows", [[{"a": 1}, {"b": 1}], [{"a": [1]}, {"a": [2]}], [1, 2], [{"a,b": 1}] * 3, []])
def test_other_arrays_stay(rows):
    assert reduced(TOON, json.dumps(rows)) == "not_uniform_object_array"


CELLS = st.none() | st.booleans() | st.integers() | st.sampled_from([1.5, "true", "12", "null"]) | st.text('a1,"\n é')


@given(st.lists(st.fixed_dictionaries({"first": CELLS, "second": CELLS}), min_size=2))
def test_a_table_decodes_to_the_same_values(rows):
    assert json.dumps(decoded(reduced(TOON, json.dumps(rows))), sort_keys=True) == json.dumps(rows, sort_keys=True)
