"""TIGER's attention along one axis, with the other folded into the features. All heads are computed together."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lipsplit.models.tiger_uconv import linear


class AxisAttention(nn.Module):
    """Over the positions of (batch, rows, positions, channels)."""

    def __init__(self, channels: int, heads: int, query_channels: int) -> None:
        super().__init__()
        self.Queries, self.Keys, self.Values = (
            Heads(Projection(channels, width) for _ in range(heads))
            for width in (query_channels, query_channels, channels // heads)
        )
        self.attn_concat_proj = Projection(channels, channels)

    def weights(self, pieces: Sequence[Tensor]) -> Tensor:
        """(batch, heads, positions, positions), from all the rows, which may come in pieces."""
        query, key = (torch.cat([heads(piece) for piece in pieces], 3) for heads in (self.Queries, self.Keys))
        return torch.softmax(query @ key.mT * query.shape[-1] ** -0.5, -1)

    def forward(self, x: Tensor, weights: Tensor) -> Tensor:
        """Any of the rows, attended to and added to themselves."""
        attended = (weights @ self.Values(x)).unflatten(3, (x.shape[1], x.shape[3] // len(self.Values)))
        return self.attn_concat_proj(attended.permute(0, 3, 2, 1, 4).flatten(3)) + x


class Projection(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.conv, self.act, self.norm = nn.Conv2d(inputs, outputs, 1), nn.PReLU(), ChannelNorm(outputs)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(self.act(linear(x, self.conv.weight.flatten(1), self.conv.bias)))


class Heads(nn.ModuleList):
    """A `Projection` for each head: (batch, rows, positions, channels) to (batch, heads, positions, rows x width)."""

    def forward(self, x: Tensor) -> Tensor:
        weight, bias, slope, gamma, beta = (
            torch.stack([parameter.flatten() for parameter in same])
            for same in zip(*(head.parameters() for head in self), strict=True)
        )
        x = linear(x, weight.view(-1, x.shape[-1]), bias.flatten()).unflatten(3, bias.shape)
        x = F.prelu(x.permute(0, 3, 2, 1, 4).contiguous(), slope[:, 0])
        return torch.addcmul(beta[:, None, None], F.layer_norm(x, x.shape[-1:]), gamma[:, None, None]).flatten(3)


class ChannelNorm(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.gamma = nn.Parameter(torch.ones(1, channels, 1, 1))
        self.beta = nn.Parameter(torch.zeros(1, channels, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        return F.layer_norm(x, x.shape[-1:], self.gamma.flatten(), self.beta.flatten())
