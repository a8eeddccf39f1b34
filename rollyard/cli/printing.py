"""A command's result, for a person to read."""

import io
import sys
from collections.abc import Iterator
from typing import Any

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

_LONG = 250  # characters
_PAGE = 500  # rows of a table, which is laid out in memory
_FLATTENED = ("failure",)  # any other nested value in a table is left to --json


def print_result(result: dict[str, Any]) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # In a file or a pipe, no cell is folded.
    console = Console(highlight=False, width=None if sys.stdout.isatty() else 1000)
    for key, value in _sections(result):
        if value not in ([], {}, None):
            # Paths and digests stay on one line, so that they can be copied.
            is_long = _is_table(value) and len(value) > _PAGE
            shown = _render(value[:_PAGE] if is_long else value)
            is_table = isinstance(shown, Table)
            console.print(Text(f"{key}:", "bold"), *[shown] * (not is_table), soft_wrap=True)
            if is_table:
                console.print(shown)
            for start in range(_PAGE, len(value), _PAGE) if is_long else ():
                console.print(_render(value[start : start + _PAGE]))


def _sections(result: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """A part that is long, or holds a table, is opened up. Deeper tables are left to --json."""
    for key, value in result.items():
        parts = value if isinstance(value, dict) else {}
        parts = {name: each for name, each in parts.items() if not (prefix and _is_table(each))}
        is_mixed = len({isinstance(each, dict) for each in parts.values()}) == 2
        if any(map(_is_table, parts.values())) or (is_mixed and len(_text(parts)) > _LONG):
            yield from _sections(parts, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _is_table(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(each, dict) for each in value)


def _render(value: Any) -> RenderableType:
    if isinstance(value, dict) and all(isinstance(each, dict) for each in value.values()):
        value = [{"": name, **each} for name, each in value.items()]
    if not _is_table(value):
        return Text(_text(value))

    nested = {name for name, each in value[0].items() if isinstance(each, dict | list)}
    columns = [name for name in value[0] if name in _FLATTENED or name not in nested]
    columns = [name for name in columns if any(row[name] is not None for row in value)]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for name in columns:
        table.add_column(name, overflow="fold")
    for row in value:
        table.add_row(*(Text(_text(row[name])) for name in columns))
    return table


def _text(value: Any) -> str:
    match value:
        case dict():
            inner = {
                k: f"({_text(v) or 'none'})" if isinstance(v, dict) else _text(v)
                for k, v in value.items()
                if v not in ([], None) and not _is_table(v)
            }
            return ", ".join(f"{key} {text}" for key, text in inner.items())
        case [float() as low, float() as high]:
            return f"{low:.3g} to {high:.3g}"
        case list():
            return "".join(f"\n  {_text(each)}" for each in value)
        case float():
            return f"{value:.3f}".rstrip("0").rstrip(".") if abs(value) >= 0.001 else f"{value:.1g}"
    return "" if value is None else str(value)
