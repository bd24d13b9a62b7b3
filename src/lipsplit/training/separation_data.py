"""From the `data` config to a separator's examples."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

from hydra.utils import get_method
from omegaconf import DictConfig
from pydantic import Field, PositiveInt

from lipsplit.checkpoints import load_model
from lipsplit.data.augment.rng import Examples
from lipsplit.data.augment.scenes import Scenes
from lipsplit.data.corpora.speakers import audio_files, decoded_speakers
from lipsplit.data.datasets.dry_speech import SpeakerPairs, WithNoise
from lipsplit.data.datasets.separation_examples import DynamicMixtures, RandomCrops, sound_of
from lipsplit.data.datasets.source_split import hold_out, split_corpus
from lipsplit.data.records import Corpus, Mixture, Source, files_by_speaker
from lipsplit.data.sound_files import Excerpt
from lipsplit.data.stored_corpus import RenderedMixtures
from lipsplit.errors import ConfigError, InputError
from lipsplit.progress import Progress
from lipsplit.settings import UserPath
from lipsplit.training.settings import LoaderSettings, Seconds
from lipsplit.types import SAMPLE_RATE, Sound

LONGEST_VALIDATED = 20 * SAMPLE_RATE
MOST_VALIDATED = 3000  # Mixtures made on the fly: as many as Libri2Mix has.
EXCERPT_SEGMENTS = 2  # Wide enough for a segment to start anywhere in a recording.

log = logging.getLogger(__name__)


class SeparationDataSettings(LoaderSettings):
    segment_seconds: Seconds
    dynamic_mixing: bool = False
    spread_db: float = Field(5, ge=0, le=100)
    transcripts: bool = False
    reader: str | None = None
    # Only with `scenes`.
    noise: UserPath | None = Field(None, exclude=True)
    alike_share: float = Field(0, ge=0, le=1)
    voiceprint: str = "lipsplit:voiceprint"
    validation_items: PositiveInt | None = None


class SeparationData(NamedTuple):
    """A separator's examples, and the corpus's sources that those for training are made of."""

    training: Examples
    validation: Examples
    trained_on: Sequence[Source]


def read_separation_data(
    data: SeparationDataSettings, config: DictConfig, scenes: Scenes | None, progress: Progress
) -> SeparationData:
    """With `scenes` an example is `DrySpeech`, and without them a `SeparationExample`."""
    samples = round(data.segment_seconds * SAMPLE_RATE)
    if scenes is None and (data.noise or data.alike_share or data.validation_items):
        raise ConfigError("data.noise, data.alike_share and data.validation_items need +scenes=default")
    if scenes and data.transcripts:
        raise ConfigError("data.transcripts cannot be used with scenes, which cut the voices short")
    dry, noises = scenes.dry_samples(samples) if scenes else samples, _noises(data, progress)
    if data.reader:
        training, validation = get_method(data.reader)(config, progress)
        trained_on = getattr(training, "sources", [])
    else:
        training, validation, trained_on = _of_corpus(data, dry, scenes is not None, progress)
    if scenes:
        validated = min(len(validation), data.validation_items or len(validation))
        training = WithNoise(training, noises, dry, samples, len(training))
        validation = WithNoise(validation, noises, dry, samples, validated)
    return SeparationData(training, validation, trained_on)


def utterances_of(corpus: Corpus, speakers: Sequence[Source]) -> list[Source]:
    """The recordings that `speech_by_speaker` joined into these."""
    names = {speaker.speaker for speaker in speakers}
    return [source for mixture in corpus.train for source in mixture.sources if source.speaker in names]


def speech_by_speaker(data: LoaderSettings, corpus: Corpus, progress: Progress) -> tuple[list[Source], list[Source]]:
    """All of each speaker's speech as one source. Unless the corpus has a validation set, speakers are held out."""

    def decoded(utterances: Sequence[Mixture]) -> list[Source]:
        files = files_by_speaker(utterances)
        names, cache = sorted(files), data.cache / "speech"
        sounds = decoded_speakers([sorted(files[name]) for name in names], cache, progress, data.workers, data.skip_bad)
        return [Source(sound, name) for name, sound in zip(names, sounds, strict=True) if len(sound)]

    if not corpus.train[0].is_one_speaker or corpus.train[0].sources[0].sound is None:
        raise ConfigError(f"this experiment needs recordings of single speakers, and data={data.name} has none")
    if corpus.validation:
        return decoded(corpus.train), decoded(corpus.validation)
    return hold_out(decoded(corpus.train), data.validation_share, data.where)


def _of_corpus(data: SeparationDataSettings, samples: int, for_scenes: bool, progress: Progress) -> SeparationData:
    corpus = data.corpus()
    if corpus.train[0].is_one_speaker:
        speakers = speech_by_speaker(data, corpus, progress)
        return SeparationData(*_of_speakers(data, speakers, samples, for_scenes), utterances_of(corpus, speakers[0]))
    if data.alike_share:
        log.warning("data.alike_share does not apply to data=%s, which pairs its own voices", data.name)
    longest = samples if for_scenes else LONGEST_VALIDATED
    if isinstance(corpus.train, RenderedMixtures):  # These were checked when they were stored.
        crops = RandomCrops(corpus.train, samples, pad=False), RandomCrops(corpus.validation, longest, pad=False)
        return SeparationData(*crops, corpus.train.dry_sources())
    split = split_corpus(corpus, data.validation_share, data.skip_bad, data.where, progress)
    samples = min(samples, max(len(mixture.sound) for mixture in split.training))
    validation = RandomCrops(split.validation, longest, pad=False)
    if data.dynamic_mixing:  # It changes neither the length of an epoch nor the validation.
        mixed = DynamicMixtures(split.training_sources(), samples, data.spread_db, len(split.training))
        return SeparationData(mixed, validation, mixed.sources)
    given = RandomCrops(split.training, samples)
    return SeparationData(given, validation, given.sources)


def _of_speakers(
    data: SeparationDataSettings, speakers: tuple[list[Source], list[Source]], samples: int, for_scenes: bool
) -> tuple[Examples, Examples]:
    if min(map(len, speakers)) < 2:
        raise InputError(f"{data.where}: mixing needs two speakers or more, in training and in validation")
    if for_scenes:
        embed = load_model(data.voiceprint, "voiceprint").model
        sounds = ([sound_of(source) for source in side] for side in speakers)
        first, second = (SpeakerPairs(side, samples, data.alike_share, embed) for side in sounds)
        return first, second
    training, validation = (_excerpts(side, samples) for side in speakers)
    return (
        DynamicMixtures(training, samples, data.spread_db),
        DynamicMixtures(validation, samples, data.spread_db, per_epoch=min(len(validation), MOST_VALIDATED)),
    )


def _excerpts(speakers: Sequence[Source], samples: int) -> list[Source]:
    """One for each `samples` of speech, so that an epoch is about as long as the corpus."""
    excerpts = []
    for source in speakers:
        length = len(sound_of(source))
        for start in range(0, max(length - samples, 0) + 1, samples):
            stop = min(start + EXCERPT_SEGMENTS * samples, length)
            excerpts.append(Source(Excerpt(sound_of(source), start, stop), source.speaker))
    return excerpts


def _noises(data: SeparationDataSettings, progress: Progress) -> list[Sound]:
    if data.noise is None:
        return []
    if not (files := audio_files(data.noise)):
        raise InputError(
            f"{data.noise.absolute()}: no recordings of noise here. Pass data.noise=FOLDER, such as MUSAN's noise "
            "(https://www.openslr.org/17), or data.noise=null for synthetic hiss alone"
        )
    noises = decoded_speakers([[file] for file in files], data.cache / "speech", progress, data.workers, data.skip_bad)
    return [noise for noise in noises if len(noise)]
