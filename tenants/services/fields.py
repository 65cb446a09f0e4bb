"""The types of what people send, checked once for the API and the forms."""

from typing import Annotated, Any, TypeVar

from django.core.exceptions import ValidationError as DjangoValidationError
from django.core.validators import validate_email
from pydantic import AfterValidator, BaseModel, ConfigDict, StringConstraints, ValidationError

from proxy.errors import Refused
from proxy.field_docs import add_field_docs
from proxy.yaml_loader import describe
from tenants.models import EMAIL_LENGTH, LABEL_LENGTH


def _storable(text: str) -> str:
    if "\0" in text:
        raise ValueError("may not hold a NUL character")
    return text


def _address(text: str) -> str:
    try:
        validate_email(text)
    except DjangoValidationError:
        raise ValueError("is not a valid address") from None
    # A quoted local part may hold a second @, and mail servers differ on which one counts.
    if text.startswith('"') or not text.partition("@")[0].isascii():
        raise ValueError("is not a valid address")
    return text


def text_of(max_length: int, *, strip: bool = True) -> StringConstraints:
    return StringConstraints(max_length=max_length, strip_whitespace=strip)


Storable = AfterValidator(_storable)
Label = Annotated[str, text_of(LABEL_LENGTH), Storable]
Email = Annotated[str, text_of(EMAIL_LENGTH), AfterValidator(str.lower), AfterValidator(_address)]
Password = Annotated[str, text_of(1024, strip=False)]


class Input(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, json_schema_extra=add_field_docs)


SomeInput = TypeVar("SomeInput", bound=Input)


def checked(model: type[SomeInput], values: dict[str, Any], *, status: int = 400) -> SomeInput:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise Refused(status, "bad_input", describe(error)) from None
