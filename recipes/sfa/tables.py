"""Tables in the form of SFA's Tables 2 and 3, from the `items.csv` that `score.py` wrote for each system."""

from collections.abc import Iterator, Mapping, Set
from pathlib import Path

from lipsplit.files import atomic_path
from lipsplit.scoring.paper_tables import TITLES, Row, markdown_table, means, read_items

TABLES = {"track1": "Table 2: track 1", "track2": "Table 3: track 2"}
SCENES = {"mix": {"mix"}, "remix": {"remix"}, "both": {"mix", "remix"}}
NOTES = {
    "dev": "Remix has only the mixtures that fine-tuning held out. They chose the best weights, and their speakers "
    "were heard in training, so these figures are optimistic. The paper's are on the test set.",
    "test": "Metrics that need references, transcripts or speakers are there only if the test folders hold those.",
}


def write_tables(path: Path, scored: Mapping[str, Mapping[str, Path]], held_out: Set[str], preface: str) -> None:
    """`scored[split][system]` is a folder of scores. `held_out` names dev's remixes that may count, as `remix/ID`."""
    lines = ["# Separate first, then associate", "", preface, ""]
    for split, systems in scored.items():
        items = {name: read_items(folder, held_out if split == "dev" else None) for name, folder in systems.items()}
        lines += [f"## On {split}", "", NOTES[split], ""]
        for track, title in TABLES.items():
            lines += [f"### {title}", "", *markdown_table(["Model", "Scene", *TITLES], _rows(items, track)), ""]
    with atomic_path(path) as scratch:
        scratch.write_text("\n".join(lines), encoding="utf-8")


def _rows(systems: Mapping[str, list[Row]], track: str) -> Iterator[list[str]]:
    """The row `both` is a mean over items, and not over the two scenes."""
    for system, rows in systems.items():
        for scene, members in SCENES.items():
            yield [system, scene, *means([row for row in rows if row["track"] == track and row["scene"] in members])]
