"""Opening a corpus of mixtures for training, and finding what is wrong with it first."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from lipsplit.data.datasets.separation_examples import QUIET_POWER, GivenMixture, Source
from lipsplit.data.preparation import report_faults
from lipsplit.data.records import Mixture
from lipsplit.data.sound_files import SoundFile
from lipsplit.errors import InputError
from lipsplit.progress import Progress
from lipsplit.types import SAMPLES_PER_FRAME, STREAMS

LISTENED_TO = 200  # Every header is read, but only so many mixtures are decoded, spread over the corpus.
LEAST_EXPLAINED = 0.01  # Of a mixture's energy, by its references. Unrelated speech explains about 0.0002.
AT_ONCE = 256


def open_mixtures(mixtures: Sequence[Mixture], skip_bad: bool, progress: Progress) -> list[GivenMixture]:
    """Each is named by its `recording`."""
    every = -(-len(mixtures) // LISTENED_TO)

    def attempt(index: int) -> GivenMixture | str:
        try:
            return _open(mixtures[index], listen=index % every == 0)
        except InputError as error:
            return str(error)

    results: list[GivenMixture | str] = []
    with ThreadPoolExecutor(8) as threads:
        for start in range(0, len(mixtures), AT_ONCE):
            results += threads.map(attempt, range(start, min(start + AT_ONCE, len(mixtures))))
            progress("Checking the mixtures", len(results), len(mixtures))
    report_faults([result for result in results if isinstance(result, str)], len(results), "mixtures", skip_bad)
    return [result for result in results if isinstance(result, GivenMixture)]


def _open(mixture: Mixture, listen: bool) -> GivenMixture:
    sound = SoundFile.open(mixture.audio)
    paths = [voice.reference for voice in mixture.voices if voice.reference]
    if len(paths) != STREAMS or len(mixture.voices) != STREAMS:
        raise InputError(f"{mixture.audio}: has {len(paths)} clean references, and training needs {STREAMS}")
    references = [SoundFile.open(path) for path in paths]
    for reference in references:
        if abs(len(reference) - len(sound)) >= SAMPLES_PER_FRAME:
            raise InputError(f"{reference.path}: has {len(reference)} samples, and {sound.path} has {len(sound)}")
    length = min(map(len, [sound, *references]))
    sound, *references = (SoundFile(file.path, length) for file in (sound, *references))
    if listen:
        _listen(sound, references)
    voices = zip(references, mixture.voices, strict=True)
    sources = tuple(Source(file, voice.speaker, voice.text() or None) for file, voice in voices)
    return GivenMixture(mixture.recording, sound, sources)


def _listen(sound: SoundFile, references: Sequence[SoundFile]) -> None:
    heard, voices = sound[:].astype(np.float64), np.stack([file[:] for file in references], 1).astype(np.float64)
    if heard.var() <= QUIET_POWER / 10:
        raise InputError(f"{sound.path}: is silent")
    explained = voices @ np.linalg.lstsq(voices, heard)[0]
    if explained @ explained < LEAST_EXPLAINED * (heard @ heard):
        raise InputError(f"{sound.path}: does not hold {' or '.join(str(file.path) for file in references)}")
