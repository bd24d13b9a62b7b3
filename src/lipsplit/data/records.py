"""The records that every corpus is read into, for training, inference and scoring alike."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from lipsplit.data.sound_files import SoundFile
from lipsplit.errors import InputError
from lipsplit.files import read_text
from lipsplit.types import Sound


@dataclass(frozen=True, slots=True)
class Source:
    """One speaker of a mixture, with whatever the corpus knows of them.

    Attributes:
        sound: The clean reference.
        transcript: The words, or the file that holds them.
        video: A video of this speaker's face alone. A `.pkl` file of the same name may hold its landmarks.
        utterance: The corpus's id of the clean recording, which is the same in every mixture that uses it.
    """

    sound: Sound | None = None
    speaker: str = ""
    transcript: str | Path | None = None
    video: Path | None = None
    utterance: str = ""

    @property
    def path(self) -> Path | None:
        """The file of the clean reference, if it has one."""
        return self.sound.path if isinstance(self.sound, SoundFile) else None

    @property
    def text(self) -> str | None:
        return (read_text(self.transcript).strip() if isinstance(self.transcript, Path) else self.transcript) or None


@dataclass(frozen=True, slots=True)
class Mixture:
    """A clip and its sources. A recording of one speaker is a mixture with one source.

    Attributes:
        name: Unique in the corpus, and the clip's folder among a system's outputs.
        sound: A `SoundFile`, which opens nothing until it is read, or an array.
        recording: Shared by clips that have the same sound. By default, `name`.
        track: In the challenge, track1 or track2. Elsewhere it is empty.
        scene: A condition, which gets its own row in a summary of scores.
    """

    name: str
    sound: Sound
    sources: tuple[Source, ...]
    recording: str = ""
    track: str = ""
    scene: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "recording", self.recording or self.name)

    @classmethod
    def of_speech(cls, path: Path, speaker: str) -> Mixture:
        """An audio file of one speaker."""
        sound = SoundFile(path)
        return cls(str(path), sound, (Source(sound, speaker),))

    @classmethod
    def of_face(cls, path: Path, speaker: str) -> Mixture:
        """A video of one talking face, which holds its own sound."""
        return cls(str(path), SoundFile(path), (Source(speaker=speaker, video=path),))

    @property
    def is_one_speaker(self) -> bool:
        """Whether this is a recording of one speaker, as `of_speech` and `of_face` make, with nothing mixed in."""
        return len(self.sources) == 1 and self.name == str(self.path)

    @property
    def path(self) -> Path:
        if not isinstance(self.sound, SoundFile):
            raise InputError(f"{self.name}: is not a file; write the corpus as audio files, and use data=manifest")
        return self.sound.path


@dataclass(frozen=True)
class Corpus:
    """The mixtures of a corpus, by what they may be used for.

    Attributes:
        train: May be trained on. If `validation` is empty, training holds some of these out.
        test: Is never trained or validated on.
        enrolment: The clean sources that speaker similarity is measured against, if not those of `evaluation`.
    """

    train: Sequence[Mixture] = ()
    validation: Sequence[Mixture] = ()
    test: Sequence[Mixture] = ()
    enrolment: Sequence[Source] = ()

    @property
    def evaluation(self) -> Sequence[Mixture]:
        """What `infer.py` separates and `score.py` scores."""
        return self.test or self.validation or self.train


def files_by_speaker(mixtures: Iterable[Mixture]) -> dict[str, list[Path]]:
    """The audio files of a corpus of single speakers."""
    files = defaultdict(list)
    for mixture in mixtures:
        files[mixture.sources[0].speaker].append(mixture.path)
    return dict(files)
