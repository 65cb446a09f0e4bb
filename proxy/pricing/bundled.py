"""List prices, from the data that ships in genai-prices."""

import re
from bisect import bisect_left
from datetime import UTC, datetime
from functools import cache, lru_cache

from genai_prices import types
from genai_prices.data import providers

from proxy.model_ids import CloudModel, cloud_model
from proxy.pricing.overrides import MILLION, spellings
from proxy.usage import Fee, Rates

_RELEASE = re.compile(r"([-@](\d{8}|\d{4}-\d\d-\d\d)|-latest)$")
_REGIONAL_PREMIUM, _PREMIUM_SINCE = 1.1, (4, 5)


class ListedModel:
    """One model's prices over time, prompt size and kind of service."""

    def __init__(self, model: types.ModelInfo, premium: float = 1.0) -> None:
        self._model, self._premium = model, premium
        self.window = model.context_window
        tables = [each.prices for each in model.prices] if isinstance(model.prices, list) else [model.prices]
        tables += [variant.prices for variant in model.price_variants or ()]
        tiered = [price for table in tables for price in vars(table).values() if isinstance(price, types.TieredPrices)]
        self._thresholds = sorted({tier.start for price in tiered for tier in price.tiers})

    def tier_floor(self, prompt_tokens: int) -> int:
        """The smallest prompt that is priced like this one."""
        passed = bisect_left(self._thresholds, prompt_tokens)
        return self._thresholds[passed - 1] + 1 if passed else 0

    def rates(self, prompt_tokens: int, at: float, speed: str = "", service_tier: str = "") -> Rates | None:
        when = datetime.fromtimestamp(at, UTC)
        asked = {"speed": speed, "processing" if service_tier == "batch" else "service_tier": service_tier}
        service = {key: value for key, value in asked.items() if value}
        # The library prices a service that it does not know as the standard one.
        if not service.items() <= self._services(when):
            return None
        table = self._model.get_prices(when, service)

        def rate(key: str, otherwise: float = 0.0) -> float:
            price = getattr(table, f"{key}_mtok")
            if price is None:
                return otherwise
            return float(types.calc_unit_price(price, 1, prompt_tokens, MILLION)) * self._premium

        if not (fresh := rate("input")):
            return None
        write = rate("cache_write", fresh)
        return Rates(fresh, rate("output"), rate("cache_read", fresh), write, rate("cache_write_1h", write))

    def fee(self, fee: Fee, at: float) -> float | None:
        """Dollars per thousand uses."""
        price = getattr(self._model.get_prices(datetime.fromtimestamp(at, UTC)), f"{fee}_kcount")
        return None if price is None else float(types.calc_unit_price(price, 1, 0, 1))

    def _services(self, when: datetime) -> set[tuple[str, str]]:
        variants = self._model.price_variants or ()
        active = (each for each in variants if each.constraint is None or each.constraint.active(when))
        return {condition for variant in active for condition in variant.when.items()}


def _is_named(clause: types.MatchLogic, name: str) -> bool:
    """The library also matches by prefix, which would give `claude-haiku-4-5-mini` its neighbour's price."""
    match clause:
        case types.ClauseOr(parts) | types.ClauseAnd(parts):
            return any(_is_named(part, name) for part in parts)
        case types.ClauseRegex(pattern):
            return re.fullmatch(pattern, name) is not None
        case _:
            return name in vars(clause).values()


@lru_cache(1024)
def find(model: str) -> ListedModel | None:
    if sold := cloud_model(model):
        return _in_cloud(sold)
    return ListedModel(found) if (found := _first_party(spellings(model)[-1])) else None


def _in_cloud(sold: CloudModel) -> ListedModel | None:
    """Bedrock's own listing if there is one. Otherwise Anthropic's, with the premium for staying in a region."""
    if sold.place == "us-gov":
        return None
    regional = sold.place != "global"
    if sold.cloud == "bedrock" and (own := _on_bedrock().get((regional, _RELEASE.sub("", sold.model)))):
        return ListedModel(own)
    premium = _REGIONAL_PREMIUM if regional and sold.version >= _PREMIUM_SINCE else 1.0
    return ListedModel(found, premium) if (found := _first_party(sold.model)) else None


@cache
def _on_bedrock() -> dict[tuple[bool, str], types.ModelInfo]:
    """By whether it is regional, and the undated name."""
    listed = (
        (cloud_model(each.id), each) for provider in providers if provider.id == "aws" for each in provider.models
    )
    return {(sold.place != "global", _RELEASE.sub("", sold.model)): each for sold, each in listed if sold}


def _first_party(name: str) -> types.ModelInfo | None:
    undated = _RELEASE.sub("", name)
    for provider in providers:
        found = provider.find_model(name) if provider.model_match and provider.model_match.is_match(name) else None
        if found and any(found.id == each or _is_named(found.match, each) for each in (name, undated)):
            return found
    return None
