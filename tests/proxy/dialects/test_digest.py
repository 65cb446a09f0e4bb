import hashlib
import json

from hypothesis import example, given
from hypothesis import strategies as st

from proxy.dialects.digest import digest_of

TEXT = st.text(st.sampled_from('a"\\\né😀\ud83d'), max_size=5)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)


@given(VALUES)
@example(["user", {"data": 'é😀"\ud83d\n' * 40_000}])
def test_a_digest_is_that_of_the_whole_value_as_sorted_json(value):
    whole = json.dumps(value, sort_keys=True, separators=(",", ":")).encode()
    assert digest_of(value) == digest_of(value, size=1 << 30) == hashlib.sha256(whole).digest()
