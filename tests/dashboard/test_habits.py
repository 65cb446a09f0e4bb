import pytest
from pytest import approx

from dashboard.capture.writer import write
from proxy.outcome import Parameters
from proxy.pricing import Prices
from proxy.usage import Usage
from tests.support.api import get
from tests.support.outcomes import outcome

pytestmark = pytest.mark.django_db(databases=["default", "metrics"])

MODEL = "claude-opus-5-6"
OPUS, FAST, SONNET = Prices().rates(MODEL), Prices().rates(MODEL, speed="fast"), Prices().rates("claude-sonnet-5-6")
USAGE = Usage(cache_read=100_000, cache_write=2000, output_tokens=1000)


def request(usage=USAGE, rates=OPUS, effort="", **fields):
    return outcome(model=MODEL, usage=usage, rates=rates, parameters=Parameters(reasoning_effort=effort), **fields)


def habits():
    return {each["key"]: each for each in get("spend/habits")["habits"]}


def test_ordinary_requests_show_no_habit():
    write([request(), request(effort="medium"), request(rates=None, effort="high", thread="a:1")])
    assert habits() == {}


def test_high_effort_is_a_ceiling_until_there_is_enough_at_medium_to_compare():
    write([request(effort="high") for _ in range(10)])
    assert (habits()["effort"]["usd"], habits()["effort"]["at_most"]) == (approx(10_000 * OPUS.output), True)
    write([request(Usage(cache_read=100_000, output_tokens=600), effort="medium") for _ in range(50)])
    assert (habits()["effort"]["usd"], habits()["effort"]["at_most"]) == (approx(4000 * OPUS.output), False)


def test_sub_agents_are_priced_on_the_smaller_model():
    write([request(), request(thread="a:1"), request(thread="a:2")])
    assert habits()["subagent_model"]["usd"] == approx(2 * (OPUS.cost(USAGE) - SONNET.cost(USAGE)))


def test_fast_mode_is_priced_at_the_usual_rates():
    write([request(), request(rates=FAST)])
    assert habits()["fast_mode"]["usd"] == approx(FAST.cost(USAGE) - OPUS.cost(USAGE))


def test_only_a_huge_session_resumed_after_a_long_break_counts():
    def resumed(tokens, hours):
        return request(Usage(cache_write=tokens), cache_miss_reason="ttl_expiry", gap_ms=hours * 3_600_000)

    write([resumed(300_000, 12), resumed(300_000, 1), resumed(60_000, 12)])
    assert habits()["cold_resume"]["usd"] == approx(260_000 * OPUS.cache_write)
