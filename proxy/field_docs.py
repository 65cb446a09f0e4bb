"""The docstring under each field of a model. pydantic would read them all at import, which slows a start by a fifth."""

import ast
import inspect
import sys
from functools import cache
from itertools import pairwise
from typing import Any

from pydantic import BaseModel


def field_doc(model: type[BaseModel], name: str) -> str:
    found = (_docstrings(each.__module__).get((each.__name__, name)) for each in model.__mro__ if _is_model(each))
    return model.model_fields[name].description or next(filter(None, found), "")


def add_field_docs(schema: dict[str, Any], model: type[BaseModel]) -> None:
    """For a model's `json_schema_extra`."""
    for name, field in model.model_fields.items():
        if (key := field.alias or name) in schema["properties"] and (text := field_doc(model, name)):
            schema["properties"][key]["description"] = text


def _is_model(kind: type) -> bool:
    return issubclass(kind, BaseModel) and kind is not BaseModel


@cache
def _docstrings(module: str) -> dict[tuple[str, str], str]:
    """By class and field."""
    found = {}
    for node in ast.parse(inspect.getsource(sys.modules[module])).body:
        for pair in pairwise(node.body) if isinstance(node, ast.ClassDef) else ():
            match node, *pair:
                case ast.ClassDef(owner), ast.AnnAssign(ast.Name(field)), ast.Expr(ast.Constant(str(text))):
                    found[owner, field] = inspect.cleandoc(text)
    return found
