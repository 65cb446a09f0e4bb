"""The usage objects of providers and gateways, and their dollars."""

import pytest
from genai_prices import extract_usage

from proxy.dialects.usage import read_usage, updated
from proxy.pricing import Prices
from proxy.pricing.overrides import PriceFile
from proxy.usage import Usage
from proxy.yaml_loader import parse_yaml

CHAT = {"prompt_tokens": 9000, "completion_tokens": 70}
MESSAGES = {"input_tokens": 9000, "output_tokens": 70}
READ = Usage(1000, 8000, output_tokens=70)
HOUR = {"cache_creation_tokens": 5000, "cache_creation_token_details": {"ephemeral_1h_input_tokens": 2000}}
BOTH = {"cache_read_input_tokens": 8000, "cache_creation_input_tokens": 3000}


@pytest.mark.parametrize(
    ("dialect", "usage", "expected"),
    [
        ("chat", CHAT | {"prompt_cache_hit_tokens": 8000, "prompt_cache_miss_tokens": 1000}, READ),
        ("chat", CHAT | {"num_cached_tokens": 8000}, READ),
        ("chat", CHAT | {"cached_tokens": 8000, "prompt_tokens_details": None}, READ),
        ("chat", CHAT | {"cache_read_input_tokens": 8000, "prompt_tokens_details": {"cached_tokens": 8000}}, READ),
        ("chat", CHAT | {"prompt_tokens_details": HOUR}, Usage(4000, 0, 5000, 2000, 70)),
        ("chat", CHAT | BOTH, Usage(1000, 8000, 3000, 0, 70)),
        ("chat", CHAT | BOTH | {"total_tokens": 20_070}, Usage(9000, 8000, 3000, 0, 70)),
        ("chat", CHAT | BOTH | {"prompt_tokens": 4}, Usage(4, 8000, 3000, 0, 70)),
        ("chat", CHAT | {"total_tokens": 9570}, Usage(9000, output_tokens=570)),
        ("chat", CHAT | {"completion_tokens_details": {"reasoning_tokens": 500}}, Usage(9000, output_tokens=570)),
        ("chat", CHAT | {"total_tokens": 9070, "reasoning_tokens": 60}, Usage(9000, output_tokens=70)),
        ("chat", {"prompt_tokens": 9000.0, "completion_tokens": "many"}, Usage(9000)),
        ("responses", MESSAGES | {"cached_input_tokens": 8000}, READ),
        ("responses", {"input_tokens": 0, "output_tokens": 0, "total_tokens": 272_000}, None),
        ("anthropic", MESSAGES | BOTH, Usage(9000, 8000, 3000, 0, 70)),
        ("anthropic", MESSAGES | {"prompt_tokens_details": {"cached_tokens": 8000}}, READ),
        ("anthropic", MESSAGES | {"cache_creation": {"ephemeral_1h_input_tokens": 30}}, Usage(9000, 0, 30, 30, 70)),
        ("anthropic", "nonsense", None),
    ],
)
def test_each_token_is_billed_once_in_its_own_tier(dialect, usage, expected):
    assert read_usage(dialect, usage).usage == expected


@pytest.mark.parametrize(
    ("provider", "model", "total"),
    [("openai", "gpt-5", 9070), ("deepseek", "deepseek-chat", 9070), ("x-ai", "grok-4", 9110)],
)
def test_the_counts_are_those_of_an_extractor_that_is_told_the_provider(provider, model, total):
    details = {"prompt_tokens_details": {"cached_tokens": 8000}, "completion_tokens_details": {"reasoning_tokens": 40}}
    usage = CHAT | details | {"total_tokens": total}
    theirs = extract_usage({"model": model, "usage": usage}, provider_id=provider, api_flavor="chat").usage
    ours = read_usage("chat", usage).usage
    assert (ours.prompt, ours.cache_read) == (theirs.input_tokens, theirs.cache_read_tokens)
    assert ours.output_tokens == theirs.output_tokens


def test_closing_zeros_erase_no_count():
    nested = {"cache_creation": {"ephemeral_1h_input_tokens": 3000}, "server_tool_use": {"web_search_requests": 2}}
    opening = MESSAGES | BOTH | nested
    zeros = {name: dict.fromkeys(value, 0) if name in nested else 0 for name, value in opening.items()}
    assert updated(opening, zeros | {"output_tokens": 99, "input_tokens": None}) == opening | {"output_tokens": 99}


def test_a_prompt_that_turns_out_to_be_cached_is_not_counted_twice():
    usage = updated(MESSAGES, {"input_tokens": 0, "cache_read_input_tokens": 9000})
    assert read_usage("anthropic", usage).usage == Usage(0, 9000, output_tokens=70)


def searched(*actions, **more):
    output = [{"type": "web_search_call", "status": "completed", "action": {"type": action}} for action in actions]
    return read_usage("responses", MESSAGES, {"output": [*output, {"type": "file_search_call"}]} | more)


@pytest.mark.parametrize(
    ("model", "entry", "fees", "complete"),
    [
        ("gpt-5", "{match: other, in: 1}", 0.0225, True),
        ("gpt-5", "{match: gpt-5, in: 1}", 0.0225, True),
        ("gpt-5", "{match: gpt-5, in: 1, web_searches: 0}", 0.0025, True),
        ("ours", "{match: ours, in: 1, web_searches: 5}", 0.01, False),
    ],
)
def test_searches_have_the_users_fee_or_else_the_lists(model, entry, fees, complete):
    prices = Prices(parse_yaml(PriceFile, f"models: [{entry}]", "prices"))
    charge = prices.charge(searched("search", "open_page", "find_in_page", "search"), model)
    assert (charge.fees_usd, charge.complete) == (pytest.approx(fees), complete)
    assert charge.usd == pytest.approx(fees + charge.rates.cost(Usage(9000, output_tokens=70)))


@pytest.mark.parametrize(
    ("tier", "factor"), [("default", 1), ("flex", 0.5), ("batch", 0.5), ("priority", 2), ("fast", 2)]
)
def test_the_tier_of_the_reply_prices_its_tokens_and_not_its_fees(tier, factor):
    charge = Prices().charge(searched("search", service_tier=tier), "gpt-5")
    assert charge.usd == pytest.approx(0.0125 + factor * (9000 * 1.25e-6 + 70 * 10e-6))
