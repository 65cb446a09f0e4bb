"""Reads the YAML that users write. Every fault is one line that names its place."""

from pathlib import Path
from typing import TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from proxy.errors import BadOption

Document = TypeVar("Document", bound=BaseModel)


def describe(error: ValidationError) -> str:
    """The first fault, without the value, which may be a secret."""
    fault = error.errors(include_input=False)[0]
    message = "unknown key" if fault["type"] == "extra_forbidden" else fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "model_type":
        message = "should be a mapping of keys to values"
    place = ".".join(map(str, fault["loc"]))
    return f"{place}: {message}" if place else message


def parse_yaml(model: type[Document], source: str | bytes, name: str) -> Document:
    try:
        return model.model_validate(yaml.safe_load(source) or {})
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise BadOption(f"{name}: {line}{error.problem}") from None
    except yaml.YAMLError as error:
        raise BadOption(f"{name}: {str(error).splitlines()[0]}") from None
    except ValidationError as error:
        raise BadOption(f"{name}: {describe(error)}") from None
    except (ValueError, RecursionError) as error:
        # PyYAML lets these through, for an impossible date and for endless nesting.
        raise BadOption(f"{name}: {error}") from None


def read_yaml(model: type[Document], path: Path) -> Document:
    try:
        source = path.expanduser().read_bytes()
    except OSError as error:
        raise BadOption(f"{path}: {error.strerror}") from None
    return parse_yaml(model, source, str(path))
