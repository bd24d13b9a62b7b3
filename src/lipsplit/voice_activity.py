"""Voice activity detection with the weights of Silero VAD, from its makers' package.

The package's own code takes one call for every 32 ms, and importing it limits torch to one thread. Here its network
runs over a minute at a time.
"""

from functools import cache
from importlib.metadata import distribution

import numpy as np
import safetensors.torch
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lipsplit.types import SAMPLE_RATE, SAMPLES_PER_FRAME, Floats, Sound, frame_count

STEP, CONTEXT = 512, 64  # Samples that the network takes at a time, and of the step before.
BLOCK_SAMPLES, WARM_UP_SAMPLES = 64 * SAMPLE_RATE, 64 * STEP
LEVEL_REACH_STEPS, LOUDEST_STEP, FAINTEST = 45, 0.15, 1e-6


class SileroVad(nn.Module):
    """(batch, steps, CONTEXT + STEP) samples to (batch, steps) probabilities of speech."""

    def __init__(self) -> None:
        super().__init__()
        self.stft_conv = nn.Conv1d(1, 258, 256, stride=128, bias=False)
        self.conv1 = nn.Conv1d(129, 128, 3, padding=1)
        self.conv2 = nn.Conv1d(128, 64, 3, stride=2, padding=1)
        self.conv3 = nn.Conv1d(64, 64, 3, stride=2, padding=1)
        self.conv4 = nn.Conv1d(64, 128, 3, padding=1)
        self.lstm = nn.LSTM(128, 128, batch_first=True)
        self.final_conv = nn.Conv1d(128, 1, 1)

    def forward(self, steps: Tensor) -> Tensor:
        padded = F.pad(steps.flatten(0, 1)[:, None], (0, CONTEXT), mode="reflect")
        x = torch.hypot(*self.stft_conv(padded).chunk(2, 1))
        for convolution in (self.conv1, self.conv2, self.conv3, self.conv4):
            x = convolution(x).relu()
        states, _ = self.lstm(x.view(*steps.shape[:2], -1))
        return self.final_conv(states.relu().mT)[:, 0].sigmoid()


def speech_probability(sound: Sound) -> Floats:
    """(channels, frames): the probability of speech in each video frame of a sound at 16 kHz, whatever its level."""
    blocks = []
    for start in range(0, len(sound), BLOCK_SAMPLES):
        first = max(start - WARM_UP_SAMPLES, 0)
        block = np.array(sound[first : start + BLOCK_SAMPLES], np.float32)
        by_step = _step_probabilities(torch.from_numpy(block.reshape(len(block), -1).T))
        middles = start - first + (np.arange(frame_count(len(block) - start + first)) + 0.5) * SAMPLES_PER_FRAME
        blocks.append(by_step[:, np.minimum(middles // STEP, by_step.shape[1] - 1).astype(int)])
    return np.concatenate(blocks, axis=1)


@torch.inference_mode()
def _step_probabilities(waves: Tensor) -> Floats:
    waves = waves - waves.mean(1, keepdim=True)
    steps = F.pad(waves, (CONTEXT, -waves.shape[1] % STEP)).unfold(1, CONTEXT + STEP, STEP)
    # The network misses quiet speech, so each step is levelled by the loudest one within about 1.5 s.
    loudest = F.max_pool1d(steps.square().mean(-1).sqrt(), 2 * LEVEL_REACH_STEPS + 1, 1, LEVEL_REACH_STEPS)
    return _network()(steps * (LOUDEST_STEP / loudest.clamp_min(FAINTEST))[..., None]).numpy()


@cache
def _network() -> SileroVad:
    file = distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k.safetensors")
    tensors = safetensors.torch.load_file(str(file))
    with torch.random.fork_rng(devices=[]):  # Initialising the layers must not use up the caller's random numbers.
        network = SileroVad()
    renamed = {f"{key.replace('_cell', '')}_l0" if "lstm" in key else key: value for key, value in tensors.items()}
    network.load_state_dict(renamed)
    return network.eval().requires_grad_(False)
