"""Times the whole of `lipsplit separate` on a video, beside upstream's TIGER on that video's sound alone.

    python scripts/benchmark_command.py VIDEO --upstream TIGER      a checkout of JusperLee/TIGER, whose code is run

Upstream gets the same published weights, in fp32 and in consecutive pieces of 4 s, since an hour would not fit in its
memory. Its start-up and reading are not counted, and ours are. Both use every core, so keep the machine idle.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from benchmark import both_models

from lipsplit.checkpoints import RELEASES
from lipsplit.media.audio import read_sound
from lipsplit.types import SAMPLE_RATE

PIECE_SAMPLES = 4 * SAMPLE_RATE


@torch.inference_mode()
def upstream_seconds(video: Path, upstream: Path) -> float:
    _, model = both_models(RELEASES["tiger"].home, upstream)
    wave, started = torch.from_numpy(read_sound(video)[:]), time.perf_counter()
    for piece in wave.tensor_split(max(round(len(wave) / PIECE_SAMPLES), 1)):
        model.eval()(piece[None])
    return time.perf_counter() - started


def command_seconds(video: Path, pipeline: str) -> float:
    with tempfile.TemporaryDirectory() as out:
        command, started = [sys.executable, "-m", "lipsplit", "separate", video], time.perf_counter()
        subprocess.run([*command, "--pipeline", pipeline, "--device", "cpu", "--out", out], check=True)
        return time.perf_counter() - started


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("video", type=Path)
    parser.add_argument("--upstream", type=Path, required=True, help="the folder that holds look2hear/")
    options = parser.parse_args()
    theirs = upstream_seconds(options.video, options.upstream)
    print(f"upstream{theirs:8.1f} s")
    for name in ("accurate", "fast"):
        ours = command_seconds(options.video, name)
        print(f"{name:8}{ours:8.1f} s{theirs / ours:6.1f}x")
