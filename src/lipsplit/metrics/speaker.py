"""Speaker embeddings from WeSpeaker's ResNet34, for speaker similarity."""

from collections.abc import Sequence

import torch
from torch.nn.utils.rnn import pad_sequence

from lipsplit.models.speakers.wespeaker import WeSpeakerResNet
from lipsplit.types import Floats


class SpeakerEmbedder:
    """Embeds batches of waves of any lengths."""

    def __init__(self, model: WeSpeakerResNet, device: str) -> None:
        self.model, self.device = model.to(device), device

    @torch.inference_mode()
    def __call__(self, waves: Sequence[Floats]) -> list[list[float]]:
        """A unit vector for each wave, whatever else is in the batch."""
        padded = pad_sequence([torch.from_numpy(wave) for wave in waves], batch_first=True).to(self.device)
        embeddings = self.model(padded, torch.tensor([len(wave) for wave in waves], device=self.device))
        # Further digits are noise, and would double the cache.
        return embeddings.cpu().double().round(decimals=7).tolist()
