"""UTMOSv2's predicted opinion of naturalness, made repeatable."""

import zlib
from collections.abc import Sequence

import numpy as np
import torch

from lipsplit.models.quality.utmos_inputs import UtmosInputs
from lipsplit.models.quality.utmosv2 import UTMOSv2
from lipsplit.types import Floats


class Utmos:
    """Scores batches of waves of any lengths."""

    def __init__(self, model: UTMOSv2, device: str, seed: int) -> None:
        self.model, self.inputs = model.eval().to(device), UtmosInputs().to(device)
        self.device, self.seed = device, seed

    @torch.inference_mode()
    def __call__(self, waves: Sequence[Floats]) -> list[float]:
        # Seeded by its samples, a wave scores the same in any batch, yet the crops' luck averages out over items.
        drawn = [
            self.inputs(
                torch.from_numpy(wave).to(self.device), np.random.RandomState([self.seed, zlib.crc32(wave.data)])
            )
            for wave in waves
        ]
        crops, images = zip(*drawn, strict=True)
        return self.model(torch.stack(crops), torch.stack(images)).tolist()
