"""A table of success rates in two worlds, as a spreadsheet saves it."""

import csv
import io
import re
from dataclasses import dataclass

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.evaluation.statistics.agreement import Point
from rollyard.platform.storage.location import Location

_COLUMNS = ("policy", "task", "reference", "estimate")
_RATES = _COLUMNS[2:]
_SEPARATORS = ",;\t|"
_NUMBER = re.compile(r"\+?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE | re.ASCII)


@dataclass(frozen=True)
class _Row:
    line: int
    cells: dict[str, str]


def read_rate_table(file: Location, percent: bool) -> list[Point]:
    """`percent` says that numbers without a sign are percentages too."""
    try:
        header, rows = _read_rows(file.read_text(encoding="utf-8-sig"))
        rates = {name: _rates(rows, name, percent or "%" in header[name]) for name in _RATES}
        names = _names(rows)
    except OSError as error:
        raise RollyardError(
            f"Cannot read {file}: {error.strerror}. Give a CSV file, or two runs."
        ) from None
    except UnicodeDecodeError:
        raise RollyardError(f"{file} is not UTF-8 text. Save it as CSV UTF-8.") from None
    except (ValueError, csv.Error) as error:
        raise RollyardError(f"{file}: {error}") from None
    return [
        Point(policy=policy, task=task, reference=reference, estimate=estimate)
        for (policy, task), reference, estimate in zip(names, *rates.values(), strict=True)
    ]


def _read_rows(text: str) -> tuple[dict[str, str], list[_Row]]:
    """The header is the first row that has every column, under any separator."""
    for separator in _SEPARATORS:
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        for header in reader:
            names = [_column_name(cell) for cell in header]
            if set(_COLUMNS) <= set(names):
                if twice := [name for name in _COLUMNS if names.count(name) > 1]:
                    raise ValueError(f"two columns are named {twice[0]}. Rename or remove one.")
                rows = [_row(reader.line_num, names, cells) for cells in reader]
                return dict(zip(names, header, strict=True)), [row for row in rows if row]
    raise ValueError(f"no row names the columns {', '.join(_COLUMNS)}. Add one above the rates.")


def _column_name(cell: str) -> str:
    return re.sub(r"[(\[]?\s*%\s*[)\]]?", "", cell).strip().lower()


def _row(line: int, names: list[str], cells: list[str]) -> _Row | None:
    named = dict(zip(names, (" ".join(cell.split()) for cell in cells), strict=False))
    own = {name: named.get(name, "") for name in _COLUMNS}
    if not any(own.values()) or [_column_name(each) for each in own.values()] == list(_COLUMNS):
        return None
    if named.get("") or "".join(cells[len(names) :]).strip():
        raise ValueError(
            f"line {line} has more cells than the header names. If its commas are decimal commas, "
            "quote the numbers or save with semicolons."
        )
    if empty := [name for name, cell in own.items() if not cell]:
        raise ValueError(f"line {line} has no {empty[0]}. Fill it in, or remove the row.")
    return _Row(line, own)


def _names(rows: list[_Row]) -> list[tuple[str, str]]:
    """Names that differ only in letter case are one name, spelt as it first was."""
    spellings: dict[tuple[str, str], str] = {}
    lines: dict[tuple[str, str], int] = {}
    for row in rows:
        policy, task = (
            spellings.setdefault((name, row.cells[name].casefold()), row.cells[name])
            for name in _COLUMNS[:2]
        )
        if lines.setdefault((policy, task), row.line) != row.line:
            raise ValueError(
                f"lines {lines[policy, task]} and {row.line} are both {policy} on {task}. Keep one."
            )
    return list(lines)


def _rates(rows: list[_Row], column: str, percent: bool) -> list[float]:
    signed = any("%" in row.cells[column] for row in rows)
    rates = []
    for row in rows:
        cell = row.cells[column]
        where, digits = f"line {row.line}: {column} '{cell}'", cell.strip("% ")
        if not _NUMBER.fullmatch(digits):
            raise ValueError(f"{where} is not a rate. Write it as 0.85 or 85%.")

        number, is_percent = float(digits.replace(",", ".")), percent or "%" in cell
        if not is_percent and (number > 1 or (signed and number)):
            raise ValueError(
                f"{where} could be a fraction, a percentage or a count. Write every rate from 0 "
                "to 1, or every rate with a % sign, or pass --percent."
            )
        if number > 100:
            raise ValueError(f"{where} is above 100%. Correct it.")
        rates.append(number / 100 if is_percent else number)
    return rates
