"""The MODEL_PRICES file. Its rates are dollars per million tokens, and its fees dollars per thousand uses."""

import re
from typing import Annotated, Self

from pydantic import Field, NonNegativeInt, StringConstraints, field_validator, model_validator

from proxy.options import Options
from proxy.usage import Rates

MILLION = 1_000_000
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
_ANTHROPIC_FAMILY = re.compile("anthropic|claude|opus|sonnet|haiku", re.IGNORECASE)
_SAME_MODEL = re.compile(r"(?:[-@](?:\d{8}|\d{4}-\d\d-\d\d|latest))?(?:-v\d+)?(?::\d+)?")


def spellings(model: str) -> tuple[str, ...]:
    """The whole id and the part after its last slash; then both without Claude Code's `[1m]`."""
    whole = model.strip().lower()
    return tuple(name for form in (whole, whole.removesuffix("[1m]")) for name in (form, form.rpartition("/")[2]))


class Override(Options):
    match: Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True, min_length=1)]
    input: Amount = Field(default=0, alias="in")
    output: Amount = Field(default=0, alias="out")
    cache_read: Amount | None = None
    cache_write: Amount | None = None
    cache_write_1h_frac: Amount = 2.0
    web_searches: Amount | None = None
    storage_searches: Amount | None = None
    window: NonNegativeInt | None = None
    note: object = None

    @model_validator(mode="after")
    def _has_a_price(self) -> Self:
        if not (self.input or self.output):
            raise ValueError(f"`in` and `out` of {self.match} are both zero")
        return self

    def covers(self, name: str) -> bool:
        if self.match.endswith("*"):
            return name.startswith(self.match[:-1])
        if not ("/" in self.match or "." in self.match) or self.match not in name:
            return False
        # `gpt-5.4` covers its dated and hosted forms, but `gpt-5.4-mini` is another model.
        return self.match.endswith(("/", ".")) or bool(_SAME_MODEL.fullmatch(name.partition(self.match)[2]))


class PriceFile(Options):
    cache_read_frac: Amount | None = None
    cache_write_frac: Amount | None = None
    models: list[Override] = Field(default_factory=list)

    @field_validator("models", mode="before")
    @classmethod
    def _may_be_blank(cls, models: object) -> object:
        return [] if models is None else models

    @model_validator(mode="after")
    def _one_price_a_match(self) -> Self:
        first: dict[str, Override] = {}
        for entry in self.models:
            if first.setdefault(entry.match, entry) != entry:
                raise ValueError(f"models: two different entries match {entry.match!r}")
        return self

    def find(self, model: str) -> Override | None:
        names = spellings(model)
        exact = (entry for name in names for entry in self.models if entry.match == name)
        covering = (entry for entry in self.models if any(map(entry.covers, names)))
        # The text breaks a tie, so that the file's order never matters.
        return next(exact, None) or max(
            covering, key=lambda entry: (len(entry.match.removesuffix("*")), entry.match), default=None
        )

    def rates(self, entry: Override, model: str, read_fraction: float) -> Rates:
        write_fraction = self.cache_write_frac
        if write_fraction is None:
            write_fraction = 1.25 if _ANTHROPIC_FAMILY.search(model) else 1.0
        read = entry.input * read_fraction if entry.cache_read is None else entry.cache_read
        write = entry.input * write_fraction if entry.cache_write is None else entry.cache_write
        hour = max(write, entry.input * entry.cache_write_1h_frac)
        return Rates(*(rate / MILLION for rate in (entry.input, entry.output, read, write, hour)))
