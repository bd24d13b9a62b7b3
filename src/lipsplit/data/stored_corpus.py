"""A corpus that is stored as sounds and as the draws that mix them, and is rendered as it is read."""

import json
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np

from lipsplit.data.records import Mixture, Source
from lipsplit.data.rendering import NONE, render
from lipsplit.data.sound_files import DecodedSpeech, Excerpt
from lipsplit.errors import ConfigError, InputError
from lipsplit.files import atomic_path, read_text

FORMAT_VERSION = 1
DRAWS_FILE, SOUNDS_FOLDER, TRANSCRIPTS_FOLDER = "draws.npz", "sounds", "transcripts"
type Subset = Literal["synthetic", "remix", "replay", "validation", "synthetic_test"]
SUBSETS: tuple[Subset, ...] = get_args(Subset.__value__)
TRANSCRIBED_SUBSETS = ("synthetic", "remix")
ITEMS_PER_TRANSCRIPT_FILE = 250
# A stretch of one of the files of float16 samples.
SOUND = np.dtype([("file", "<i4"), ("start", "<i8"), ("stop", "<i8"), ("speaker", "<i4")])
HOW_TO_GET = "Make it with python prepare.py corpus=dave (see docs/corpus.md), or pass data.root=FOLDER."


@dataclass(frozen=True, eq=False)
class StoredCorpus:
    """DAVE-Corpus in its folder.

    `sounds` is an array of `SOUND`, which numbers `files` and `speakers`. Each subset is an array of `DRAW`.
    """

    folder: Path
    files: list[str]
    speakers: list[str]
    sounds: np.ndarray
    draws: Mapping[str, np.ndarray]

    @classmethod
    def open(cls, folder: Path) -> StoredCorpus:
        path = folder / DRAWS_FILE
        if not path.is_file():
            raise InputError(f"{folder.absolute()}: no finished corpus here. {HOW_TO_GET}")
        try:
            with np.load(path, allow_pickle=False) as arrays:
                if (version := arrays["format_version"]) != FORMAT_VERSION:
                    raise InputError(f"{path}: has format version {version}, and this lipsplit reads {FORMAT_VERSION}")
                names = arrays["files"].tolist(), arrays["speakers"].tolist()
                corpus = cls(folder, *names, arrays["sounds"], {name: arrays[name] for name in SUBSETS})
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"{path}: is damaged ({error}); delete it, and prepare the corpus again") from error
        ends = np.zeros(len(corpus.files), np.int64)
        np.maximum.at(ends, corpus.sounds["file"], corpus.sounds["stop"])
        for number, end in enumerate(ends):
            speech = corpus._file(number)
            if not speech.file.is_file() or len(speech) < end:
                raise InputError(f"{speech.file}: is missing or cut short; copy the whole of {folder}")
        return corpus

    def save(self) -> None:
        arrays: dict[str, Any] = {"files": self.files, "speakers": self.speakers, "sounds": self.sounds, **self.draws}
        with atomic_path(self.folder / DRAWS_FILE) as scratch, scratch.open("wb") as file:
            np.savez(file, format_version=FORMAT_VERSION, **arrays)

    def sound(self, number: int) -> Excerpt:
        file, start, stop, _ = self.sounds[number].item()
        return Excerpt(self._file(file), start, stop)

    def mixtures(self, subsets: Sequence[str], additive: bool = False, transcripts: bool = False) -> RenderedMixtures:
        if not set(subsets) <= set(SUBSETS):
            raise ConfigError(f"the subsets must be a list out of [{','.join(SUBSETS)}], not {subsets}")
        if transcripts:
            for subset in set(subsets).intersection(TRANSCRIBED_SUBSETS):
                for start in range(0, len(self.draws[subset]), ITEMS_PER_TRANSCRIPT_FILE):
                    if not (path := self.transcript_file(subset, start)).is_file():
                        raise InputError(f"{path}: is missing; run prepare.py again with transcribe=true")
        return RenderedMixtures(self, tuple(subsets), additive, transcripts)

    def transcript_file(self, subset: str, index: int) -> Path:
        """A JSON list with the two texts of each of some consecutive items."""
        return self.folder / TRANSCRIPTS_FOLDER / f"{subset}-{index // ITEMS_PER_TRANSCRIPT_FILE:04d}.json"

    def texts(self, subset: str, index: int) -> list[str]:
        path = self.transcript_file(subset, index)
        try:
            return json.loads(read_text(path))[index % ITEMS_PER_TRANSCRIPT_FILE]
        except (ValueError, LookupError) as error:
            raise InputError(f"{path}: is damaged; delete it, and run prepare.py again") from error

    def _file(self, number: int) -> DecodedSpeech:
        return DecodedSpeech(self.folder / SOUNDS_FOLDER / self.files[number])


@dataclass(frozen=True)
class RenderedMixtures(Sequence[Mixture]):
    """Some subsets end to end. With `additive` the draws lose their rooms and noise."""

    corpus: StoredCorpus
    subsets: tuple[str, ...]
    additive: bool
    transcripts: bool

    def __len__(self) -> int:
        return sum(len(self.corpus.draws[subset]) for subset in self.subsets)

    def dry_sources(self) -> list[Source]:
        """Each stored voice that these mixtures are made of."""
        voices = {voice for subset in self.subsets for voice in np.unique(self.corpus.draws[subset]["voices"])}
        return [Source(self.corpus.sound(voice)) for voice in sorted(voices)]

    def __getitem__(self, index: Any) -> Any:
        index = range(len(self))[index]
        for subset in self.subsets:
            if index < len(draws := self.corpus.draws[subset]):
                break
            index -= len(draws)
        draw = draws[index].copy()
        if self.additive:
            draw["responses"] = draw["noise"] = NONE
        mixture, references = render(draw, self.corpus.sound)
        speakers = [self.corpus.speakers[number] for number in self.corpus.sounds["speaker"][draw["voices"]]]
        has_texts = self.transcripts and subset in TRANSCRIBED_SUBSETS
        # Where the recogniser heard nothing there is no label.
        texts = [text or None for text in self.corpus.texts(subset, index)] if has_texts else [None] * len(speakers)
        return Mixture(f"{subset}/{index:06d}", mixture, tuple(map(Source, references, speakers, texts, strict=True)))
