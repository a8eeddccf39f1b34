"""What a report is made of. Text stays text: the template escapes all of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from rollyard.pipelines.report.media import Film
from rollyard.platform.evaluation.statistics.intervals import Estimate


@dataclass(frozen=True)
class Figure:
    image: str | Film | None  # a string is a data URI
    title: str
    caption: str = ""


@dataclass(frozen=True)
class Gallery:
    heading: str
    rows: Sequence[Sequence[Figure]]  # figures of one row stay side by side, and play in step
    wide: bool = False


@dataclass(frozen=True)
class Bar:
    """A table cell that draws a share, with its interval if it has one."""

    value: float
    low: float | None = None
    high: float | None = None
    total: int | None = None  # that it is a share of, unless its row says so

    @classmethod
    def of(cls, estimate: Estimate, total: int | None = None) -> Self:
        return cls(estimate.value, estimate.low, estimate.high, total)

    def __str__(self) -> str:
        span = "" if self.low is None else f" ({self.low:.0%} to {self.high:.0%})"
        count = f", {round(self.value * self.total):,} of {self.total:,}" if self.total else ""
        return f"{self.value:.0%}{span}{count}"


type Cell = str | int | Bar


@dataclass(frozen=True)
class Table:
    heading: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""  # how to read it


@dataclass(frozen=True)
class Listed:
    """A row of the list of rollouts, which the reader can filter."""

    policy: str
    task: str
    outcome: str
    tone: str
    instruction: str
    why: str  # it failed
    detail: str
    video: Figure | None
    printed: str


@dataclass(frozen=True)
class Download:
    name: str
    uri: str


@dataclass(frozen=True)
class Section:
    title: str
    summary: str
    notices: Sequence[str] = ()
    tables: Sequence[Table] = ()
    galleries: Sequence[Gallery] = ()
    listing: Sequence[Listed] = ()
    footer: str = ""
    paragraphs: Sequence[str] = ()  # after the summary
    downloads: Sequence[Download] = ()


def share_table(heading: str, counts: dict[str, int], most: int = 12) -> Table:
    ranked, total = sorted(counts.items(), key=lambda pair: -pair[1]), sum(counts.values())
    if len(ranked) > most:
        rest = ranked[most - 1 :]
        ranked[most - 1 :] = [(f"{len(rest)} others", sum(count for _, count in rest))]
    return Table(heading, ("", "Count", "Share"), [(k, v, Bar(v / total)) for k, v in ranked])
