"""A separator as one ONNX file that runs at any batch size and length."""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from lipsplit.errors import ModelError
from lipsplit.files import atomic_path
from lipsplit.types import SAMPLE_RATE

OPSET, INPUT, OUTPUT = 17, "mixture", "sources"
TRACED_SHAPE, CHECKED_SHAPE = (2, SAMPLE_RATE // 4), (1, SAMPLE_RATE + 77)
TOLERANCE = 1e-3  # Of the largest sample. Rounding gives about 1e-5, and a wrong graph about 1.


def export_separator(model: nn.Module, path: Path) -> float:
    """Writes `mixture`, (batch, samples) at 16 kHz, to `sources`, (batch, sources, samples), both float32.

    The file is written only if ONNX Runtime agrees with torch at another batch size and length than it was traced at.
    Gives their largest difference, as a share of the largest sample. `model` is on the CPU.
    """
    random = torch.Generator().manual_seed(0)
    traced, checked = (0.1 * torch.randn(shape, generator=random) for shape in (TRACED_SHAPE, CHECKED_SHAPE))
    content = io.BytesIO()
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        # The exporter that is built on torch.export takes minutes over one block of either network.
        torch.onnx.export(
            _Traceable(model).eval(),
            (traced,),
            content,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=OPSET,
            input_names=[INPUT],
            output_names=[OUTPUT],
            dynamic_axes={INPUT: {0: "batch", 1: "samples"}, OUTPUT: {0: "batch", 2: "samples"}},
        )
        expected = model(checked).numpy()
    (found,) = onnxruntime.InferenceSession(content.getvalue()).run(None, {INPUT: checked.numpy()})
    difference = float(np.abs(found - expected).max() / np.abs(expected).max())
    if not difference <= TOLERANCE:
        raise ModelError(f"{path}: is not written, as ONNX Runtime differs from torch by {difference:.1e} of the peak")
    with atomic_path(path) as scratch:
        scratch.write_bytes(content.getvalue())
    return difference


class _Traceable(nn.Module):
    """A trace would freeze the networks' own padding of short input."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, mixture: Tensor) -> Tensor:
        samples: Any = mixture.shape[1]  # A tensor, while tracing.
        with _Substitutes():
            return self.model(F.pad(mixture, (0, (self.model.fft_size - samples).clamp_min(0))))[..., :samples]


class _Substitutes(TorchFunctionMode):
    """Stands in for operations that ONNX lacks or has only at fixed sizes, so each network is written once."""

    def __torch_function__(
        self, function: Any, types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        return SUBSTITUTES.get(function, function)(*args, **kwargs or {})


def _fourier_basis(size: int, window: Tensor) -> Tensor:
    """(2, bins, size): the real and imaginary parts, windowed."""
    basis = np.fft.rfft(np.eye(size), axis=0) * window.numpy()
    return torch.tensor(np.stack([basis.real, basis.imag]), dtype=torch.float32)


def _stft(wave: Tensor, size: int, hop_length: int, window: Tensor, **_: Any) -> Tensor:
    """Gives what `view_as_real` would make of the spectrum."""
    padded = F.pad(wave[:, None], (size // 2, size // 2), "reflect")
    return torch.stack(
        [F.conv1d(padded, part[:, None], stride=hop_length) for part in _fourier_basis(size, window)], -1
    )


def _istft(spectrum: Tensor, size: int, hop: int, window: Tensor, length: int) -> Tensor:
    """From (batch, 2, bins, frames), which stands for a complex tensor."""
    # Every bin but the constant one and Nyquist's stands for its mirror image too.
    shares = torch.tensor([(1 if 2 * index % size == 0 else 2) / size for index in range(size // 2 + 1)])
    basis = (_fourier_basis(size, window) * shares[:, None]).reshape(-1, 1, size)
    wave = F.conv_transpose1d(spectrum.flatten(1, 2), basis, stride=hop)
    envelope = F.conv_transpose1d(torch.ones_like(spectrum[:1, 0, :1]), window.square()[None, None], stride=hop)
    span = slice(size // 2, size // 2 + length)
    return wave[:, 0, span] / envelope[:, 0, span]


def _unflatten(x: Tensor, axis: int, sizes: Sequence[int]) -> Tensor:
    return x.reshape(*x.shape[:axis], *sizes, *x.shape[axis % x.ndim + 1 :])


def _unfold(x: Tensor, axis: int, size: int, step: int) -> Tensor:
    starts = torch.arange(0, x.shape[axis] - size + 1, step)
    return torch.stack([x.index_select(axis, starts + offset) for offset in range(size)], -1)


def _layer_norm(x: Tensor, shape: Sequence[int], weight: Tensor | None, bias: Tensor | None, eps: float) -> Tensor:
    """The axes that are normalised never depend on the input's length."""
    return F.layer_norm(x, [int(size) for size in shape], weight, bias, eps)


SUBSTITUTES: dict[Any, Callable[..., Any]] = {
    torch.stft: _stft,
    torch.view_as_real: lambda spectrum: spectrum,
    torch.complex: lambda real, imaginary: torch.stack([real, imaginary], 1),
    torch.istft: _istft,
    Tensor.unflatten: _unflatten,
    Tensor.mT.__get__: lambda x: x.transpose(-1, -2),  # type: ignore[attr-defined]
    Tensor.unfold: _unfold,
    F.layer_norm: _layer_norm,
}
