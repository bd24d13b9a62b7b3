"""One pass of MossFormerGAN over each stream, a window at a time."""

import numpy as np
import torch
from torch import nn

from lipsplit.enhance.level import blocks
from lipsplit.errors import ModelError
from lipsplit.media.spool import Spool
from lipsplit.progress import Progress, no_progress
from lipsplit.types import SAMPLE_RATE, Floats, Sound

WINDOW_SAMPLES, MARGIN_SAMPLES = 10 * SAMPLE_RATE, 5 * SAMPLE_RATE // 4


def denoised(model: nn.Module, streams: Sound, progress: Progress = no_progress) -> Sound:
    """The denoised (samples, streams). The network sees each stream at unit power, measured once over all of it."""
    samples = len(streams)
    levels = np.sqrt(np.sum([np.square(block, dtype=np.float64).sum(0) for block in blocks(streams)], 0) / samples)
    cleaned = Spool(len(levels))
    while (done := len(cleaned)) < samples:
        progress("Denoising", done, samples)
        start = max(min(done - MARGIN_SAMPLES, samples - WINDOW_SAMPLES), 0)
        window = streams[start : start + WINDOW_SAMPLES]
        waves = np.stack([_cleaned(model, *stream) for stream in zip(window.T, levels.tolist(), strict=True)], 1)
        cleaned.append(waves[done - start : None if start + len(window) == samples else -MARGIN_SAMPLES])
    progress("Denoising", samples, samples)
    return cleaned


@torch.inference_mode()
def _cleaned(model: nn.Module, wave: Floats, level: float) -> Floats:
    # The network would make something of silence.
    if not wave.any():
        return wave
    cleaned = level * model(torch.tensor(wave / level, device=next(model.parameters()).device)).cpu().numpy()
    if not np.isfinite(cleaned).all():
        raise ModelError("the denoiser gives samples that are not finite")
    return cleaned
