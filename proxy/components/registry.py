"""Finds a component by its name, which is also the name of its module."""

import inspect
import pkgutil
from functools import cache
from importlib import import_module

import proxy.components
from proxy.components.base import Component


@cache
def components() -> dict[str, type[Component]]:
    modules = pkgutil.iter_modules(proxy.components.__path__, "proxy.components.")
    return {
        member.name: member
        for module in modules
        for _, member in inspect.getmembers(import_module(module.name), inspect.isclass)
        if issubclass(member, Component) and "name" in vars(member)
    }
