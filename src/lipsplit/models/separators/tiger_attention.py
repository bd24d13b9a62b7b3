"""TIGER's attention along one axis, with the other folded into the features. All heads are computed together."""

from collections.abc import Iterable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lipsplit.models.eager_cpu import linear

NORM_EPS = 1e-5


class AxisAttention(nn.Module):
    """Over the positions of (batch, rows, positions, channels)."""

    def __init__(self, channels: int, heads: int, query_channels: int) -> None:
        super().__init__()
        self.Queries, self.Keys, self.Values = (
            nn.ModuleList(Projection(channels, width) for _ in range(heads))
            for width in (query_channels, query_channels, channels // heads)
        )
        self.attn_concat_proj = Projection(channels, channels)

    def weights(self, pieces: Sequence[Tensor]) -> Tensor:
        """(batch, heads, positions, positions), from all the rows, which may come in pieces."""
        weight, bias, slope, gamma, beta = _stacked([*self.Queries, *self.Keys])
        x = torch.cat([linear(piece, weight.view(-1, piece.shape[3]), bias.flatten()) for piece in pieces], 1)
        # A norm over so few channels is much quicker as plain arithmetic, with the channels in front.
        x = F.prelu(x.flatten(1, 2).mT.contiguous().unflatten(1, bias.shape), slope[:, 0]).float()
        x = x - x.mean(2, keepdim=True)
        x = torch.addcmul(beta[..., None], x * (x.square().mean(2, keepdim=True) + NORM_EPS).rsqrt(), gamma[..., None])
        query, key = x.unflatten(3, (-1, pieces[0].shape[2])).flatten(2, 3).chunk(2, 1)
        return torch.softmax(query.mT @ key * query.shape[2] ** -0.5, -1)

    def forward(self, x: Tensor, weights: Tensor) -> Tensor:
        """Any of the rows, attended to and added to themselves."""
        weight, bias, slope, gamma, beta = _stacked(self.Values)
        values = linear(x, weight.view(-1, x.shape[3]), bias.flatten()).unflatten(3, bias.shape)
        values = F.prelu(values.permute(0, 3, 2, 1, 4).contiguous(), slope[:, 0])
        values = F.layer_norm(values, values.shape[-1:], eps=NORM_EPS)
        attended = (weights @ values.flatten(3)).view(values.shape).permute(0, 3, 2, 1, 4).flatten(3)
        # Each position's weights add up to one, so the values' scale and shift can wait until the heads are joined.
        return self.attn_concat_proj(torch.addcmul(beta.flatten(), attended, gamma.flatten())) + x


class Projection(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.conv, self.act, self.norm = nn.Conv2d(inputs, outputs, 1), nn.PReLU(), ChannelNorm(outputs)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(self.act(linear(x, self.conv.weight.flatten(1), self.conv.bias)))


class ChannelNorm(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.gamma = nn.Parameter(torch.ones(1, channels, 1, 1))
        self.beta = nn.Parameter(torch.zeros(1, channels, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        return F.layer_norm(x, x.shape[-1:], self.gamma.flatten(), self.beta.flatten(), NORM_EPS)


def _stacked(heads: Iterable[nn.Module]) -> list[Tensor]:
    """The heads' weights, biases, slopes, gammas and betas, each as (heads, values)."""
    kinds = zip(*(head.parameters() for head in heads), strict=True)
    return [torch.stack([parameter.flatten() for parameter in kind]) for kind in kinds]
