"""Steps that the separators and the denoiser share."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint


def checkpointed(layer: Callable[[Tensor], Tensor], x: Tensor, enabled: bool) -> Tensor:
    """Gradient checkpointing: a training step keeps only `x`, and runs the layer again for its gradient."""
    return checkpoint(layer, x, use_reentrant=False) if enabled and torch.is_grad_enabled() else layer(x)


def inverse_stft(real: Tensor, imaginary: Tensor, hop: int, window: Tensor, length: int) -> Tensor:
    """The wave of a spectrum whose two parts are (..., bins, frames)."""
    size = int(window.shape[0])
    # A real wave has no imaginary part at 0 Hz and Nyquist. The CPU's FFT ignores one there, but cuFFT may not.
    is_complex = torch.arange(size // 2 + 1, device=real.device) * 2 % size != 0
    return torch.istft(torch.complex(real, imaginary * is_complex[:, None]), size, hop, window=window, length=length)
