import gzip
import hashlib

import pytest
from tiktoken_ext import openai_public

from proxy import tokens
from proxy.tokens import count_tokens


def test_the_vocabulary_and_pattern_are_the_ones_tiktoken_pins(monkeypatch):
    monkeypatch.setattr(openai_public, "load_tiktoken_bpe", lambda url, expected_hash: expected_hash)
    official = openai_public.o200k_base()

    assert hashlib.sha256(gzip.decompress(tokens.VOCABULARY.read_bytes())).hexdigest() == official["mergeable_ranks"]
    assert official["pat_str"] == tokens.PATTERN


@pytest.mark.parametrize(
    ("text", "count"), [("", 0), ("hello world", 2), ("tiktoken is great!", 6), ("<|endoftext|>", 7)]
)
def test_text_is_counted_as_ordinary_text(text, count):
    assert count_tokens(text) == count


def test_half_an_emoji_counts_as_a_replacement_character():
    assert count_tokens("cut \ud83d here") == count_tokens("cut \ufffd here")


def test_a_megabyte_of_spaces_is_counted():
    assert count_tokens(" " * (1 << 20)) == 1024 * count_tokens(" " * 1024)


def test_slicing_a_long_text_barely_changes_its_count():
    line = "    return total + compute(value, 42)\n"
    assert count_tokens(line * 5000) == pytest.approx(5000 * count_tokens(line), rel=0.001)
