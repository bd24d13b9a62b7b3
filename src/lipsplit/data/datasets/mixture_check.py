"""Opening a corpus of mixtures for training, and finding what is wrong with it first."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from lipsplit.data.datasets.separation_examples import QUIET_POWER
from lipsplit.data.preparation import report_faults
from lipsplit.data.records import Mixture
from lipsplit.data.sound_files import Excerpt, SoundFile
from lipsplit.errors import InputError
from lipsplit.progress import Progress
from lipsplit.types import SAMPLES_PER_FRAME, STREAMS, Sound

LISTENED_TO = 200  # Every header is read, but only so many mixtures are decoded, spread over the corpus.
LEAST_EXPLAINED = 0.01  # Of a mixture's energy, by its references. Unrelated speech explains about 0.0002.


def open_mixtures(mixtures: Sequence[Mixture], skip_bad: bool, progress: Progress) -> list[Mixture]:
    """The usable mixtures, each cut to the length that its files share and with its transcripts read."""
    every = -(-len(mixtures) // LISTENED_TO)

    def attempt(index: int) -> Mixture | str:
        try:
            return _open(mixtures[index], listen=index % every == 0)
        except InputError as error:
            return str(error)

    results = []
    with ThreadPoolExecutor(8) as threads:
        for result in threads.map(attempt, range(len(mixtures)), buffersize=256):
            results.append(result)
            progress("Checking the mixtures", len(results), len(mixtures))
    report_faults([result for result in results if isinstance(result, str)], len(results), "mixtures", skip_bad)
    return [result for result in results if isinstance(result, Mixture)]


def _open(mixture: Mixture, listen: bool) -> Mixture:
    references = [source.sound for source in mixture.sources if source.sound is not None]
    name = _name(mixture.sound, mixture.name)
    length = len(mixture.sound)
    if len(references) != STREAMS or len(mixture.sources) != STREAMS:
        raise InputError(f"{name}: has {len(references)} clean references, and training needs {STREAMS}")
    lengths = [len(reference) for reference in references]
    for reference, samples in zip(references, lengths, strict=True):
        if abs(samples - length) >= SAMPLES_PER_FRAME:
            raise InputError(f"{_name(reference, 'a reference')}: has {samples} samples, and {name} has {length}")
    sound, *references = (_cut(sound, min(length, *lengths)) for sound in (mixture.sound, *references))
    if listen:
        _listen(name, sound, references)
    pairs = zip(mixture.sources, references, strict=True)
    sources = tuple(replace(source, sound=reference, transcript=source.text) for source, reference in pairs)
    return replace(mixture, sound=sound, sources=sources)


def _listen(name: str, sound: Sound, references: Sequence[Sound]) -> None:
    mixture = sound[:].astype(np.float64)  # (samples,)
    voices = np.stack([reference[:] for reference in references], 1).astype(np.float64)  # (samples, sources)
    if mixture.var() <= QUIET_POWER / 10:
        raise InputError(f"{name}: is silent")
    explained = voices @ np.linalg.lstsq(voices, mixture)[0]
    if explained @ explained < LEAST_EXPLAINED * (mixture @ mixture):
        raise InputError(f"{name}: does not hold {' or '.join(_name(sound, 'a reference') for sound in references)}")


def _cut(sound: Sound, samples: int) -> Sound:
    return SoundFile(sound.path, samples) if isinstance(sound, SoundFile) else Excerpt(sound, 0, samples)


def _name(sound: Sound, otherwise: str) -> str:
    return str(sound.path) if isinstance(sound, SoundFile) else otherwise
