"""Times the Python API on a video and on its first tenth, and the default votes on both.

python scripts/benchmark_api.py VIDEO
"""

import argparse
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import patch

import lipsplit
from lipsplit.associate.fusion import Vote
from lipsplit.media.audio import read_sound
from lipsplit.types import SAMPLE_RATE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("video", type=Path)
    video = parser.parse_args().video
    spent, evidence = Counter[str](), Vote.evidence

    def timed(name: str, work: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        start = time.perf_counter()
        result = work(*arguments, **options)
        spent[name] += time.perf_counter() - start
        return result

    def timed_evidence(vote: Vote, *arguments: Any, **options: Any) -> Any:
        return timed(f"of which the vote {vote.name}", evidence, vote, *arguments, **options)

    whole, pipeline = len(read_sound(video)) / SAMPLE_RATE, lipsplit.load()
    for end in (whole / 10, None):
        with patch.object(Vote, "evidence", timed_evidence), tempfile.TemporaryDirectory() as folder:
            spent["separate"] = 0
            timed("save", timed("separate", pipeline.separate, video, end=end).save, folder)
        print(f"{end or whole:.0f} s of video: " + ", ".join(f"{name} {taken:.2f} s" for name, taken in spent.items()))
        spent.clear()


if __name__ == "__main__":
    main()
