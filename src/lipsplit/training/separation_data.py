"""From the `data` config to a separator's batches."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from hydra.utils import get_method
from omegaconf import DictConfig

from lipsplit.data.corpora.libri2mix import read_libri2mix
from lipsplit.data.corpora.manifest import read_manifest
from lipsplit.data.corpora.speakers import decoded_speakers, list_speakers
from lipsplit.data.corpora.utterances import lists_mixtures, manifest_file, read_utterances
from lipsplit.data.datasets.mixture_check import open_mixtures
from lipsplit.data.datasets.remix import read_remix
from lipsplit.data.datasets.separation_examples import DynamicMixtures, GivenMixture, Source, Stretches, stack_examples
from lipsplit.data.datasets.source_split import Split, split_by_source
from lipsplit.data.sound_files import Excerpt
from lipsplit.errors import ConfigError, InputError
from lipsplit.progress import Progress
from lipsplit.training.batches import Batches, Examples
from lipsplit.training.task import data_root, hold_out
from lipsplit.types import SAMPLE_RATE

Sides = tuple[Examples, Examples]  # For training and for validation. Each gives a `separation_examples.Example`.
LONGEST_VALIDATED = 20 * SAMPLE_RATE
MOST_VALIDATED = 3000  # Mixtures made on the fly: as many as Libri2Mix has.
EXCERPT_SEGMENTS = 2  # Wide enough for a segment to start anywhere in a recording.


def read_separation_data(data: DictConfig, progress: Progress) -> tuple[Batches, Batches]:
    """A corpus that is not among `READERS` names its own function in `data.reader`."""
    if (reader := get_method(data.reader) if "reader" in data else READERS.get(data.corpus)) is None:
        raise ConfigError(
            f"a separator cannot train on {data.name}; use data=libri2mix, challenge_dev, speakers, manifest or dave"
        )
    training, validation = reader(data, progress)
    # One at a time, since a separator hears padding.
    return Batches.of(training, stack_examples, data.passes), Batches.of(validation, stack_examples, size=1)


def _libri2mix(data: DictConfig, progress: Progress) -> Sides:
    if data.split in (data.get("validation_split", data.split), "test"):
        raise ConfigError(f"Libri2Mix's {data.split} set is not for training; use data=libri2mix, with a train split")
    try:
        splits = data.split, data.validation_split
        listed = [read_libri2mix(str(data.root), split, data.mode, data.mixture) for split in splits]
    except InputError as error:
        raise InputError(f"{error}. {data.how_to_get}") from error
    training, validation = (open_mixtures(mixtures, data.skip_bad, progress) for mixtures in listed)
    return _given(data, training, validation, [source for mixture in training for source in mixture.sources])


def _remix(data: DictConfig, progress: Progress) -> Sides:
    if data.split != "dev":
        raise ConfigError("the challenge's test set has no references to train on; use data=challenge_dev")
    remix = read_remix(data_root(data), data.tracks, data.validation_share, data.skip_bad, progress)
    return _from_split(data, remix.mixtures, remix.split)


def _manifest(data: DictConfig, progress: Progress) -> Sides:
    path = manifest_file(data_root(data))
    if lists_mixtures(path):
        mixtures = open_mixtures(read_manifest(path), data.skip_bad, progress)
        return _from_split(data, mixtures, split_by_source(mixtures, data.validation_share, path))
    sides: dict[str, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for utterance in read_utterances(path):
        sides[utterance.side][utterance.speaker].append(utterance.audio)
    return _mixed_on_the_fly(data, sides["training"], sides["validation"], progress)


def _speakers(data: DictConfig, progress: Progress) -> Sides:
    return _mixed_on_the_fly(data, list_speakers(data_root(data), data.how_to_get), {}, progress)


READERS = {"libri2mix": _libri2mix, "challenge": _remix, "manifest": _manifest, "speakers": _speakers}


def _from_split(data: DictConfig, mixtures: Sequence[GivenMixture], split: Split) -> Sides:
    sources = [mixture.sources[place] for mixture, place in split.training_sources(mixtures)]
    return _given(data, split.training, split.validation, sources)


def _given(
    data: DictConfig, training: Sequence[GivenMixture], validation: Sequence[GivenMixture], sources: Sequence[Source]
) -> Sides:
    """Dynamic mixing changes neither the length of an epoch nor what validation hears."""
    samples = min(_samples(data), max(len(mixture.sound) for mixture in training))
    whole = Stretches(validation, LONGEST_VALIDATED, pad=False)
    if data.dynamic_mixing:
        return DynamicMixtures(sources, samples, data.spread_db, per_epoch=len(training)), whole
    return Stretches(training, samples), whole


def _mixed_on_the_fly(
    data: DictConfig, training: dict[str, list[Path]], validation: dict[str, list[Path]], progress: Progress
) -> Sides:
    """Unless it is given, validation is on speakers that training never hears."""
    sides = [speech_of(data, speakers, progress) for speakers in (training, validation) if speakers]
    first, second = sides if validation else hold_out(sides[0], data.validation_share, data_root(data))
    samples = _samples(data)
    heard, held = excerpts(first, samples), excerpts(second, samples)
    validated = DynamicMixtures(held, samples, data.spread_db, per_epoch=min(len(held), MOST_VALIDATED))
    return DynamicMixtures(heard, samples, data.spread_db), validated


def speech_of(data: DictConfig, speakers: dict[str, list[Path]], progress: Progress) -> list[Source]:
    """One source for each speaker, in the order of their names."""
    names, cache = sorted(speakers), Path(data.cache).expanduser() / "speech"
    decoded = decoded_speakers([sorted(speakers[name]) for name in names], cache, progress, data.workers, data.skip_bad)
    return [Source(speech, name) for name, speech in zip(names, decoded, strict=True) if len(speech)]


def excerpts(sources: Sequence[Source], samples: int) -> list[Source]:
    """One for each `samples` of speech, so that an epoch is about as long as the corpus."""
    return [
        Source(Excerpt(source.sound, start, min(start + EXCERPT_SEGMENTS * samples, length)), source.speaker)
        for source in sources
        for length in [len(source.sound)]
        for start in range(0, max(length - samples, 0) + 1, samples)
    ]


def _samples(data: DictConfig) -> int:
    return round(data.segment_seconds * SAMPLE_RATE)
