"""Times DAVE's votes and enhancers at full size, in CPU seconds on one thread, on random weights.

    python scripts/benchmark_dave.py [--seconds 3] [--only NAME ...] [--clearvoice FOLDER]

FOLDER is ClearerVoice's models/mossformer_gan_se, whose generator is then timed on the same input.
"""

import argparse
import sys
import time
from collections.abc import Callable, Iterator
from importlib import import_module
from itertools import repeat
from types import ModuleType, SimpleNamespace

import numpy as np
import torch

from lipsplit.associate.votes.keypoints import KeypointScorer
from lipsplit.associate.votes.speaker import SpeakerScorer
from lipsplit.associate.votes.sync import SyncScorer
from lipsplit.enhance.denoise import denoised
from lipsplit.enhance.loudness import measure
from lipsplit.enhance.routing import route
from lipsplit.faces.fan import FanLandmarks
from lipsplit.models.enhancers.mossformergan import BINS, HOP, MossFormerGAN
from lipsplit.models.enhancers.scene_router import SceneRouter
from lipsplit.models.fan import FAN
from lipsplit.models.matchers.stable_syncnet import StableSyncNet
from lipsplit.models.matchers.syncnet import SyncNet
from lipsplit.models.speakers.wespeaker import WeSpeakerResNet
from lipsplit.types import SAMPLE_RATE, Clip, FaceTrack, frame_count


def jobs(seconds: float, clearvoice: str | None) -> Iterator[tuple[str, Callable[[], object], Callable]]:
    """Each is a name, what builds its model, and what runs that on two streams and two faces."""
    rng = np.random.default_rng(0)
    streams = rng.normal(0, 0.05, (2, round(seconds * SAMPLE_RATE))).astype(np.float32)
    image = rng.integers(0, 255, (256, 256, 3), np.uint8)
    landmarks = rng.uniform(60, 200, (68, 2)) + rng.normal(0, 1, (frame_count(streams.shape[1]), 68, 2))
    face = FaceTrack.from_landmarks(landmarks, SimpleNamespace(frames=lambda start: repeat(image)))
    clip = Clip(streams.sum(0), [face, face], voices=list(streams[:, :SAMPLE_RATE]))

    def vote(scorer):
        return scorer.score(clip, streams)

    yield "voiceprint", lambda: SpeakerScorer(WeSpeakerResNet().eval()), vote
    yield "stable_syncnet", lambda: SyncScorer(StableSyncNet().eval(), step_frames=8), vote
    yield "syncnet", lambda: SyncScorer(SyncNet().eval()), vote
    yield "keypoints", KeypointScorer, vote
    yield "fan", lambda: FanLandmarks(FAN().eval()), lambda place: [place(face) for face in clip.faces]
    yield "router", SceneRouter, lambda router: route(router, clip.mixture)
    yield "loudness", lambda: None, lambda _: [measure(stream, SAMPLE_RATE) for stream in streams]
    yield "denoiser", lambda: MossFormerGAN().eval(), lambda model: denoised(model, streams.T)
    if clearvoice:
        spectra = torch.randn(2, 1, 2, streams.shape[1] // HOP + 1, BINS)
        yield "clearvoice", lambda: upstream_generator(clearvoice), lambda model: [model(x) for x in spectra]


def upstream_generator(folder: str) -> torch.nn.Module:
    """Without its package's `__init__`, or its discriminator, which import much that the generator does not need."""
    sys.modules["upstream"] = ModuleType("upstream")
    sys.modules["upstream"].__path__ = [folder]
    sys.modules["upstream.discriminator"] = SimpleNamespace(Discriminator=None)
    return import_module("upstream.generator").SyncANet().eval()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=3.0)
    parser.add_argument("--only", nargs="+", metavar="NAME")
    parser.add_argument("--clearvoice", metavar="FOLDER")
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    for name, build, run in jobs(options.seconds, options.clearvoice):
        if not options.only or name in options.only:
            model, started = build(), time.process_time()
            run(model)
            print(f"{name:16}{(time.process_time() - started) / options.seconds:9.4f} s for each second", flush=True)
