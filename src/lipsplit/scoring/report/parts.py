"""What a page is made of. All text in these is plain text, and is escaped when it is drawn."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

HISTOGRAM_BINS = 20


@dataclass(frozen=True)
class Cell:
    """`detail` is smaller text below. `tone` is "good", "bad", "own" or ""."""

    text: str
    detail: str = ""
    tone: str = ""


@dataclass(frozen=True)
class Table:
    """The first `text_columns` hold words, and the rest numbers."""

    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    caption: str = ""
    text_columns: int = 1


@dataclass(frozen=True)
class Histogram:
    title: str
    counts: list[int]
    edges: list[float]
    mean: float

    @classmethod
    def of(cls, title: str, values: Sequence[float]) -> Histogram:
        # Values that differ by rounding alone leave no room for bins.
        counts, edges = np.histogram(np.round(values, 6), HISTOGRAM_BINS)
        return cls(title, counts.tolist(), edges.tolist(), float(np.mean(values)))


@dataclass(frozen=True)
class Bars:
    """A stacked bar for each row's label, with a value for each of `parts`."""

    parts: Sequence[str]
    rows: dict[str, Sequence[float]]
    unit: str

    @property
    def longest(self) -> float:
        return max(sum(max(value, 0) for value in values) for values in self.rows.values()) or 1


@dataclass(frozen=True)
class Player:
    """`picture` and `sound` are data URLs, or empty where there is no sound to show."""

    title: str
    lines: Sequence[str] = ()
    picture: str = ""
    sound: str = ""


@dataclass(frozen=True)
class Example:
    title: str
    remark: str
    columns: Sequence[Sequence[Player]]


@dataclass(frozen=True)
class Section:
    title: str
    paragraphs: Sequence[str] = ()
    bars: Bars | None = None
    tables: Sequence[Table] = ()
    histograms: Sequence[Histogram] = ()
    examples: Sequence[Example] = ()


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    warnings: Sequence[str] = ()
    sections: Sequence[Section] = ()
