"""Libri2Mix at 16 kHz, read from its folders: its metadata holds the paths of the machine that made it."""

from functools import cache
from pathlib import Path

from lipsplit.data.records import Mixture, Voice
from lipsplit.errors import ConfigError, InputError
from lipsplit.files import read_text

LIBRISPEECH_PARTS = {
    "train-100": "train-clean-100",
    "train-360": "train-clean-360",
    "dev": "dev-clean",
    "test": "test-clean",
}
MODES = ("min", "max")
MIXTURES = ("mix_clean", "mix_both")


def read_libri2mix(
    root: str | Path, split: str, mode: str = "min", mixture: str = "mix_clean", librispeech: str | Path | None = None
) -> list[Mixture]:
    """`root` is `Libri2Mix`, the folder above it, or any folder from there down to the split's."""
    for name, chosen, known in (
        ("split", split, LIBRISPEECH_PARTS),
        ("mode", mode, MODES),
        ("mixture", mixture, MIXTURES),
    ):
        if chosen not in tuple(known):
            raise ConfigError(f"data.{name} must be one of {', '.join(known)}, not {chosen}")
    if librispeech is not None and mode == "min":
        raise ConfigError("data.librispeech needs data.mode=max: min cuts the longer voice off before its words end")
    folder = _split_folder(Path(root).expanduser(), split, mode)
    chapter_texts = cache(_chapter_texts)

    def voice(source: str, utterance: str, name: str) -> Voice:
        speaker, chapter, _ = utterance.split("-")
        text = None
        if librispeech is not None:
            chapter_folder = Path(librispeech).expanduser() / LIBRISPEECH_PARTS[split] / speaker / chapter
            listing = chapter_folder / f"{speaker}-{chapter}.trans.txt"
            if (text := chapter_texts(listing).get(utterance)) is None:
                raise InputError(f"{listing}: has no line for {utterance}")
        return Voice(folder / source / name, speaker, text)

    mixtures = []
    for path in sorted((folder / mixture).glob("[!.]*.wav")):
        utterances = path.stem.split("_")
        if [utterance.count("-") for utterance in utterances] != [2, 2]:
            raise InputError(f"{path}: is not named after two LibriSpeech utterances, as Libri2Mix's files are")
        voices = voice("s1", utterances[0], path.name), voice("s2", utterances[1], path.name)
        mixtures.append(Mixture(path.stem, path.stem, path, voices))
    if not mixtures:
        raise InputError(f"{folder / mixture}: has no mixtures; data.mixture chooses between {' and '.join(MIXTURES)}")
    return mixtures


def _split_folder(root: Path, split: str, mode: str) -> Path:
    def find(rate: str) -> Path | None:
        levels = ("Libri2Mix", rate, mode, split)
        candidates = (root.absolute().joinpath(*levels[depth:]) for depth in range(len(levels) + 1))
        return next((folder for folder in candidates if folder.is_dir() and folder.parts[-3:] == levels[1:]), None)

    if folder := find("wav16k"):
        return folder
    if find("wav8k"):
        raise InputError(f"{root}: holds the 8 kHz version of Libri2Mix; generate it with --freqs 16k")
    raise InputError(
        f"{root.absolute()}: no wav16k/{mode}/{split} of Libri2Mix here. Generate it with the scripts at "
        "https://github.com/JorisCos/LibriMix, and pass data.root=FOLDER"
    )


def _chapter_texts(listing: Path) -> dict[str, str]:
    return {utterance: text for utterance, _, text in (line.partition(" ") for line in read_text(listing).splitlines())}
