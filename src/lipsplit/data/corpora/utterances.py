"""A manifest of single speakers' recordings, to be mixed on the fly."""

from pathlib import Path
from typing import NamedTuple

from lipsplit.data.corpora.table import file_in, read_table
from lipsplit.errors import InputError

AUDIO_COLUMNS = ("audio", "path", "file", "wav", "audio_path", "audio_filepath", "file_name", "filename")
SPEAKER_COLUMNS = ("speaker", "speaker_id", "spk", "spk_id")
SIDES = {"train": "training", "training": "training", "test": None} | dict.fromkeys(
    ("dev", "val", "valid", "validation"), "validation"
)


class Utterance(NamedTuple):
    """`side` is training or validation."""

    audio: Path
    speaker: str
    side: str


def manifest_file(root: Path) -> Path:
    """`root` is the file, or a folder that holds `manifest.csv` or `manifest.jsonl`."""
    if (path := next(filter(Path.is_file, [root, root / "manifest.csv", root / "manifest.jsonl"]), None)) is None:
        raise InputError(
            f"{root.absolute()}: no manifest here. Pass data.root=FILE, a CSV or JSONL file with the columns "
            "audio and speaker, or mixture, s1 and s2"
        )
    return path


def lists_mixtures(path: Path) -> bool:
    return "mixture" in read_table(path, ["mixture", *AUDIO_COLUMNS])[0][1]


def read_utterances(path: Path) -> list[Utterance]:
    """Rows whose split is test are left out."""
    rows = read_table(path, AUDIO_COLUMNS)
    header = list(rows[0][1])
    audio, speaker = (_column(header, names, path) for names in (AUDIO_COLUMNS, SPEAKER_COLUMNS))
    utterances: dict[Path, Utterance] = {}
    for line, row in rows:
        if empty := [name for name in (audio, speaker) if not row.get(name)]:
            raise InputError(f"{path}, line {line}: has nothing under {empty[0]}")
        split = row.get("split", "").lower()
        if "split" in header and split not in SIDES:
            raise InputError(f"{path}, line {line}: the split must be train, dev or test, not '{split}'")
        if (side := SIDES.get(split, "training")) is not None:
            utterance = Utterance(file_in(path, row[audio]), row[speaker], side)
            if utterances.setdefault(utterance.audio, utterance) != utterance:
                raise InputError(f"{path}, line {line}: lists {row[audio]} again, with another speaker or split")
    if all(utterance.side != "training" for utterance in utterances.values()):
        raise InputError(f"{path}: has no rows to train on")
    return list(utterances.values())


def _column(header: list[str], names: tuple[str, ...], path: Path) -> str:
    if len(found := [name for name in header if name in names]) != 1:
        has = f"has both {' and '.join(found)}" if found else f"has only {', '.join(filter(None, header))}"
        raise InputError(f"{path}: needs one column called {names[0]}, and {has}")
    return found[0]
