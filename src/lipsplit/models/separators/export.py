"""A separator as one ONNX file that runs at any batch size and length."""

import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from lipsplit.errors import ModelError, first_line
from lipsplit.files import atomic_path
from lipsplit.types import SAMPLE_RATE

INPUT, OUTPUT = "mixture", "sources"
TRACED_SHAPE, CHECKED_SHAPE = (2, SAMPLE_RATE // 4), (1, SAMPLE_RATE + 77)
TOLERANCE = 1e-3  # Of the largest sample. Rounding gives about 1e-5, and a wrong graph about 1.


def export_separator(model: nn.Module, path: Path) -> float:
    """Writes an ONNX graph from `mixture`, (batch, samples) at 16 kHz, to `sources`, (batch, sources, samples).

    The file is written only if ONNX Runtime agrees with torch at another batch size and length than it was traced at.
    Returns their largest difference, as a fraction of the largest sample. `model` is on the CPU.
    """
    random = torch.Generator().manual_seed(0)
    traced, checked = (0.1 * torch.randn(shape, generator=random) for shape in (TRACED_SHAPE, CHECKED_SHAPE))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        expected = model(checked).numpy()
        try:
            program = torch.onnx.export(
                _Exportable(model).eval(),
                (traced,),
                dynamic_shapes=({0: "batch", 1: "samples"},),
                input_names=[INPUT],
                output_names=[OUTPUT],
                optimize=False,  # That takes minutes for one block of TIGER, and ONNX Runtime folds constants below.
                verbose=False,
            )
        except torch.onnx.OnnxExporterError as error:
            reason = first_line(error.__cause__ or error)
            raise ModelError(f"{path}: is not written, as torch cannot export this network ({reason})") from error
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, with this machine's paths.
    with atomic_path(path) as scratch:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath, options.log_severity_level = str(scratch), 3
        try:
            onnxruntime.InferenceSession(program.model_proto.SerializeToString(), options)
            (found,) = onnxruntime.InferenceSession(scratch).run(None, {INPUT: checked.numpy()})
        except Exception as error:  # Its errors have no base class of their own.
            raise ModelError(f"{path}: is not written, as ONNX Runtime cannot run it ({first_line(error)})") from error
        difference = np.abs(found - expected).max() / np.abs(expected).max() if found.shape == expected.shape else 1
        if not difference <= TOLERANCE:
            raise ModelError(
                f"{path}: is not written, as ONNX Runtime differs from torch by {difference:.1e} of the peak"
            )
    return float(difference)


class _Exportable(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, mixture: Tensor) -> Tensor:
        with _FourierAsConvolution():
            return self.model(mixture)


class _FourierAsConvolution(TorchFunctionMode):
    """ONNX Runtime refuses torch's translation of `istft`, and its own STFT is inexact unless the size is 2 ** n."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        substitutes: dict[Any, Any] = {torch.stft: _stft, torch.istft: _istft}
        return substitutes.get(function, function)(*args, **kwargs or {})


def _fourier_basis(size: int, window: Tensor | None) -> Tensor:
    """(2, bins, size): the real and imaginary parts, windowed."""
    angles = torch.arange(size // 2 + 1)[:, None] * torch.arange(size) % size * (2 * torch.pi / size)
    return torch.stack([angles.cos(), -angles.sin()]) * (1 if window is None else window)


# These two are centred and one-sided, with a window as long as the FFT. Other options fail the comparison with torch.
def _stft(wave: Tensor, n_fft: int, hop_length: int, *, window: Tensor | None = None, **_: Any) -> Tensor:
    padded = F.pad(wave[:, None], (n_fft // 2, n_fft // 2), "reflect")
    real, imaginary = (F.conv1d(padded, part[:, None], stride=hop_length) for part in _fourier_basis(n_fft, window))
    return torch.complex(real, imaginary)


def _istft(
    spectrum: Tensor, n_fft: int, hop_length: int, *, window: Tensor | None = None, length: int | None = None, **_: Any
) -> Tensor:
    window = torch.ones(n_fft) if window is None else window
    # Every bin but the constant one and Nyquist's stands for its mirror image too.
    shares = torch.where(2 * torch.arange(n_fft // 2 + 1) % n_fft == 0, 1.0, 2.0) / n_fft
    basis = (_fourier_basis(n_fft, window) * shares[:, None]).reshape(-1, 1, n_fft)
    parts = torch.view_as_real(spectrum).permute(0, 3, 1, 2).flatten(1, 2)  # (batch, 2 x bins, frames)
    wave = F.conv_transpose1d(parts, basis, stride=hop_length)
    envelope = F.conv_transpose1d(torch.ones_like(parts[:1, :1]), window.square()[None, None], stride=hop_length)
    span = slice(n_fft // 2, -(n_fft // 2) if length is None else n_fft // 2 + length)
    return wave[:, 0, span] / envelope[:, 0, span]
