"""LRS2-2Mix, LRS3-2Mix and VoxCeleb2-2Mix (Li et al.), in the layout that github.com/JusperLee/CTCNet reads.

A mixture is `wav16k/min/{tr,cv,tt}/mix/<clip>_<dB>_<clip>_<dB>.wav`, with its sources under that name in `s1` and `s2`.
Each source is the start of a clip of the original corpus. The release's `mouths/` are crops with no face to track, so
the videos come from that corpus.
"""

import re
from pathlib import Path
from typing import Literal, NamedTuple

from lipsplit.data.records import Corpus, Mixture, Source
from lipsplit.data.sound_files import SoundFile
from lipsplit.errors import ConfigError, InputError
from lipsplit.settings import UserPath

type TwoMixSplit = Literal["tr", "cv", "tt"]
DECIBELS = r"-?[\d.]+(?:e[-+]?\d+)?"


class ClipNames(NamedTuple):
    """How a corpus's clips are named. `pattern` has a group for each level of a video's path under one of `parts`."""

    pattern: str
    parts: tuple[str, ...]


ORIGINALS = {
    # LRS2's pretrain has other clips under the same names.
    "lrs2": ClipNames(r"(\d+)_(\d{5})", ("mvlrs_v1/main", "main")),
    "lrs3": ClipNames(r"(.{11})_(\d{5})", ("test", "trainval", "pretrain")),
    "voxceleb2": ClipNames(r"(id\d{5})_(.{11})_(\d{5})", ("test/mp4", "dev/mp4", "mp4")),
}


def av_2mix(
    root: UserPath,
    original: Literal["lrs2", "lrs3", "voxceleb2"],
    split: TwoMixSplit = "tt",
    videos: UserPath | None = None,
) -> Corpus:
    """`split=tr` gives the training set with `cv` to validate on. `videos` is the `original` corpus's folder."""
    below = ("audio*/wav16k/min", "*/audio*/wav16k/min", "wav16k/min", "min", ".")
    found = (path.parents[1] for folder in below for path in sorted(root.glob(f"{folder}/{split}/mix/")))
    if (folder := next(found, None)) is None:
        raise InputError(
            f"{root.absolute()}: no audio/wav16k/min/{split}/mix here. Get the corpus by the links at "
            "https://github.com/JusperLee/CTCNet, and pass data.root=FOLDER"
        )
    names = ORIGINALS[original]
    parts = [videos / part for part in names.parts if (videos / part).is_dir()] if videos else []
    if videos and not parts:
        raise ConfigError(f"data.videos={videos} has none of the folders {', '.join(names.parts)} of {original}")
    mixtures = _read_split(folder / split, names, parts)
    return Corpus(mixtures, _read_split(folder / "cv", names, parts)) if split == "tr" else Corpus(test=mixtures)


def _read_split(folder: Path, names: ClipNames, parts: list[Path]) -> list[Mixture]:
    def source(path: Path, levels: tuple[str, ...]) -> Source:
        videos = [part.joinpath(*levels).with_suffix(".mp4") for part in parts]
        # One that is in no part is reported when it is read.
        video = next(filter(Path.is_file, videos), videos[0]) if videos else None
        return Source(SoundFile(path), levels[0], video=video, utterance="/".join(levels))

    mixtures, clip = [], f"{names.pattern}_{DECIBELS}"
    for path in sorted(folder.glob("mix/[!.]*.wav")):
        if not (match := re.fullmatch(f"{clip}_{clip}", path.stem)):
            raise InputError(f"{path}: is not named after two clips of this corpus and their levels; check data=")
        levels, half = match.groups(), len(match.groups()) // 2
        sources = source(folder / "s1" / path.name, levels[:half]), source(folder / "s2" / path.name, levels[half:])
        mixtures.append(Mixture(path.stem, SoundFile(path), sources))
    if not mixtures:
        raise InputError(f"{folder / 'mix'}: has no mixtures")
    return mixtures
