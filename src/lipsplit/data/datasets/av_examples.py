"""What SFA's AV-CLIP learns from: a crop of a face, and its voice with the speech around it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from lipsplit.associate.votes.lip_inputs import face_inputs
from lipsplit.data.augment.rng import Rng
from lipsplit.data.augment.video import KINDS, degrade
from lipsplit.data.datasets.talking_faces import TalkingClip, read_cached
from lipsplit.faces.crop import LipCrop
from lipsplit.models.matchers.lip_resnet import REACH_FRAMES
from lipsplit.timeline import equal_spans
from lipsplit.types import SAMPLES_PER_FRAME, FaceTrack, Floats, FramesInMemory, padded_span

# Of its piece. A crop that filled it would have the same place in the sound as in the picture, and the
# loss could be met by counting frames.
LONGEST_SHARE = 2 / 3


class Piece(NamedTuple):
    """Frames of a clip that the backbones see at once."""

    clip: TalkingClip
    start: int
    stop: int

    @property
    def frames(self) -> int:
        return self.stop - self.start

    def file_in(self, cache: Path) -> Path:
        name = self.clip.file.stem
        return cache / name[-2:] / f"{name}-{self.start}-{self.stop}.safetensors"


class Signals(NamedTuple):
    """A whole piece. `audio` and `video` are the encoders' inputs, or what their frozen backbones make of those."""

    audio: Tensor
    video: Tensor
    seen: Tensor


class AVBatch(NamedTuple):
    """Row i is scored over `frames[i]` frames, from `audio_start[i]` and `video_start[i]`; the rest is context."""

    audio: Tensor
    heard: Tensor
    audio_start: Tensor
    video: Tensor
    seen: Tensor
    video_start: Tensor
    frames: Tensor


def pieces_of(clip: TalkingClip, longest: int) -> list[Piece]:
    return [Piece(clip, start, stop) for start, stop in equal_spans(clip.frames, longest)]


@dataclass(frozen=True)
class PieceReader:
    """Reads a piece from its clip and video, or from a cache of features if there is one.

    Attributes:
        voices: For some videos, what is heard in place of their own sound.
    """

    crop: LipCrop | None
    cache: Path | None = None
    voices: Mapping[Path | None, Floats] = field(default_factory=dict)

    def __call__(self, piece: Piece, degrading: Rng | None = None) -> Signals:
        if self.cache:
            arrays = read_cached(piece.file_in(self.cache))
            return Signals(*(torch.from_numpy(arrays[name]) for name in Signals._fields))
        clip = piece.clip.read(with_pixels=self.crop is not None)
        voice = self.voices.get(piece.clip.video, clip.mixture)
        sound = padded_span(voice, piece.start * SAMPLES_PER_FRAME, piece.stop * SAMPLES_PER_FRAME)
        face = clip.faces[0].span(piece.start, piece.stop)
        inputs, seen = face_inputs(_degraded(face, degrading) if degrading else face, self.crop)
        return Signals(torch.from_numpy(sound), torch.from_numpy(inputs), torch.from_numpy(seen))


@dataclass(frozen=True)
class PieceCrops:
    """A random crop of each piece, for training.

    With `shuffled`, a face gets another piece's voice: a control from which nothing can be learnt.
    """

    pieces: Sequence[Piece]
    read: PieceReader
    frames: int
    degrade_probability: float = 0.0
    shuffled: bool = False

    def __len__(self) -> int:
        return len(self.pieces)

    def __call__(self, index: int, rng: Rng) -> list[AVBatch]:
        face = voice = self.read(self.pieces[index], rng if rng.chance(self.degrade_probability) else None)
        if self.shuffled:
            voice = self.read(self.pieces[(index + 1 + rng.below(max(len(self) - 1, 1))) % len(self)])
            # Read sentences all start and stop at about the same moments, which would be something to learn.
            voice = voice._replace(audio=voice.audio.roll(rng.below(len(voice.audio)), 0))
        length = min(len(face.seen), len(voice.seen))
        frames = min(self.frames, max(int(length * LONGEST_SHARE), 1))
        return [_row(voice, face, rng.below(length - frames + 1), frames)]


@dataclass(frozen=True)
class PiecePairs:
    """Validation's examples: two faces and their two voices over the same frames, as association meets them."""

    pairs: Sequence[tuple[Piece, Piece]]
    read: PieceReader
    frames: int

    def __len__(self) -> int:
        return len(self.pairs)

    def __call__(self, index: int, rng: Rng) -> list[AVBatch]:
        length = min(piece.frames for piece in self.pairs[index])
        frames = min(self.frames, length)
        start = rng.below(length - frames + 1)
        return [_row(signals, signals, start, frames) for signals in map(self.read, self.pairs[index])]


def stack_rows(examples: Sequence[Sequence[AVBatch]]) -> AVBatch:
    columns = zip(*(row for rows in examples for row in rows), strict=True)
    return AVBatch(*(pad_sequence(list(c), batch_first=True) if c[0].ndim else torch.stack(c) for c in columns))


def _degraded(face: FaceTrack, rng: Rng) -> FaceTrack:
    """As the challenge's track 2 is, but never out of sync: that would teach a wrong answer for every frame."""
    if not (images := list(islice(face.source.frames(face.start), len(face.quality))) if face.source else []):
        return face
    odds = {kind: chance for kind, (_, chance) in KINDS.items() if kind != "desync"}
    generator = np.random.default_rng(rng.below(2**31))
    kind = str(generator.choice(list(odds), p=np.array(list(odds.values())) / sum(odds.values())))
    frames, landmarks = degrade(np.stack(images), face.landmarks[: len(images)], generator, kind)
    return FaceTrack.from_landmarks(landmarks, FramesInMemory(frames)).span(0, len(face.quality))


def _row(voice: Signals, face: Signals, start: int, frames: int) -> AVBatch:
    shown = slice(max(start - REACH_FRAMES, 0), start + frames + REACH_FRAMES)
    audio_start, video_start, count = torch.tensor([start, start - shown.start, frames])
    heard = torch.ones_like(voice.seen)
    return AVBatch(voice.audio, heard, audio_start, face.video[shown], face.seen[shown], video_start, count)
