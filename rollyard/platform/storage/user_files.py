"""Reads the configs that users write, within limits that keep any file quick to refuse."""

import reprlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from rollyard.platform.core.config import Config, merge
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.storage.location import Location

_MOST_DEPTH, _MOST_VALUES = 32, 100_000


def read_limited(file: Location, megabytes: int) -> bytes:
    try:
        size = file.stat().st_size if isinstance(file, Path) else file.size()
        if size > megabytes * 10**6:
            raise RollyardError(
                f"{file} has {size:,} bytes, and the limit for such a file is {megabytes} MB. "
                "Check that it is the right file, or split it."
            )
        return file.read_bytes()
    except OSError as error:
        raise RollyardError(f"Cannot read {file}: {error.strerror}. Check the path.") from None


def parse_yaml(text: bytes | str, source: str) -> Any:
    """Plain values only. Bytes may be UTF-8, or UTF-16 with its mark."""
    try:
        root = yaml.compose(text, yaml.SafeLoader)
        if root is None:
            return None
        _require_modest(root, source)
        return yaml.SafeLoader("").construct_document(root)
    except RecursionError:
        raise _too_deep(source) from None
    except (yaml.YAMLError, ValueError) as error:
        raise RollyardError(f"{source} is not valid UTF-8 YAML. Correct it: {error}") from None


def _require_modest(root: yaml.Node, source: str) -> None:
    """An alias counts as all that it stands for."""
    waiting, values = [(root, 0)], 0
    while waiting:
        node, depth = waiting.pop()
        children = node.value if isinstance(node, yaml.SequenceNode) else []
        if isinstance(node, yaml.MappingNode):
            _require_keys_once(node, source)
            children = [each for pair in node.value for each in pair]

        values += len(children)
        if depth > _MOST_DEPTH:
            raise _too_deep(source)
        if values > _MOST_VALUES:
            raise RollyardError(f"{source} holds more than {_MOST_VALUES:,} values. Shorten it.")
        waiting += [(each, depth + 1) for each in children]


def _require_keys_once(node: yaml.MappingNode, source: str) -> None:
    seen = set()
    for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
        if key.value in seen and key.value != "<<":
            line = key.start_mark.line + 1
            raise RollyardError(f"{source} gives '{key.value}' again on line {line}. Keep one.")
        seen.add(key.value)


def _too_deep(source: str) -> RollyardError:
    return RollyardError(f"{source} is nested more than {_MOST_DEPTH} deep. Flatten it.")


_FILE_MEGABYTES = 1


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
