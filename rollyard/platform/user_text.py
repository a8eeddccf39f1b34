"""Reads the YAML that users write, within limits that keep any file quick to refuse."""

from pathlib import Path
from typing import Any

import yaml

from rollyard.platform.errors import RollyardError
from rollyard.platform.store.location import Location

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
