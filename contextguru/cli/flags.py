"""Flags, made from the option models. A flag sets its variable, so settings and child processes read one source."""

import argparse
from collections.abc import Mapping, Sequence
from typing import Literal, NoReturn, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from contextguru.options import GROUPS, flag_of, variable_of
from proxy.errors import BadOption
from proxy.field_docs import field_doc
from proxy.options import Duration

_DURATION_MARK = get_args(Duration)[1]


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise BadOption(f"{message} (see --help)")

    def parse_flags(self, arguments: Sequence[str] | None) -> argparse.Namespace:
        flags, unknown = self.parse_known_args(arguments)
        if unknown:
            # argparse would repeat the values, one of which may be a key.
            name = next((word.partition("=")[0] for word in unknown if word.startswith("-")), None)
            self.error(f"unknown flag {name}" if name else "every argument must follow a flag")
        return flags


def add_flags(parser: argparse.ArgumentParser, *, helps: Mapping[str, str] | None = None) -> None:
    """With `helps`, --help lists only the flags of those variables, in those words."""
    for title, model in GROUPS.items():
        group = parser if helps else parser.add_argument_group(title)
        for name, field in model.model_fields.items():
            if flag := flag_of(model, name):
                variable = variable_of(model, name)
                switch = bool in (field.annotation, *get_args(field.annotation))
                group.add_argument(
                    flag,
                    dest=variable,
                    nargs="?" if switch else None,
                    const="true" if switch else None,
                    default=argparse.SUPPRESS,
                    help=helps.get(variable, argparse.SUPPRESS) if helps else _help(model, name).replace("%", "%%"),
                )


def variables_from(flags: argparse.Namespace) -> dict[str, str]:
    return {name: value for name, value in vars(flags).items() if name.isupper()}


def variables_without_flags() -> dict[str, str]:
    return {
        variable_of(model, name): _help(model, name)
        for model in GROUPS.values()
        for name in model.model_fields
        if not flag_of(model, name)
    }


def _help(model: type[BaseModel], name: str) -> str:
    text, default = describe_option(model, name), written_default(model.model_fields[name])
    return f"{text} Default: {default}." if default else text


def describe_option(model: type[BaseModel], name: str) -> str:
    field, text = model.model_fields[name], " ".join(field_doc(model, name).split())
    for kind in (field.annotation, *get_args(field.annotation)):
        if get_origin(kind) is Literal:
            text += f" One of: {', '.join(str(choice) or 'empty' for choice in get_args(kind))}."
    return text


def written_default(field: FieldInfo) -> str:
    """As a user would write it. Empty for one that is off, zero or unset."""
    if not (default := field.get_default(call_default_factory=True)):
        return ""
    if default is True:
        return "on"
    if isinstance(default, int) and _DURATION_MARK in field.metadata:
        unit, seconds = next(each for each in (("d", 86400), ("h", 3600), ("m", 60), ("s", 1)) if not default % each[1])
        return f"{default // seconds}{unit}"
    return ",".join(map(str, default)) if isinstance(default, tuple) else str(default)
