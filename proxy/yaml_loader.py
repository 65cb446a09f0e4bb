"""Reads the YAML that users write. Every fault is one line that names its place."""

import re
import unicodedata
from io import StringIO
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.resolver import VersionedResolver
from ruamel.yaml.scanner import Scanner

from proxy.errors import BadOption

Document = TypeVar("Document", bound=BaseModel)

MAX_BYTES = 1 << 20
MAX_DEPTH = 32
MAX_VALUES = 100_000

_PLAINER = {
    "extra_forbidden": "unknown key",
    **dict.fromkeys(("model_type", "dict_type"), "should be a mapping of keys to values"),
    **dict.fromkeys(("list_type", "tuple_type"), "should be a list"),
}
_INVISIBLE = "\xa0\u2000-\u200b\u202f\u3000\ufeff"
_PASTED = re.compile(f"^[{_INVISIBLE}\u2018\u201c\u201e]|[{_INVISIBLE}]$|(?<=^-)[{_INVISIBLE}]|(?<=:)[{_INVISIBLE}]")
"""What a web page or a word processor puts where YAML wants a space or a quote. YAML would take it for text."""
_ADVICE = re.compile(r"(?s) with value .*|, if necessary.*")
"""The library's words for programmers, and the values of a repeated key, which may be secrets."""


def describe(error: ValidationError) -> str:
    """The first fault, without the value, which may be a secret."""
    fault = error.errors(include_input=False)[0]
    message = _PLAINER.get(fault["type"]) or fault["msg"].removeprefix("Value error, ")
    place = ".".join(map(str, fault["loc"]))
    return f"{place}: {message}" if place else message


class _Resolver(VersionedResolver):
    """Stored documents are YAML 1.1, where `off` is false, as PyYAML reads it: `y`, `n` and `1e3` are text."""

    processing_version = (1, 1)

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        is_text = isinstance(value, str) and re.fullmatch(r"[yYnN]|[-+]?[\d_]+[eE][-+]?\d+|[-+]?[\d_.]+[eE]\d+", value)
        return self.DEFAULT_SCALAR_TAG if is_text else super().resolve(kind, value, implicit)


class _Scanner(Scanner):
    def scan_plain(self) -> Any:
        token = super().scan_plain()
        if found := _PASTED.search(token.value):
            problem = f"a {unicodedata.name(found[0]).lower()}; type a plain one in its place"
            raise MarkedYAMLError(problem=problem, problem_mark=token.start_mark)
        return token


class _Constructor(SafeConstructor):
    def construct_document(self, node: Any) -> Any:
        """An alias counts as all that it stands for."""
        nodes = [node]
        for each in nodes:
            nodes += each.value if each.id == "sequence" else chain(*each.value) if each.id == "mapping" else ()
            if len(nodes) > MAX_VALUES:
                raise MarkedYAMLError(problem=f"more than {MAX_VALUES:,} keys and values")
        return super().construct_document(node)


def _yaml() -> YAML:
    yaml = YAML(typ="safe", pure=True)
    yaml.Resolver, yaml.Scanner, yaml.Constructor, yaml.max_depth = _Resolver, _Scanner, _Constructor, MAX_DEPTH
    yaml.default_flow_style = yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    return yaml


def dump_yaml(values: dict[str, Any]) -> str:
    _yaml().dump(values, text := StringIO())
    return text.getvalue()


def parse_yaml(model: type[Document], source: str | bytes, name: str) -> Document:
    if len(source) > MAX_BYTES:
        raise BadOption(f"{name}: larger than {MAX_BYTES >> 20} MiB")
    try:
        return model.model_validate(_yaml().load(source) or {})
    except MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        during = f" ({error.context} from line {error.context_mark.line + 1})" if error.context_mark else ""
        raise BadOption(f"{name}: {line}{_ADVICE.sub('', error.problem)}{during}") from None
    except ReaderError as error:
        cause = "a control character" if error.encoding == "unicode" else "text in another encoding"
        raise BadOption(f"{name}: {cause} at position {error.position}; save it as plain UTF-8") from None
    except ValidationError as error:
        raise BadOption(f"{name}: {describe(error)}") from None
    except (ValueError, LookupError, AttributeError, TypeError, OverflowError, RecursionError) as error:
        # The library lets these through, for an impossible date and for a value that does not fit its tag.
        raise BadOption(f"{name}: cannot read a value: {error}") from None


def read_yaml(model: type[Document], path: Path) -> Document:
    try:
        with path.expanduser().open("rb") as file:
            source = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise BadOption(f"{path}: {error.strerror}") from None
    return parse_yaml(model, source, str(path))
