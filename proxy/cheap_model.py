"""The server's options for the model calls that components make."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, model_validator

from proxy.components.llm.asking import LONGEST_CALL_SECONDS
from proxy.options import BaseUrl, Duration, EnvironmentOnly, Options, Secret
from proxy.usage import Rates

_Price = Annotated[Annotated[float, Field(ge=0, allow_inf_nan=False)] | None, EnvironmentOnly]
_Deadline = Annotated[Duration, Field(gt=0, le=LONGEST_CALL_SECONDS), EnvironmentOnly]


class CheapModelOptions(Options):
    cheap_model: Annotated[str | None, EnvironmentOnly] = None
    """The model that components call with `model: {source: config}`."""
    cheap_model_provider: Annotated[Literal["anthropic", "openai"], EnvironmentOnly] = "anthropic"
    """The API that it speaks: Messages or Chat Completions."""
    cheap_model_base: Annotated[BaseUrl | None, EnvironmentOnly] = None
    """Where it is served. Unset: the provider's public API."""
    cheap_model_key: Secret = None
    """Its key. No other key is ever used for it."""
    cheap_model_auth: Annotated[Literal["x-api-key", "bearer"], EnvironmentOnly] = "x-api-key"
    """How the key is sent to a Messages API."""
    cheap_model_concurrent: NonNegativeInt = 4
    """How many calls to it may run at once. 0 is no limit."""
    cheap_model_price_in: _Price = None
    """Dollars per million input tokens, cached or not. Unset: its listed price."""
    cheap_model_price_out: _Price = None
    """Dollars per million output tokens."""
    context_guru_llm_timeout: _Deadline = 90
    """How long a call by extract_llm or agentdiet may take."""
    context_guru_summarize_timeout: _Deadline = 300
    """How long a call by summarize may take."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.cheap_model and not (self.cheap_model_key or self.cheap_model_base):
            raise ValueError("CHEAP_MODEL needs CHEAP_MODEL_KEY, or a CHEAP_MODEL_BASE that takes no key")
        if (self.cheap_model_price_in is None) != (self.cheap_model_price_out is None):
            raise ValueError("a price for CHEAP_MODEL needs both CHEAP_MODEL_PRICE_IN and CHEAP_MODEL_PRICE_OUT")
        return self

    @property
    def base_url(self) -> str:
        return self.cheap_model_base or f"https://api.{self.cheap_model_provider}.com"

    @property
    def rates(self) -> Rates | None:
        """The operator's own price for the cheap model."""
        fresh, output = self.cheap_model_price_in, self.cheap_model_price_out
        if fresh is None or output is None:
            return None
        return Rates(*(price / 1e6 for price in (fresh, output, fresh, fresh, fresh)))

    def timeout(self, component: str) -> float:
        return self.context_guru_summarize_timeout if component == "summarize" else self.context_guru_llm_timeout
