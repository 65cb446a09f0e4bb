"""What a model costs: the user's MODEL_PRICES file first, then the bundled list. An unknown price is None."""

import time
from collections.abc import Mapping
from dataclasses import astuple, replace
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Self

from proxy.errors import BadOption
from proxy.model_ids import in_same_place
from proxy.pricing.overrides import Override, PriceFile
from proxy.usage import Billed, Charge, Fee, Pass, Rates
from proxy.yaml_loader import read_yaml

if TYPE_CHECKING:
    from proxy.pricing.bundled import ListedModel

_LONGEST_NAME = 256
_STANDARD = {"", "auto", "default", "standard", "standard_only", "on_demand"}
_USUAL_READ_FRACTION = 0.1
_US_ONLY_SURCHARGE = 1.1
_TWELVE_HOUR_WRITE = 2.5


def _listing(model: str) -> "ListedModel | None":
    # The list is slow to import, and must not delay the start.
    from proxy.pricing.bundled import find

    return find(model)


def _scaled(rates: Rates, factor: float) -> Rates:
    return Rates(*(rate * factor for rate in astuple(rates)))


class Prices:
    def __init__(self, overrides: PriceFile | None = None) -> None:
        self._file = overrides or PriceFile()
        self._override = lru_cache(1024)(self._file.find)
        self._rates = lru_cache(4096)(self._work_out)

    @classmethod
    def load(cls, path: Path | None) -> Self:
        overrides = read_yaml(PriceFile, path) if path else None
        if overrides and not overrides.models:
            raise BadOption(f"{path}: no prices in it; list them under `models`, or leave MODEL_PRICES unset")
        return cls(overrides)

    @staticmethod
    def warm_up() -> None:
        """Loads the bundled list, which the first look-up would otherwise wait for."""
        import_module("proxy.pricing.bundled")

    def charge(
        self, billed: Billed, model: str, *, at: float | None = None, asked: Mapping[str, str] | None = None
    ) -> Charge | None:
        """What a reply of `model` cost; None if it has no usage, or the model that answered has no price.

        `asked` holds the request's own tariff, by the names that `rates` takes. What the reply says comes first.
        """
        passes = [(each.usage, self.pass_rates(each, billed, model, at=at, asked=asked)) for each in billed.passes]
        if not passes or not passes[0][1]:
            return None
        fees = [(times, self._fee(fee, billed.fallback or model, at)) for fee, times in billed.fees.items()]
        return Charge(
            passes=tuple((usage, rates) for usage, rates in passes if rates),
            fees_usd=sum(times * price / 1000 for times, price in fees if price),
            complete=all(price is not None for _, price in (*passes, *fees)),
        )

    def pass_rates(
        self, pass_: Pass, billed: Billed, model: str, *, at: float | None, asked: Mapping[str, str] | None = None
    ) -> Rates | None:
        asked, ran = asked or {}, in_same_place(pass_.model, model) or model
        tariff = {**asked, **billed.tariff}
        if pass_.model != billed.fallback:
            # The reported speed is that of the model that answered. An advisor has none.
            tariff["speed"] = asked.get("speed", "") if ran == model else ""
        return self.rates(ran, prompt_tokens=pass_.usage.prompt, at=at, **tariff)

    def rates(
        self,
        model: str,
        *,
        prompt_tokens: int = 0,
        at: float | None = None,
        speed: str = "",
        service_tier: str = "",
        inference_geo: str = "",
        write_ttl: str = "",
    ) -> Rates | None:
        """The rates of one request, made at the time `at`. The last four arguments are as the provider names them."""
        if max(map(len, (model, speed, service_tier))) > _LONGEST_NAME:
            return None
        # Size and time are rounded to where a price can change, so that requests share a cache entry.
        listing = None if self._override(model) else _listing(model)
        rates = self._rates(
            model,
            listing.tier_floor(prompt_tokens) if listing else 0,
            (time.time() if at is None else at) // 60 * 60,
            "" if speed in _STANDARD else speed,
            "" if service_tier in _STANDARD else service_tier,
        )
        if rates and write_ttl == "12h":
            write = max(rates.cache_write, rates.input * _TWELVE_HOUR_WRITE)
            rates = replace(rates, cache_write=write, cache_write_1h=write)
        return _scaled(rates, _US_ONLY_SURCHARGE) if rates and inference_geo == "us" else rates

    def window(self, model: str) -> int | None:
        """The most tokens that a prompt may hold."""
        if len(model) > _LONGEST_NAME:
            return None
        if (override := self._override(model)) and override.window:
            return override.window
        listing = _listing(model)
        return listing.window if listing else None

    def _fee(self, fee: Fee, model: str, at: float | None) -> float | None:
        own: float | None = getattr(self._override(model), fee, None)
        if own is None and (listing := _listing(model)):
            return listing.fee(fee, time.time() if at is None else at)
        return own

    def _work_out(self, model: str, prompt_tokens: int, at: float, speed: str, service_tier: str) -> Rates | None:
        if override := self._override(model):
            rates = self._file.rates(override, model, self._read_fraction(override, model, at))
            return _scaled(rates, self._premium(model, at, speed, service_tier)) if speed or service_tier else rates
        listing = _listing(model)
        return listing.rates(prompt_tokens, at, speed, service_tier) if listing else None

    def _read_fraction(self, override: Override, model: str, at: float) -> float:
        if self._file.cache_read_frac is not None:
            return self._file.cache_read_frac
        listing = _listing(model) if override.cache_read is None else None
        own = listing.rates(0, at) if listing else None
        return own.cache_read / own.input if own and own.cache_read < own.input else _USUAL_READ_FRACTION

    @staticmethod
    def _premium(model: str, at: float, speed: str, service_tier: str) -> float:
        """What the provider charges for this service, as a multiple of its standard price."""
        if listing := _listing(model):
            standard, chosen = listing.rates(0, at), listing.rates(0, at, speed, service_tier)
            if standard and chosen:
                return chosen.input / standard.input
        return 1.0
