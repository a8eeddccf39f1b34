"""Command-line flags made from a config's fields."""

import argparse
from collections.abc import Sequence
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeAliasType, Union, get_args, get_origin

import yaml
from pydantic.fields import FieldInfo

from rollyard.platform.core.config import Config, merge
from rollyard.platform.core.errors import RollyardError


def add_flags(
    parser: argparse.ArgumentParser, kind: type[Config], positional: Sequence[str]
) -> None:
    """Nothing is required or defaulted here: a config file may give any field."""
    fields = kind.model_fields
    own = [name for name in fields if name in kind.__annotations__]
    for name in dict.fromkeys([*positional, *own, *fields]):
        annotation = _bare(fields[name].annotation)
        if isinstance(annotation, type) and issubclass(annotation, Config):
            continue

        options: dict[str, Any] = {"default": argparse.SUPPRESS, "help": _help(fields[name])}
        is_list = get_origin(annotation) is tuple
        if name in positional:
            parser.add_argument(name, nargs="*" if is_list else "?", **options)
            continue

        if annotation is bool:
            options["action"] = argparse.BooleanOptionalAction
        elif is_list:
            options |= {"nargs": "+", "action": "extend"}
        elif get_origin(annotation) is dict:
            options |= {"type": _pairs, "metavar": "NAME=VALUE,..."}
        parser.add_argument(f"--{name.replace('_', '-')}", **options)

    parser.add_argument("--config", metavar="FILE", help="YAML settings; flags win")
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="any field, as task.noise=0.01",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def overrides_from(arguments: argparse.Namespace, kind: type[Config]) -> dict[str, Any]:
    values = {k: v for k, v in vars(arguments).items() if k in kind.model_fields and v != []}
    for assignment in arguments.set:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise RollyardError(f"--set {assignment} has no value. Write --set {key}=VALUE.")
        try:
            value = yaml.safe_load(text)
        except yaml.YAMLError:
            raise RollyardError(f"--set {key}: {text} is not a YAML value. Quote it.") from None
        for name in reversed(key.strip().replace("-", "_").split(".")):
            value = {name: value}
        values = merge(values, value)
    return values


def _pairs(text: str) -> dict[str, str]:
    """`a=3,b` is a weight of 3 for a and of 1 for b."""
    pairs = (item.partition("=") for item in text.split(",") if item.strip())
    return {name.strip(): value.strip() or "1" for name, _, value in pairs}


def _bare(annotation: Any) -> Any:
    if isinstance(annotation, TypeAliasType):
        return _bare(annotation.__value__)
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated or (origin in (Union, UnionType) and NoneType in arguments):
        return _bare(arguments[0])
    return annotation


def _help(field: FieldInfo) -> str:
    annotation, default = _bare(field.annotation), field.default
    notes = [field.description or ""]
    if get_origin(annotation) is Literal:
        notes.append(f"One of {', '.join(map(str, get_args(annotation)))}.")
    if isinstance(default, str | int | float | tuple | dict) and default != ():
        notes.append(f"Default: {default}.")
    return " ".join(notes).strip().replace("%", "%%")
