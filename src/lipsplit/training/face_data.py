"""From the `data` config to the pieces of talking faces that a matcher trains and validates on."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from pydantic import Field
from torch import nn

from lipsplit.data.datasets.av_examples import Piece, pieces_of
from lipsplit.data.datasets.separation_examples import sound_of
from lipsplit.data.datasets.source_split import hold_out, split_corpus
from lipsplit.data.datasets.talking_faces import TalkingClip, dubbed_clips, tracked_clips, with_faces
from lipsplit.data.records import Corpus, Mixture, Source
from lipsplit.errors import ConfigError, InputError
from lipsplit.losses.si_snr import match_by_si_snr
from lipsplit.progress import Progress
from lipsplit.separate.streams import WindowedSeparator
from lipsplit.separate.windows import Windowing
from lipsplit.settings import UserPath
from lipsplit.training.settings import LoaderSettings, Seconds
from lipsplit.types import FRAME_RATE, Floats

FEWEST_SPEAKERS_TO_HOLD_OUT = 20
SEPARATOR_WINDOWING = Windowing(12.0, 2.0)


class FaceDataSettings(LoaderSettings):
    segment_seconds: Seconds
    piece_seconds: float = Field(ge=0.2, le=600)
    validation_passes: int = Field(ge=1)
    features: UserPath | None = Field(exclude=True)
    degrade_probability: float = Field(ge=0, le=1)
    most_clips: int | None = Field(ge=4)
    shuffle_audio: bool
    separator: str


@dataclass(frozen=True)
class FaceData:
    """`pairs` are heard at once in validation. `mixtures` are the real mixtures of those, if the corpus has any."""

    pieces: list[Piece]
    pairs: list[tuple[Piece, Piece]]
    trained_on: list[Source]
    mixtures: list[Mixture] = field(default_factory=list)


def read_face_data(data: FaceDataSettings, corpus: Corpus, progress: Progress) -> FaceData:
    longest = round(data.piece_seconds * FRAME_RATE)
    if not corpus.train[0].is_one_speaker:
        return _of_mixtures(data, corpus, longest, progress)
    training, validation = talking_clips(data, corpus, progress, data.most_clips)
    held = [piece for clip in validation for piece in pieces_of(clip, longest)]
    held = [held[index] for index in np.random.default_rng(0).permutation(len(held))]
    neighbours = zip(held, [*held[1:], held[0]], strict=True)
    pairs = [(piece, other) for piece, other in neighbours if piece.clip != other.clip]
    return FaceData(
        [piece for clip in training for piece in pieces_of(clip, longest)], pairs, [clip.source for clip in training]
    )


def talking_clips(
    data: LoaderSettings, corpus: Corpus, progress: Progress, most: int | None = None, by_speaker: bool = True
) -> tuple[list[TalkingClip], list[TalkingClip]]:
    """Tracks a corpus of single faces. Unless it has a validation set, speakers are held out, or clips if too few."""

    def tracked(mixtures: Sequence[Mixture]) -> list[TalkingClip]:
        chosen = mixtures[:: max(len(mixtures) // most, 1)][:most] if most else mixtures
        faces = [mixture.sources[0] for mixture in chosen]
        clips = tracked_clips(faces, data.cache / "faces", progress, data.workers, data.skip_bad)
        return list({clip.file: clip for clip in clips}.values())

    if not corpus.train[0].is_one_speaker or corpus.train[0].sources[0].video is None:
        raise ConfigError(f"this experiment needs videos of one talking face, and data={data.name} has none")
    clips = tracked(corpus.train)
    if corpus.validation:
        return clips, tracked(corpus.validation)
    speakers = sorted({clip.speaker for clip in clips})
    if not by_speaker or len(speakers) < FEWEST_SPEAKERS_TO_HOLD_OUT:
        return hold_out(clips, data.validation_share, data.where)
    held = set(hold_out(speakers, data.validation_share, data.where)[1])
    return [clip for clip in clips if clip.speaker not in held], [clip for clip in clips if clip.speaker in held]


def separated_voices(
    faces: FaceData, separator: nn.Module, device: torch.device, progress: Progress
) -> dict[Path | None, Floats]:
    """For each video of a real mixture, the separator's stream that is nearest to that face's voice."""
    windowed = WindowedSeparator(separator.to(device), SEPARATOR_WINDOWING, device)
    voices: dict[Path | None, Floats] = {}
    for done, mixture in enumerate(faces.mixtures, 1):
        streams = torch.tensor(windowed.separate([mixture.sound])[0].sound[:].T)
        references = torch.from_numpy(np.stack([sound_of(source)[:] for source in mixture.sources]))
        ordered = match_by_si_snr(streams[None], references[None]).estimates[0].numpy()
        voices |= {source.video: stream for source, stream in zip(mixture.sources, ordered, strict=True)}
        progress("Separating the validation mixtures", done, len(faces.mixtures))
    return voices


def _of_mixtures(data: FaceDataSettings, corpus: Corpus, longest: int, progress: Progress) -> FaceData:
    """Each clean source once, with its video. Those of the challenge's track 2 may be out of sync, and are not used."""

    def in_sync(mixture: Mixture) -> bool:
        return mixture.track != "track2" and all(source.video for source in mixture.sources)

    split = split_corpus(corpus, data.validation_share, data.skip_bad, data.where, progress)
    sources, held = split.training_sources(in_sync)[: data.most_clips], list(filter(in_sync, split.validation))
    if not sources or not held:
        raise InputError(f"{data.where}: has too few mixtures with videos that are in sync, as those of track 1 are")
    cache = data.cache / "faces"
    faces = dubbed_clips([source for mixture in held for source in mixture.sources], cache, progress, data.workers)
    pairs = list[tuple[Piece, Piece]]()
    for first, second in zip(faces[::2], faces[1::2], strict=True):
        pairs += zip(pieces_of(first, longest), pieces_of(second, longest), strict=True)
    clips = with_faces(dubbed_clips(sources, cache, progress, data.workers))
    return FaceData([piece for clip in clips for piece in pieces_of(clip, longest)], pairs, sources, held)
