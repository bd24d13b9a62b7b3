"""For the recipes' tables: choosing among the rows of `items.csv`, and writing their means in Markdown."""

from collections.abc import Iterable, Sequence, Set
from pathlib import Path
from statistics import fmean

from lipsplit.data.corpora.table import read_table
from lipsplit.scoring.metric_table import COLUMNS, OFFICIAL

SHOWN = [*OFFICIAL, "si_sdr_best", "assignment_accuracy"]
TITLES = ["Items", *("CER (%)" if name == "cer" else COLUMNS[name].title for name in SHOWN)]

Row = dict[str, str]


def read_items(folder: Path, held_out: Set[str] | None = None) -> list[Row]:
    """With `held_out`, the only remixes are those that it names, as `remix/ID`."""
    rows = [row for _, row in read_table(folder / "items.csv", ["key"])]
    if held_out is None:
        return rows
    return [row for row in rows if row["scene"] != "remix" or "/".join(row["key"].split("/")[2:4]) in held_out]


def means(rows: Sequence[Row]) -> list[str]:
    """A cell for each of `TITLES`. Where some items have no such score, the mean has its count in brackets."""
    cells = [str(len(rows))]
    for name in SHOWN:
        if not (values := [float(row[name]) for row in rows if row[name]]):
            cells.append("-")
            continue
        mean = f"{100 * fmean(values):.2f}" if name == "cer" else COLUMNS[name].format(fmean(values))
        cells.append(mean if len(values) == len(rows) else f"{mean} ({len(values)})")
    return cells


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    return [f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *rows)]
