"""CPU seconds to save and to correct a long result with many people, made of noise with no model."""

import argparse
import json
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from lipsplit.results.saved import correct

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
from made_results import made_result


def conversation(seconds: int, people: int) -> Iterator[tuple[int, int, float, float, float]]:
    """Turns of 1 to 8 s in alternate streams. A third overlap the one before, and a tenth are doubtful."""
    rng, start, stream = np.random.default_rng(0), 0.0, 0
    while (end := start + rng.uniform(1, 8)) < seconds:
        yield stream, int(rng.integers(people)), start, end, 0.6 if rng.random() < 0.1 else 0.98
        start, stream = end + rng.uniform(-0.5, 1), 1 - stream


@contextmanager
def timed(what: str) -> Iterator[None]:
    start = time.process_time()
    yield
    print(f"{what:40}{time.process_time() - start:6.1f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--minutes", type=int, default=60)
    parser.add_argument("--people", type=int, default=12)
    options = parser.parse_args()

    seconds = 60 * options.minutes
    result = made_result(list(conversation(seconds, options.people)), seconds, options.people)
    with timed("Saving at 48 kHz, with the page"):
        result.save(options.out, sample_rate=48_000)
    edit = {"kind": "exchange", "speaker": "face1", "to": "face2", "start": 0, "end": seconds / 2}
    edits = options.out / "edits.json"
    edits.write_text(json.dumps({"format_version": 1, "id": result.project.id, "edits": [edit]}))
    with timed("Exchanging two people's voices"):
        correct(options.out, edits)
    with timed("Following an unedited turns file"):
        correct(options.out, options.out / "turns.rttm")


if __name__ == "__main__":
    main()
