"""Finds the bodies of functions in source code, with tree-sitter."""

from collections.abc import Iterator
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Language

_GRAMMARS = {
    ("py", "pyi", "python"): ("tree_sitter_python", "language"),
    ("go", "golang"): ("tree_sitter_go", "language"),
    ("js", "jsx", "mjs", "cjs", "javascript"): ("tree_sitter_javascript", "language"),
    ("ts", "mts", "cts", "typescript"): ("tree_sitter_typescript", "language_typescript"),
    ("tsx",): ("tree_sitter_typescript", "language_tsx"),
    ("rs", "rust"): ("tree_sitter_rust", "language"),
    ("java",): ("tree_sitter_java", "language"),
    ("c", "h"): ("tree_sitter_c", "language"),
}
LANGUAGES = {name: grammar for names, grammar in _GRAMMARS.items() for name in names}
"""By file extension, and by the tag of a code fence."""

_FUNCTIONS = {
    *("function_definition", "function_declaration", "function_expression", "function_item", "arrow_function"),
    *("method_definition", "method_declaration", "constructor_declaration", "generator_function_declaration"),
}
_SHORTEST_BODY = 3


def is_installed() -> bool:
    return all(map(find_spec, {"tree_sitter", *(module for module, _ in _GRAMMARS.values())}))


@cache
def _language(module: str, function: str) -> "Language":
    from tree_sitter import Language

    return Language(getattr(import_module(module), function)())


def bodies(lines: list[str], language: str) -> Iterator[range]:
    """The lines inside each outermost function that parses cleanly, in order."""
    from tree_sitter import Parser

    grammar = LANGUAGES[language]
    tree = Parser(_language(*grammar)).parse("\n".join(lines).encode(errors="replace"))
    pending = [tree.root_node]
    while pending:
        node = pending.pop()
        body = node.child_by_field_name("body") if node.type in _FUNCTIONS and not node.has_error else None
        if body is None:
            pending += reversed(node.named_children)
            continue
        first, last = body.start_point[0], body.end_point[0]
        # Python's body has no braces on lines of their own.
        inside = range(first, last + 1) if grammar[0] == "tree_sitter_python" else range(first + 1, last)
        if len(inside) >= _SHORTEST_BODY and inside.start > node.start_point[0]:
            yield inside
