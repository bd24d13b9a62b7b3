"""The Transformer over a face's frames."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

MAX_OFFSET_FRAMES = 1000


class FrameTransformer(nn.Module):
    """Standard encoder layers with sinusoidal positions, on (batch, frames, width).

    In training, positions start at a random offset, so that only the distance between frames can be learnt.
    """

    def __init__(self, width: int, layers: int, heads: int, feed_forward: int, dropout: float) -> None:
        super().__init__()
        if width % heads or width % 2:
            raise ValueError(f"a width of {width} cannot be shared among {heads} heads")
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(width, heads, feed_forward, dropout, batch_first=True) for _ in range(layers)
        )

    def forward(self, features: Tensor, valid: Tensor) -> Tensor:
        batch, frames, width = features.shape
        device = features.device
        offsets = torch.randint(MAX_OFFSET_FRAMES, (batch, 1)) if self.training else torch.zeros(1, 1)
        rates = 10_000 ** -(torch.arange(0, width, 2, device=device) / width)
        angles = (offsets.to(device) + torch.arange(frames, device=device))[..., None] * rates
        # The norm has no weights. It keeps the positions from drowning a backbone's small features.
        x = F.layer_norm(features.float(), (width,)) + torch.stack([angles.sin(), angles.cos()], -1).flatten(2)
        # Attention over nothing is NaN, so a row with no valid frame attends to all, for nobody to read.
        hidden = ~valid & valid.any(1, keepdim=True)
        for layer in self.layers:
            x = layer(x, src_key_padding_mask=hidden)
        return x
