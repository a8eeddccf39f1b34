"""Records to and from Arrow tables, with a schema that follows from their annotations."""

from collections.abc import Sequence
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, TypeAliasType, Union, get_args, get_origin

import pyarrow as pa
from pydantic import BaseModel

_SCALARS = {
    str: pa.string(),
    bytes: pa.binary(),
    int: pa.int64(),
    float: pa.float64(),
    bool: pa.bool_(),
}


def to_table(rows: Sequence[BaseModel]) -> pa.Table:
    schema = pa.schema(_arrow_type(type(rows[0])))
    return pa.Table.from_pylist([row.model_dump() for row in rows], schema)


def from_table[M: BaseModel](kind: type[M], table: pa.Table | None) -> list[M]:
    return [] if table is None else [kind.model_validate(row) for row in table.to_pylist()]


@cache
def _arrow_type(annotation: Any) -> pa.DataType:
    if isinstance(annotation, TypeAliasType):
        return _arrow_type(annotation.__value__)

    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return pa.string()
    if origin is tuple:
        return pa.list_(_arrow_type(arguments[0]))
    if origin in (Union, UnionType):
        return _arrow_type(next(each for each in arguments if each is not NoneType))
    if issubclass(annotation, BaseModel):
        return pa.struct({k: _arrow_type(f.annotation) for k, f in annotation.model_fields.items()})
    return _SCALARS[annotation]
