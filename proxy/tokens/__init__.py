"""Counts o200k tokens with a vendored vocabulary, so that nothing is downloaded. LICENSE names its source."""

import gzip
import io
import itertools
import re
import threading
from array import array
from binascii import a2b_base64
from functools import cache
from operator import itemgetter
from pathlib import Path

import tiktoken

from proxy.request_priority import request_priority

CHARACTERS_PER_TOKEN = 4
"""For decisions on the request path, where counting would take too long."""
VOCABULARY = Path(__file__).with_name("o200k_base.tiktoken.gz")
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_LEAD, _CONTRACTION = r"[^\r\n\p{L}\p{N}]?", r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
PATTERN = "|".join(
    [
        f"{_LEAD}{_UPPER}*{_LOWER}+{_CONTRACTION}",
        f"{_LEAD}{_UPPER}+{_LOWER}*{_CONTRACTION}",
        r"\p{N}{1,3}",
        r" ?[^\s\p{L}\p{N}]+[\r\n/]*",
        r"\s*[\r\n]+",
        r"\s+(?!\S)",
        r"\s+",
    ]
)
# tiktoken panics on a megabyte of spaces. Slices avoid that, at the price of a token or so for each cut.
_SHORT_SLICE, _SLICE = 2048, 16384
_BETWEEN_TOKENS = re.compile(r"\n(?=[^\s/])|(?<=[a-z])(?= )")
"""A cut here costs nothing."""
_COUNT_BITS = 22
_counts = array("q", [0]) * (1 << 19)
"""Each is part of a text's hash, then its count. A dict of as many would take twenty times the memory."""
_loading = threading.Lock()


@cache
def _load() -> tiktoken.Encoding:
    lines = io.BytesIO(gzip.decompress(VOCABULARY.read_bytes()))
    # The file is in the order of the ranks. A Python loop would take twice as long, and slow every request meanwhile.
    ranks = dict(zip(map(a2b_base64, map(itemgetter(0), map(bytes.split, lines))), itertools.count(), strict=False))
    encoding = tiktoken.Encoding("o200k_base", pat_str=PATTERN, mergeable_ranks=ranks, special_tokens={})
    # Counting uses the native copy; this one holds 20 MB.
    ranks.clear()
    return encoding


def _encoding() -> tiktoken.Encoding:
    with _loading:
        return _load()


def warm_up() -> None:
    """Loads the vocabulary, which the first count would otherwise wait for."""
    _encoding()


def count_tokens(text: str) -> int:
    """Too slow for the event loop: call it in a thread."""
    encode, count, start = _encoding().encode_ordinary, 0, 0
    while start < len(text):
        request_priority.pause()
        cut = _BETWEEN_TOKENS.search(text, start + _SHORT_SLICE, start + _SLICE)
        stop = cut.end() if cut else start + _SLICE
        count, start = count + len(encode(text[start:stop])), stop
    return count


def estimate_tokens(text: str) -> int:
    return -(-len(text) // CHARACTERS_PER_TOKEN)


def count_recurring(text: str) -> int:
    """For a text that may come again, as all of a thread's do if its worker has had to forget it."""
    tag, place = divmod(hash(text), len(_counts))
    tag %= 1 << (63 - _COUNT_BITS)
    known, count = divmod(_counts[place], 1 << _COUNT_BITS)
    if known != tag or not count:
        count = count_tokens(text)
        _counts[place] = tag << _COUNT_BITS | count if count < 1 << _COUNT_BITS else 0
    return count
