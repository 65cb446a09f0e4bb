import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proxy.components.format import Format
from tests.support.reducing import CODEX_HEADER, REMINDER, reduced

FORMAT = Format(min_tokens=0)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)


def test_numbers_strings_and_repeated_keys_stay_as_written():
    text = '{ "a": 1.50, "a": 1E400,\n "b": [ "x  y", "\\u00e9" ] }'
    assert reduced(FORMAT, text) == '{"a":1.50,"a":1E400,"b":["x  y","\\u00e9"]}'


def test_what_the_agent_wraps_round_the_document_stays():
    assert reduced(FORMAT, f"{CODEX_HEADER}[ 1, 2 ]{REMINDER}") == f"{CODEX_HEADER}[1,2]{REMINDER}"


def test_json_held_in_a_string_is_text_and_stays():
    document = {"body": json.dumps({"rows": list(range(30))}, indent=2)}
    assert json.loads(reduced(FORMAT, json.dumps(document))) == document


@pytest.mark.parametrize(
    ("text", "gate"),
    [
        ("plain words", "not_json_shaped"),
        ('{"a": 1}\n{"a": 2}', "json_parse_failed"),
        ("[" * 100_000 + "]" * 100_000, "json_parse_failed"),
        ('[ "\ud83d" ]', "json_parse_failed"),
        ("[1,2]", "already_compact"),
    ],
    ids=range(5),
)
def test_a_gate_names_why_nothing_changed(text, gate):
    assert reduced(FORMAT, text) == gate


@given(st.lists(VALUES, min_size=1, max_size=4))
def test_the_document_decodes_to_the_same_value(value):
    assert json.loads(reduced(FORMAT, json.dumps(value, indent=2))) == value
