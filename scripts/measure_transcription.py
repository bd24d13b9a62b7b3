"""The word error rate of `--transcribe` on two people who talk at once, beside that of Whisper on their mixture.

FOLDER holds a subfolder for each speaker, with English utterances as NAME.flac and their texts as NAME.txt. Two
utterances of about one length are mixed at one level, so that they overlap throughout. Each way of transcribing is
scored in the order of the speakers that suits it best (cpWER), after Whisper's own normalisation of the text.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from itertools import combinations, cycle, islice
from pathlib import Path

import numpy as np
from rapidfuzz.distance import Levenshtein

import lipsplit
from lipsplit.checkpoints import locate
from lipsplit.checkpoints.whisper import Whisper
from lipsplit.media.audio import read_sound
from lipsplit.results.transcription import Transcriber
from lipsplit.types import Floats, padded_span

LEVEL = 0.05


def mixtures(folder: Path, count: int) -> Iterator[tuple[list[Floats], list[str]]]:
    """Each pair of speakers in turn: a random utterance of one, and the other's that is nearest in length."""
    rng = np.random.default_rng(0)
    speakers = [
        {path: read_sound(path)[:] for path in sorted(each.glob("*.flac"))} for each in sorted(folder.iterdir())
    ]
    for first, second in islice(cycle(combinations(filter(None, speakers), 2)), count):
        one = list(first)[rng.integers(len(first))]
        other = min(second, key=lambda path: abs(len(second[path]) - len(first[one])))
        waves = first.pop(one), second.pop(other)
        voices = [padded_span(LEVEL * wave / wave.std(), 0, max(map(len, waves))) for wave in waves]
        yield voices, [path.with_suffix(".txt").read_text(encoding="utf-8") for path in (one, other)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--mixtures", type=int, default=12)
    parser.add_argument("--whisper", default="openai/whisper-tiny")
    parser.add_argument("--pipeline", default="fast")
    options = parser.parse_args()

    pipeline, transcriber = lipsplit.load(options.pipeline), Transcriber(options.whisper, "en", "auto")
    whisper = Whisper(locate(options.whisper, "whisper", "--whisper").parent, "cpu", "en")

    def errors(heard: list[str], said: list[str]) -> int:
        words = ([whisper.processor.tokenizer.normalize(text).split() for text in side] for side in (heard, said))
        return sum(map(Levenshtein.distance, *words, strict=True))

    totals, words = Counter[str](), 0
    for voices, texts in mixtures(options.folder, options.mixtures):
        mixture = voices[0] + voices[1]
        tracks = [voice.text for voice in pipeline.separate(lipsplit.Clip(mixture)).transcribed(transcriber).voices]
        of_mixture, *alone = whisper([mixture, *voices])
        orders = texts, texts[::-1]
        totals["Whisper on the mixture"] += min(errors([of_mixture], [" ".join(order)]) for order in orders)
        totals["--transcribe"] += min(errors(tracks, order) for order in orders)
        totals["Whisper on the unmixed voices"] += errors(alone, texts)
        words += errors(["", ""], texts)
    print(f"{options.mixtures} mixtures, {words} words, {options.whisper}, pipeline {options.pipeline}")
    for way, count in totals.items():
        print(f"{way:32}{count / words:6.1%}")


if __name__ == "__main__":
    main()
