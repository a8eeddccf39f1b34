"""The base of every config, and the one loader."""

import reprlib
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from rollyard.platform.errors import RollyardError, unknown_name
from rollyard.platform.store.location import Location
from rollyard.platform.user_text import parse_yaml, read_limited

Share = Annotated[float, Field(ge=0, le=1)]

_FILE_MEGABYTES = 1


class Config(BaseModel):
    """Frozen and closed: a mistyped key fails at construction."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_keys(cls, values: Any) -> Any:
        if isinstance(values, Mapping):
            for key in values:
                if key not in cls.model_fields:
                    raise ValueError(unknown_name("key", str(key), cls.model_fields))
        return values


def merge(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with `overrides` laid over it, section by section."""
    merged = dict(base)
    for key, value in overrides.items():
        nested = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = merge(merged[key], value) if nested else value
    return merged


def load_config[C: Config](
    kind: type[C], file: Location | None = None, overrides: Mapping[str, Any] | None = None
) -> C:
    """A config from a YAML file, with `overrides` on top."""
    values = _read_yaml(file) if file else {}
    try:
        return kind.model_validate(merge(values, overrides or {}))
    except ValidationError as error:
        source = f" (with {file})" if file else ""
        raise RollyardError(f"Bad settings{source}:\n{_describe(error)}") from None


def _read_yaml(file: Location) -> Mapping[str, Any]:
    values = parse_yaml(read_limited(file, _FILE_MEGABYTES), str(file))
    if not isinstance(values, Mapping | None):
        raise RollyardError(f"{file} must hold 'key: value' lines, such as 'seed: 1'.")
    return values or {}


def _describe(error: ValidationError) -> str:
    lines = []
    for problem in error.errors():
        field = ".".join(map(str, problem["loc"]))
        if problem["type"] == "missing":
            text = "is required; see --help"
        elif problem["type"] == "value_error":
            text = str(problem["ctx"]["error"])
        else:
            text = f"{problem['msg']}, not {reprlib.Repr(maxstring=200).repr(problem['input'])}"
        lines.append(f"  {field}: {text}" if field else f"  {text}")
    return "\n".join(lines)
