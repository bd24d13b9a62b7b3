"""From the `data` config to the pieces of talking faces that a matcher trains and validates on."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from omegaconf import DictConfig
from torch import nn

from lipsplit.data.corpora.challenge import SPEAKERS
from lipsplit.data.corpora.face_corpora import FaceVideo, list_videos
from lipsplit.data.datasets.av_examples import Piece, pieces_of
from lipsplit.data.datasets.remix import read_remix
from lipsplit.data.datasets.separation_examples import GivenMixture
from lipsplit.data.datasets.talking_faces import Dubbed, TalkingClip, dubbed_clips, tracked_clips, with_faces
from lipsplit.errors import ConfigError, InputError
from lipsplit.losses.si_snr import match_by_si_snr
from lipsplit.progress import Progress
from lipsplit.separate.streams import WindowedSeparator
from lipsplit.separate.windows import Windowing
from lipsplit.training.task import data_root, hold_out
from lipsplit.types import FRAME_RATE, Floats

FEWEST_SPEAKERS_TO_HOLD_OUT = 20
SEPARATOR_WINDOWING = Windowing(12.0, 2.0)


@dataclass(frozen=True)
class FaceData:
    """`pairs` are heard at once in validation. `mixtures` has the real mixture of some of them, by their videos."""

    pieces: list[Piece]
    pairs: list[tuple[Piece, Piece]]
    mixtures: dict[tuple[Path, ...], GivenMixture] = field(default_factory=dict)


def find_videos(data: DictConfig) -> list[FaceVideo]:
    """Quick, so that a missing corpus is reported before any model is fetched. The challenge's are found later."""
    if data.corpus == "challenge":
        return []
    videos = list_videos(data.corpus, data_root(data), data.get("subsets"), data.get("how_to_get"))
    return videos[:: max(len(videos) // data.most_clips, 1)][: data.most_clips] if data.most_clips else videos


def read_face_data(data: DictConfig, videos: Sequence[FaceVideo], progress: Progress) -> FaceData:
    cache, longest = Path(data.cache).expanduser() / "faces", round(data.piece_seconds * FRAME_RATE)
    if data.corpus == "challenge":
        return _remix(data, cache, longest, progress)
    clips = tracked_clips(videos, cache, progress, data.workers, data.skip_bad)
    training, validation = _split(
        list({clip.file: clip for clip in clips}.values()), data.validation_share, data_root(data)
    )
    held = [piece for clip in validation for piece in pieces_of(clip, longest)]
    held = [held[index] for index in np.random.default_rng(0).permutation(len(held))]
    pairs = [
        (piece, other) for piece, other in zip(held, [*held[1:], held[0]], strict=True) if piece.clip != other.clip
    ]
    return FaceData([piece for clip in training for piece in pieces_of(clip, longest)], pairs)


def separated_voices(
    faces: FaceData, separator: nn.Module, device: torch.device, progress: Progress
) -> dict[Path, Floats]:
    """For each video of a real mixture, the separator's stream that is nearest to that face's voice."""
    windowed, voices = WindowedSeparator(separator.to(device), SEPARATOR_WINDOWING, device), dict[Path, Floats]()
    for done, (videos, mixture) in enumerate(faces.mixtures.items(), 1):
        streams = torch.tensor(windowed.separate([mixture.sound])[0].sound[:].T)
        references = torch.from_numpy(np.stack([source.sound[:] for source in mixture.sources]))
        voices.update(zip(videos, match_by_si_snr(streams[None], references[None]).estimates[0].numpy(), strict=True))
        progress("Separating the validation mixtures", done, len(faces.mixtures))
    return voices


def _split(clips: list[TalkingClip], share: float, root: Path) -> tuple[list[TalkingClip], list[TalkingClip]]:
    """By speaker, unless there are too few to spare any."""
    if len(speakers := sorted({clip.video.speaker for clip in clips})) < FEWEST_SPEAKERS_TO_HOLD_OUT:
        return hold_out(clips, share, root)
    held = set(hold_out(speakers, share, root)[1])
    return [c for c in clips if c.video.speaker not in held], [c for c in clips if c.video.speaker in held]


def _remix(data: DictConfig, cache: Path, longest: int, progress: Progress) -> FaceData:
    """Each clean source once, with its video of track 1: that of track 2 may be out of sync."""
    if data.split != "dev":
        raise ConfigError("the challenge's test set has no references to train on; use data=challenge_dev")
    remix = read_remix(data_root(data), data.tracks, data.validation_share, data.skip_bad, progress)
    sources = remix.split.training_sources([mixture for mixture in remix.mixtures if mixture.name in remix.in_sync])
    held = [mixture for mixture in remix.split.validation if mixture.name in remix.in_sync]
    if not sources or not held:
        raise InputError(f"{data_root(data)}: has too few remix clips of track 1, whose videos are known to be in sync")

    def clips(places: Sequence[tuple[GivenMixture, int]]) -> list[TalkingClip]:
        videos = [
            Dubbed(FaceVideo(remix.in_sync[mixture.name] / f"{SPEAKERS[place]}.mp4", source.speaker), source.sound)
            for mixture, place in places
            for source in [mixture.sources[place]]
        ]
        return dubbed_clips(videos, cache, progress, data.workers)

    faces = clips([(mixture, place) for mixture in held for place in range(len(SPEAKERS))])
    pairs, mixtures = list[tuple[Piece, Piece]](), dict[tuple[Path, ...], GivenMixture]()
    for mixture, first, second in zip(held, faces[::2], faces[1::2], strict=True):
        pairs += zip(pieces_of(first, longest), pieces_of(second, longest), strict=True)
        mixtures[first.video.path, second.video.path] = mixture
    return FaceData(
        [piece for clip in with_faces(clips(sources)) for piece in pieces_of(clip, longest)], pairs, mixtures
    )
