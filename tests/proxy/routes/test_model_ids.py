from dataclasses import astuple

import pytest

from proxy.cachemodel.lifetimes import offers_an_hour
from proxy.pricing import Prices
from proxy.usage import Billed, Pass, Usage

PRICES = Prices()


@pytest.mark.parametrize(
    ("name", "model", "premium", "hour"),
    [
        ("global.anthropic.claude-opus-5-6", "claude-opus-5-6", 1, True),
        ("us.anthropic.claude-opus-5-6[1m]", "claude-opus-5-6", 1.1, True),
        ("bedrock/eu.anthropic.claude-haiku-4-5-20251001-v1:0", "claude-haiku-4-5", 1.1, True),
        ("arn:aws:bedrock:us-east-1::foundation-model/anthropic.claude-opus-5-5", "claude-opus-5-5", 1.1, True),
        ("us.anthropic.claude-opus-4-1-20250805-v1:0", "claude-opus-4-1", 1, False),
        ("us.anthropic.claude-sonnet-4-20250514-v1:0", "claude-sonnet-4-20250514", 1, False),
        ("vertex/global/claude-opus-5-6@default", "claude-opus-5-6", 1, True),
        ("vertex/europe-west1/claude-sonnet-4-5@20250929", "claude-sonnet-4-5", 1.1, True),
        ("vertex/us-east5/claude-opus-4-1@20250805", "claude-opus-4-1", 1, True),
        ("vertex/us-east5/claude-3-5-haiku@20241022", "claude-3-5-haiku-20241022", 1, False),
        ("foundry/claude-opus-5-6", "claude-opus-5-6", 1, True),
    ],
)
def test_a_clouds_id_has_that_clouds_rates_and_lifetimes(name, model, premium, hour):
    rates = [rate * premium for rate in astuple(PRICES.rates(model))[: 5 if hour else 4]]
    assert astuple(PRICES.rates(name))[: len(rates)] == pytest.approx(rates)
    assert offers_an_hour(name) == hour and PRICES.window(name)


@pytest.mark.parametrize("name", ["us-gov.anthropic.claude-opus-5-6", "us.anthropic.claude-haiku-4-5-mini", "k3x9q2"])
def test_an_id_that_is_not_listed_is_unpriced(name):
    assert PRICES.rates(name) is None


def test_an_advisor_is_priced_where_the_request_ran():
    rates = PRICES.pass_rates(Pass("claude-opus-5-6", Usage()), Billed(), "vertex/eu/claude-haiku-4-5", at=None)
    assert rates.input == pytest.approx(PRICES.rates("claude-opus-5-6").input * 1.1)
