"""Recordings that enter the corpus as they are: MUSAN's noise, the dev remix and EchoSet."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, cast

from lipsplit.data.records import Mixture, Source
from lipsplit.data.sound_files import AUDIO_SUFFIXES, SoundFile, read_resampled
from lipsplit.dave_corpus.drawing import generator
from lipsplit.dave_corpus.meetings import files_below
from lipsplit.dave_corpus.screening import frames_of
from lipsplit.dave_corpus.shards import ShardSound, ShardSpec
from lipsplit.errors import InputError
from lipsplit.types import SAMPLE_RATE

FILES_PER_SHARD = 120
SILENT_POWER = 1e-10
SHORTEST_NOISE = SAMPLE_RATE // 10
ECHOSET_REFERENCES = ("spk1_reverb.wav", "spk2_reverb.wav")


def list_noise(root: Path) -> list[Path]:
    """Only what is in a folder called noise: MUSAN's speech and songs would add a third voice."""
    audio = [path for path in files_below(root) if path.suffix.lower() in AUDIO_SUFFIXES]
    if not (found := [path for path in audio if "noise" in map(str.lower, path.relative_to(root.parent).parts)]):
        raise InputError(
            f"{root}: has no folder called noise with audio files. Get MUSAN from OpenSLR (number 17), "
            "pass corpus.noise.root=FOLDER, or go without by corpus.noise.root=null"
        )
    return found


def list_echoset(root: Path, count: int, seed: int) -> list[Mixture]:
    """A random `count` of the training split. `root` is that, or any folder above it."""
    mixes = [path for path in files_below(root) if path.name == "mix.wav"]
    if len(found := [path for path in mixes if "train" in path.relative_to(root.parent).parts]) < count:
        raise InputError(
            f"{root}: has {len(found)} mixtures as train/**/mix.wav, and corpus.replay.count is {count}. Get EchoSet "
            "from TIGER's authors, pass corpus.replay.root=FOLDER, or go without by corpus.replay.count=0"
        )
    chosen = [found[index] for index in sorted(generator(seed, "replay").permutation(len(found))[:count])]
    names = [path.parent.relative_to(root).as_posix() for path in chosen]
    return [
        Mixture(name, SoundFile(path), tuple(Source(SoundFile(path.with_name(x))) for x in ECHOSET_REFERENCES))
        for name, path in zip(names, chosen, strict=True)
    ]


def noise_specs(files: Sequence[Path]) -> list[ShardSpec]:
    return _specs(_noises, files, files)


def source_specs(sources: Sequence[Source]) -> list[ShardSpec]:
    """Each source's sound is a `SoundFile`."""
    return _specs(_copies, sources, [cast(SoundFile, source.sound).path for source in sources])


def mixture_specs(mixtures: Sequence[Mixture]) -> list[ShardSpec]:
    """Each mixture, then its references."""
    return source_specs([part for mixture in mixtures for part in (Source(mixture.sound, ""), *mixture.sources)])


def _specs(
    make: Callable[[Any], Iterator[ShardSound | str]], items: Sequence[Any], files: Sequence[Path]
) -> list[ShardSpec]:
    parts = (slice(start, start + FILES_PER_SHARD) for start in range(0, len(items), FILES_PER_SHARD))
    return [ShardSpec(partial(make, items[part]), (make.__name__, items[part]), files[part]) for part in parts]


def _noises(files: Sequence[Path]) -> Iterator[ShardSound | str]:
    """Without their silent stretches, since no gain brings one of those to an SNR."""
    for path in files:
        frames = frames_of(read_resampled(path))
        wave = frames[frames.var(1) > SILENT_POWER].ravel()
        yield ShardSound(wave - wave.mean(), path.name) if len(wave) >= SHORTEST_NOISE else "silent"


def _copies(sources: Sequence[Source]) -> Iterator[ShardSound]:
    for source in sources:
        file = cast(SoundFile, source.sound)
        yield ShardSound(file[:], f"{file.path.parent.name}/{file.path.name}", source.speaker)
