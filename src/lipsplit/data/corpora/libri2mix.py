"""Libri2Mix at 16 kHz, read from its folders: its metadata holds the paths of the machine that made it."""

from functools import cache
from pathlib import Path
from typing import Literal

from lipsplit.data.records import Corpus, Mixture, Source
from lipsplit.data.sound_files import SoundFile
from lipsplit.errors import ConfigError, InputError
from lipsplit.files import read_text
from lipsplit.settings import UserPath

type Libri2MixSplit = Literal["train-100", "train-360", "dev", "test"]
LIBRISPEECH_PARTS = {
    "train-100": "train-clean-100",
    "train-360": "train-clean-360",
    "dev": "dev-clean",
    "test": "test-clean",
}
HOW_TO_GET = (
    "Generate it with the scripts at https://github.com/JorisCos/LibriMix, and pass data.root=FOLDER. "
    "Or let python recipes/sfa/run.py libri2mix fetch LibriSpeech and make it. "
    "To try every stage in minutes without it, run python recipes/sfa/run.py --small SAMPLES "
    "(see recipes/sfa/README.md)."
)


def libri2mix(
    root: UserPath,
    split: Libri2MixSplit,
    validation_split: Libri2MixSplit | None = None,
    mode: Literal["min", "max"] = "min",
    mixture: Literal["mix_clean", "mix_both"] = "mix_clean",
    librispeech: UserPath | None = None,
) -> Corpus:
    """`root` is `Libri2Mix`, the folder above it, or any folder from there down to the split's.

    Without a `validation_split`, `split` is a test set. `librispeech` is the folder that has the transcripts.
    """
    if librispeech is not None and mode == "min":
        raise ConfigError("data.librispeech needs data.mode=max: min cuts the longer voice off before its words end")
    if validation_split and split in (validation_split, "test"):
        raise ConfigError(f"Libri2Mix's {split} set is not for training; use data=libri2mix, with a train split")

    def read(split: str) -> list[Mixture]:
        texts = librispeech / LIBRISPEECH_PARTS[split] if librispeech else None
        return _read_split(_split_folder(root, split, mode) / mixture, texts)

    return Corpus(read(split), read(validation_split)) if validation_split else Corpus(test=read(split))


def _read_split(folder: Path, texts: Path | None) -> list[Mixture]:
    chapter_texts = cache(_chapter_texts)

    def source(path: Path, utterance: str) -> Source:
        speaker, chapter, _ = utterance.split("-")
        text = None
        if texts is not None:
            listing = texts / speaker / chapter / f"{speaker}-{chapter}.trans.txt"
            if (text := chapter_texts(listing).get(utterance)) is None:
                raise InputError(f"{listing}: has no line for {utterance}")
        return Source(SoundFile(path), speaker, text, utterance=utterance)

    mixtures = []
    for path in sorted(folder.glob("[!.]*.wav")):
        utterances = path.stem.split("_")
        if [utterance.count("-") for utterance in utterances] != [2, 2]:
            raise InputError(f"{path}: is not named after two LibriSpeech utterances, as Libri2Mix's files are")
        sources = [source(folder.parent / f"s{n}" / path.name, name) for n, name in enumerate(utterances, 1)]
        mixtures.append(Mixture(path.stem, SoundFile(path), tuple(sources)))
    if not mixtures:
        raise InputError(f"{folder}: has no mixtures; data.mixture chooses between mix_clean and mix_both")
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
    raise InputError(f"{root.absolute()}: no wav16k/{mode}/{split} of Libri2Mix here. {HOW_TO_GET}")


def _chapter_texts(listing: Path) -> dict[str, str]:
    return {utterance: text for utterance, _, text in (line.partition(" ") for line in read_text(listing).splitlines())}
