"""Lets one new file add a component, a lever or a route."""

import inspect
import pkgutil
from importlib import import_module
from typing import Any


def named_subclasses(package: str, base: type) -> dict[str, Any]:
    """The subclasses that set a `name`, from each module of the package."""
    modules = pkgutil.iter_modules(import_module(package).__path__, f"{package}.")
    return {
        vars(member)["name"]: member
        for module in modules
        for _, member in inspect.getmembers(import_module(module.name), inspect.isclass)
        if issubclass(member, base) and "name" in vars(member)
    }
