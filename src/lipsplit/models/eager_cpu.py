"""Kernels and sizes chosen by hand for a CPU. A GPU, a compiler and an exporter get the plain form."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

PIECE_VALUES = 3 << 18  # Work of this size stays in the cache, and needs no fresh pages of memory.
FEWEST_RECURRENT = 32  # An LSTM reads all its weights at every step, however few sequences share that.


def is_eager_cpu(x: Tensor) -> bool:
    return x.is_cpu and not torch.compiler.is_compiling()


def in_pieces(x: Tensor, width: int, recurrent: bool = False) -> Sequence[Tensor]:
    """Splits the rows of (batch, rows, positions, channels), for layers that make `width` values of each position."""
    if not is_eager_cpu(x):
        return [x]
    # Threads wait for each other after every kernel, and in a recurrent layer after every position.
    threads = torch.get_num_threads()
    if recurrent and threads > 1:
        return [x]
    sequences = max(PIECE_VALUES * threads**2 // (x.shape[2] * width), FEWEST_RECURRENT if recurrent else 1)
    return x.split(max(sequences // len(x), 1), 1)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """`F.linear`. A convolution reaches oneDNN, which on AMD's CPUs is twice as fast as the matrix product."""
    if not is_eager_cpu(x):
        return F.linear(x, weight, bias)
    # A stride over the one row changes nothing, but torch keeps unstrided 1x1 kernels on one thread from oneDNN.
    image = x.reshape(1, 1, -1, x.shape[-1]).permute(0, 3, 1, 2)
    return F.conv2d(image, weight[..., None, None], bias, (2, 1)).permute(0, 2, 3, 1).reshape(*x.shape[:-1], -1)
