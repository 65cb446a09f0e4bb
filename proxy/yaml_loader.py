"""Reads the YAML that users write. Every fault is one line that names its place."""

# mypy: allow-untyped-calls
import re
import unicodedata
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError
from yaml.reader import ReaderError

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
_NOT_A_TOKEN = {"\t": "a tab; YAML takes only spaces", "`": "a backtick; leave out any Markdown fence"}


def describe(error: ValidationError) -> str:
    """The first fault, without the value, which may be a secret."""
    fault = error.errors(include_input=False)[0]
    message = _PLAINER.get(fault["type"]) or fault["msg"].removeprefix("Value error, ")
    place = ".".join(map(str, fault["loc"]))
    return f"{place}: {message}" if place else message


def _fault(problem: str, mark: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=mark)


class _Loader(yaml.SafeLoader):
    """Refuses what PyYAML would misread in silence, or take too long over."""

    _depth = _values = 0

    def __init__(self, source: str | bytes) -> None:
        super().__init__(source)
        self._sizes: dict[yaml.Node, int] = {}

    def fetch_more_tokens(self) -> None:
        self.scan_to_next_token()
        if cause := _NOT_A_TOKEN.get(self.peek()):
            raise _fault(cause, self.get_mark())
        super().fetch_more_tokens()

    def scan_plain(self) -> Any:
        token = super().scan_plain()
        if found := _PASTED.search(token.value):
            raise _fault(f"a {unicodedata.name(found[0]).lower()}; type a plain one in its place", token.start_mark)
        return token

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        event, before = self.peek_event(), self._values
        if self._depth >= MAX_DEPTH:
            raise _fault(f"nested more than {MAX_DEPTH} deep", event.start_mark)
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        # An alias counts as all that it stands for. One within its own anchor has no end.
        self._values += self._sizes.get(node, MAX_VALUES) if isinstance(event, yaml.AliasEvent) else 1
        self._sizes[node] = self._values - before
        if self._values > MAX_VALUES:
            raise _fault(f"more than {MAX_VALUES:,} keys and values", event.start_mark)
        return node

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, lines = super().compose_mapping_node(anchor), dict[str, int]()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode) and key.value != "<<"):
            if key.value in lines:
                raise _fault(f"{key.value!r} is already set on line {lines[key.value]}", key.start_mark)
            lines[key.value] = key.start_mark.line + 1
        return node


def parse_yaml(model: type[Document], source: str | bytes, name: str) -> Document:
    if len(source) > MAX_BYTES:
        raise BadOption(f"{name}: larger than {MAX_BYTES >> 20} MiB")
    try:
        return model.model_validate(yaml.load(source, _Loader) or {})
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        during = f" ({error.context} from line {error.context_mark.line + 1})" if error.context_mark else ""
        raise BadOption(f"{name}: {line}{error.problem}{during}") from None
    except ReaderError as error:
        cause = "a control character" if error.encoding == "unicode" else "text in another encoding"
        raise BadOption(f"{name}: {cause} at position {error.position}; save it as plain UTF-8") from None
    except ValidationError as error:
        raise BadOption(f"{name}: {describe(error)}") from None
    except (ValueError, LookupError, AttributeError, TypeError, OverflowError, RecursionError) as error:
        # PyYAML lets these through, for an impossible date and for a value that does not fit its tag.
        raise BadOption(f"{name}: cannot read a value: {error}") from None


def read_yaml(model: type[Document], path: Path) -> Document:
    try:
        with path.expanduser().open("rb") as file:
            source = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise BadOption(f"{path}: {error.strerror}") from None
    return parse_yaml(model, source, str(path))
