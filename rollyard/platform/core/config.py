"""The base of every config."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    model_validator,
)

from rollyard.platform.core.errors import unknown_name

Share = Annotated[float, Field(ge=0, le=1)]

# Of episodes, cases or records in one output, whose index a command keeps in memory.
MOST_COUNT = 10_000_000
Count = Annotated[int, Field(gt=0, le=MOST_COUNT)]


class Config(BaseModel):
    """Frozen and closed: a mistyped key fails at construction."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        hide_input_in_errors=True,  # it may be an address with a secret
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
        under = merged.get(key)
        if key == "task" and under and isinstance(value, Mapping) != isinstance(under, Mapping):
            merged[key] = _tasks_with_settings(under, value)
        elif isinstance(value, Mapping) and isinstance(under, Mapping):
            merged[key] = merge(under, value)
        else:
            merged[key] = value
    return merged


def _tasks_with_settings(under: Any, over: Any) -> list[Any]:
    """One side lists tasks, by name or in full, and the other has settings for all of them."""

    def listed(tasks: Any) -> list[Any]:
        tasks = tasks if isinstance(tasks, list | tuple) else [tasks]
        return [{"kind": each} if isinstance(each, str) else each for each in tasks]

    pairs = ((first, second) for first in listed(under) for second in listed(over))
    return [merge(a, b) if {type(a), type(b)} == {dict} else b for a, b in pairs]


def _ordered[T: tuple](pair: T) -> T:
    if pair[0] > pair[1]:
        raise ValueError(f"give the lower end first, not {list(pair)}")
    return pair


def some_weight[T: dict](weights: T) -> T:
    if not sum(weights.values()):
        raise ValueError("give at least one entry a weight above 0")
    return weights


Ordered, SomeWeight = AfterValidator(_ordered), AfterValidator(some_weight)
OneOrMany = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
