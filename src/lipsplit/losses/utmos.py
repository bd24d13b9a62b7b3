"""UTMOSv2 as a loss: the metric's own network and inputs, on fresh random crops at every step."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from lipsplit.checkpoints import load_model
from lipsplit.losses.stream import Stream, StreamLoss
from lipsplit.models.quality.utmos_inputs import UtmosInputs

BEST_OPINION = 5


class UtmosLoss(StreamLoss):
    """Five minus the predicted opinion. `model` is as `utmos_model=`."""

    def __init__(self, model: str) -> None:
        super().__init__()
        self.network = load_model(model, "quality predictor", setting="losses.utmos.model").model.requires_grad_(False)
        self.inputs = UtmosInputs()

    def each(self, streams: Sequence[Stream]) -> Tensor:
        # Seeded from torch's generator, which a resumed run restores.
        seeds = torch.randint(2**31, (len(streams),)).tolist()
        # A stream's activations take gigabytes, so each is computed again when its gradient is due.
        opinions = [
            checkpoint(self._opinion, stream.estimate, seed, use_reentrant=False)
            for stream, seed in zip(streams, seeds, strict=True)
        ]
        return BEST_OPINION - torch.cat(opinions).float()

    def _opinion(self, wave: Tensor, seed: int) -> Tensor:
        crop, images = self.inputs(wave, np.random.RandomState(seed))
        return self.network(crop[None], images[None])
