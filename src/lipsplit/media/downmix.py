"""From a file's channels to the one that is separated."""

import numpy as np

from lipsplit.types import SAMPLE_RATE, Floats, Sound

BLOCK_SAMPLES = 10 * SAMPLE_RATE
DEAD_CHANNEL_POWER = 1e-3


class MonoSound:
    """(samples, channels) sound, mixed down as it is read."""

    def __init__(self, channels: Sound) -> None:
        self.channels = channels
        self._weights = _weights(channels)

    def __len__(self) -> int:
        return len(self.channels)

    def __getitem__(self, span: slice) -> Floats:
        return self.channels[span] @ self._weights


def _weights(channels: Sound) -> Floats:
    """The sum of the live channels, with any that is wired upside down turned over so that it does not cancel.

    A voice in two channels was put there either at its full level or 3 dB under it, and no file says which. So the
    sum's level is set halfway between that of the loudest channel and that of all together: the -4.5 dB pan law.
    """
    if (count := channels[0:1].size) == 1:
        return np.ones(1, np.float32)
    products = np.zeros((count, count))
    for start in range(0, len(channels), BLOCK_SAMPLES):
        block = channels[start : start + BLOCK_SAMPLES].astype(np.float64)
        products += block.T @ block
    power = products.diagonal()
    live = power >= DEAD_CHANNEL_POWER * power.max()
    first = live.argmax()
    signs = np.where(products[first] < -0.5 * np.sqrt(power[first] * power), -1, 1) * live
    wanted, summed = np.sqrt(power.max() * power.sum()), signs @ products @ signs
    return (signs * (np.sqrt(wanted / summed) if summed > wanted else 1)).astype(np.float32)
