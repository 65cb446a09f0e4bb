from dataclasses import astuple
from datetime import UTC, datetime
from itertools import permutations

import pytest

from proxy.errors import BadOption
from proxy.pricing import Prices
from proxy.usage import Usage

LISTED = Prices.load(None)
DECEMBER = datetime(2026, 12, 20, tzinfo=UTC).timestamp()


def per_million(model, prices=LISTED, at=DECEMBER, **request):
    """Input, output, cache read, cache write and 1-hour cache write."""
    rates = prices.rates(model, at=at, **request)
    return rates and tuple(round(rate * 1e6, 6) for rate in astuple(rates))


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (path := tmp_path / "prices.yaml").write_text(text, encoding)
        return Prices.load(path)

    return load


@pytest.mark.parametrize(
    ("model", "request_", "expected"),
    [
        ("claude-opus-5-5", {}, (4, 20, 0.2, 5, 8)),
        ("claude-opus-5-6", {}, (4, 20, 0.2, 5, 8)),
        ("claude-opus-5-5", {"speed": "standard", "service_tier": "standard"}, (4, 20, 0.2, 5, 8)),
        ("claude-opus-5-5", {"speed": "fast"}, (8, 40, 0.4, 10, 16)),
        ("claude-opus-5-5", {"service_tier": "batch"}, (2, 10, 0.1, 2.5, 4)),
        ("claude-opus-5-5", {"inference_geo": "global"}, (4, 20, 0.2, 5, 8)),
        ("claude-opus-5-5", {"speed": "fast", "inference_geo": "us"}, (8.8, 44, 0.44, 11, 17.6)),
        ("claude-haiku-5-5", {"prompt_tokens": 100_000}, (0.1, 0.5, 0.01, 0.125, 0.2)),
        ("claude-haiku-5-5", {"prompt_tokens": 100_001}, (0.5, 2.5, 0.05, 0.625, 1)),
        ("gpt-5.5", {}, (5, 30, 0.5, 5, 5)),
        ("gpt-6.3-astra", {"service_tier": "default"}, (8, 40, 0.4, 10, 10)),
        ("gpt-6.3-astra", {"write_ttl": "12h"}, (8, 40, 0.4, 20, 20)),
        ("gpt-6.3-astra", {"service_tier": "priority", "prompt_tokens": 300_000}, (32, 120, 1.6, 40, 40)),
    ],
)
def test_each_kind_of_request_has_its_own_rates(model, request_, expected):
    assert per_million(model, **request_) == expected


def test_five_minute_and_one_hour_writes_are_priced_apart():
    cost = LISTED.rates("claude-opus-5-5", at=DECEMBER).cost(Usage(cache_write=1000, cache_write_1h=400))
    assert cost == pytest.approx((600 * 5 + 400 * 8) / 1e6)


def test_a_request_is_priced_as_of_its_own_time():
    premium_ended = datetime(2026, 3, 13, tzinfo=UTC).timestamp()
    assert per_million("claude-opus-4-6", at=premium_ended - 1, prompt_tokens=300_000)[0] == 10
    assert per_million("claude-opus-4-6", at=premium_ended, prompt_tokens=300_000)[0] == 5


@pytest.mark.parametrize(
    "alias",
    [
        "claude-haiku-4-5-20251001",
        "claude-haiku-4-5@20251001",
        "claude-haiku-4.5",
        "anthropic/Claude-Haiku-4-5",
        "claude-haiku-4-5[1m]",
    ],
)
def test_dates_and_aliases_name_the_same_model(alias):
    assert per_million(alias) == (1, 5, 0.1, 1.25, 2)
    assert LISTED.window(alias) == 200_000


@pytest.mark.parametrize(
    "model",
    ["claude-haiku-4-5-mini", "claude-opus-4-10", "claude-opus-5-9", "gpt-5-nano-2", "x", "", "\ud83d", "m" * 9999],
    ids=lambda model: ascii(model[:30]),
)
def test_an_unlisted_model_never_gets_a_neighbours_price(model):
    assert (LISTED.rates(model), LISTED.window(model)) == (None, None)


@pytest.mark.parametrize("service", [{"speed": "fast"}, {"service_tier": "platinum"}])
def test_an_unlisted_service_is_unpriced(service):
    assert per_million("claude-haiku-4-5", **service) is None


@pytest.mark.parametrize(
    ("model", "rate"),
    [
        ("X-5", 1),
        ("team/x-5", 1),
        ("x-5-mini", None),
        ("x-5.4-mini", None),
        ("y-1", 2),
        ("y-large-1", 3),
        ("gateway/y-large-1", 3),
        ("y-large", 4),
        ("eu.z.1-v2", 5),
        ("claude-haiku-4-5", 1),
    ],
)
def test_exact_beats_the_longest_pattern_which_beats_the_list(load, model, rate):
    rates = {"x-5": 1, "Y-*": 2, "y-large*": 3, "y-large": 4, "z.1": 5}
    entries = [f"- {{match: '{match}', in: {rate}}}\n" for match, rate in rates.items()]
    for order in list(permutations(entries))[::17]:
        found = per_million(model, load("models:\n" + "".join(order)))
        assert (found and found[0]) == rate


@pytest.mark.parametrize(
    ("head", "entry", "model", "expected"),
    [
        ("", "", "claude-new", (10, 50, 1, 12.5, 20)),
        ("", "", "claude-opus-5-5", (10, 50, 0.5, 12.5, 20)),
        ("", "", "other", (10, 50, 1, 10, 20)),
        ("cache_read_frac: 0.2\ncache_write_frac: 1.5\n", "", "claude-opus-5-5", (10, 50, 2, 15, 20)),
        ("cache_read_frac: 0.2\n", "cache_read: 0, cache_write: 11", "other", (10, 50, 0, 11, 20)),
        ("", "cache_write: 30, note: ours", "other", (10, 50, 1, 30, 30)),
        ("", "cache_write_1h_frac: 3", "other", (10, 50, 1, 10, 30)),
    ],
)
def test_absent_cache_rates_are_fractions_of_input(load, head, entry, model, expected):
    assert per_million(model, load(f"{head}models: [{{match: '*', in: 10, out: 50, {entry}}}]")) == expected


def test_an_override_is_flat_but_a_dearer_service_multiplies_it(load):
    prices = load("models: [{match: claude-*, in: 1, out: 2}]")
    assert per_million("claude-haiku-5-5", prices, prompt_tokens=500_000)[:2] == (1, 2)
    assert per_million("claude-opus-5-5", prices, speed="fast")[:2] == (2, 4)


def test_an_override_without_a_window_keeps_the_listed_one(load):
    prices = load("models: [{match: claude-haiku-4-5, in: 1}, {match: gpt-5, in: 1, window: 9000}, {match: x, in: 1}]")
    assert [prices.window(model) for model in ("claude-haiku-4-5", "gpt-5", "x")] == [200_000, 9000, None]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(load, encoding):
    assert per_million("x", load("models:\r\n- {match: x, in: 3, note: café}\r\n", encoding))[0] == 3


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("model: []", "model: unknown key"),
        ("models: [{match: x, in: 1, input: 2}]", "models.0.input: unknown key"),
        ("models: [{match: ' ', in: 1}]", "models.0.match"),
        ("models: [{match: x, in: 1, cache_read: -1}]", "models.0.cache_read"),
        ("models: [{match: x, in: .nan}]", "models.0.in"),
        ("models: [{match: x, in: 0, out: 0}]", "both zero"),
        ("models: [{match: x, in: 1}, {match: X, in: 2}]", "two different entries match 'x'"),
        ("models: [{match: x, in: 1,5}]", "models.0.5"),
        ("cache_write_frac: -1", "cache_write_frac"),
        ("- {match: x, in: 1}", "mapping"),
        ("models: [{match: x, in: 1, note: 2026-13-45}]", "month"),
        ("models: [", "line 1"),
        ("", "no prices"),
        ("# to do\nmodels:", "no prices"),
    ],
)
def test_a_bad_file_is_refused_in_a_line_that_names_the_cause(load, text, cause):
    with pytest.raises(BadOption, match=rf"\A.*prices\.yaml: .*{cause}.*\Z"):
        load(text)
