"""Counts o200k tokens with a vendored vocabulary, so that nothing is downloaded. LICENSE names its source."""

import gzip
import io
import threading
from binascii import a2b_base64
from functools import cache
from pathlib import Path

import tiktoken
from cachetools import LRUCache, cached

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
_SLICE = 16384
_REMEMBERED_COUNTS = 16384
_loading = threading.Lock()


@cache
def _load() -> tiktoken.Encoding:
    lines = io.BytesIO(gzip.decompress(VOCABULARY.read_bytes()))
    ranks = {a2b_base64(token): int(rank) for token, rank in map(bytes.split, lines)}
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
    encode = _encoding().encode_ordinary
    return sum(len(encode(text[start : start + _SLICE])) for start in range(0, len(text), _SLICE))


def estimate_tokens(text: str) -> int:
    return -(-len(text) // CHARACTERS_PER_TOKEN)


@cached(LRUCache(_REMEMBERED_COUNTS), key=hash, lock=threading.Lock())
def count_recurring(text: str) -> int:
    """For a text that may come again. Only its hash is kept."""
    return count_tokens(text)
