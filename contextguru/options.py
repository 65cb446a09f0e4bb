"""Reads each app's options from the environment."""

from collections.abc import Mapping
from typing import TypeVar

from pydantic import ValidationError

from proxy.documents import describe
from proxy.errors import BadOption
from proxy.options import Options

SomeOptions = TypeVar("SomeOptions", bound=Options)


def from_environment(model: type[SomeOptions], environ: Mapping[str, str]) -> SomeOptions:
    try:
        return model.model_validate(
            {name: value for name in model.model_fields if (value := environ.get(name.upper()))}
        )
    except ValidationError as error:
        raise BadOption(describe(error)) from None
