"""Tables in the form of SFA's Tables 2 and 3, from the `items.csv` that `score.py` wrote for each system."""

from collections.abc import Iterator, Mapping, Set
from pathlib import Path
from statistics import fmean

from lipsplit.data.table import read_table
from lipsplit.files import atomic_path
from lipsplit.scoring.columns import COLUMNS, OFFICIAL

TABLES = {"track1": "Table 2: track 1", "track2": "Table 3: track 2"}
SCENES = {"mix": {"mix"}, "remix": {"remix"}, "both": {"mix", "remix"}}
SHOWN = [*OFFICIAL, "si_sdr_best", "assignment_accuracy"]
NOTES = {
    "dev": "Remix has only the mixtures that fine-tuning held out. They chose the best weights, and their speakers "
    "were heard in training, so these figures are optimistic. The paper's are on the test set.",
    "test": "Metrics that need references, transcripts or speakers are there only if the test folders hold those.",
}

Row = dict[str, str]


def write_tables(path: Path, scored: Mapping[str, Mapping[str, Path]], held_out: Set[str], preface: str) -> None:
    """`scored[split][system]` is a folder of scores. `held_out` names dev's remixes that may count, as `remix/ID`."""
    lines = ["# Separate first, then associate", "", preface, ""]
    for split, systems in scored.items():
        items = {
            name: [row for _, row in read_table(folder / "items.csv", ["key"])] for name, folder in systems.items()
        }
        if split == "dev":
            items = {name: [row for row in rows if _counts(row, held_out)] for name, rows in items.items()}
        lines += [f"## On {split}", "", NOTES[split], ""]
        for track, title in TABLES.items():
            lines += [f"### {title}", "", *_table(items, track), ""]
    with atomic_path(path) as scratch:
        scratch.write_text("\n".join(lines), encoding="utf-8")


def _counts(row: Row, held_out: Set[str]) -> bool:
    return row["scene"] != "remix" or "/".join(row["key"].split("/")[2:4]) in held_out


def _table(systems: Mapping[str, list[Row]], track: str) -> Iterator[str]:
    """The row `both` is a mean over items, and not over the two scenes."""
    header = ["Model", "Scene", "Items", *("CER (%)" if name == "cer" else COLUMNS[name].title for name in SHOWN)]
    yield f"| {' | '.join(header)} |"
    yield "|---" * len(header) + "|"
    for system, rows in systems.items():
        for scene, members in SCENES.items():
            chosen = [row for row in rows if row["track"] == track and row["scene"] in members]
            yield f"| {' | '.join([system, scene, str(len(chosen)), *(_mean(chosen, name) for name in SHOWN)])} |"


def _mean(rows: list[Row], name: str) -> str:
    """With its count in brackets, where some items have no such score."""
    if not (values := [float(row[name]) for row in rows if row[name]]):
        return "-"
    mean = f"{100 * fmean(values):.2f}" if name == "cer" else f"{fmean(values):.{COLUMNS[name].decimals}f}"
    return mean if len(values) == len(rows) else f"{mean} ({len(values)})"
