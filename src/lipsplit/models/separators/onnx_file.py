"""A separator in an ONNX file, run by ONNX Runtime on the CPU."""

from pathlib import Path

import numpy as np
import onnxruntime
import torch
from torch import Tensor, nn

from lipsplit.errors import ModelError, first_line
from lipsplit.types import STREAMS, Floats, padded_span


class OnnxSeparator(nn.Module):
    """The graph takes (batch, samples) or (batch, 1, samples), and gives (batch, 2, samples) or (batch, samples, 2).

    Attributes:
        fixed_samples: The one length that the graph takes, if it was exported so. Shorter input is padded.
    """

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4  # Its errors are raised too.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # Faces are tracked meanwhile.
        try:
            self.session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # Its errors have no base class of their own.
            raise ModelError(f"{path}: ONNX Runtime cannot read it ({first_line(error)})") from error
        inputs = self.session.get_inputs()
        if len(inputs) != 1 or len(inputs[0].shape) not in (2, 3) or inputs[0].type != "tensor(float)":
            found = ", ".join(f"{one.name} {one.type} {one.shape}" for one in inputs)
            raise ModelError(f"{path}: takes {found}, and a separator takes one float input, (batch, samples)")
        self.input = inputs[0]
        self.fixed_samples = self.input.shape[-1] if isinstance(self.input.shape[-1], int) else None

    def forward(self, mixture: Tensor) -> Tensor:
        return torch.from_numpy(np.stack([self._separate(row) for row in mixture.cpu().numpy()]))

    def _separate(self, wave: Floats) -> Floats:
        padded = padded_span(wave, 0, self.fixed_samples or len(wave))
        try:
            output = self.session.run(None, {self.input.name: padded.reshape(*[1] * (len(self.input.shape) - 1), -1)})[
                0
            ]
        except Exception as error:
            raise ModelError(f"{self.path}: fails on {len(padded)} samples ({first_line(error)})") from error
        sources = output[0] if output.shape[1:2] == (STREAMS,) else output[0].T
        if sources.ndim != 2 or len(sources) != STREAMS:
            raise ModelError(f"{self.path}: gives {output.shape}, and a separator gives (batch, {STREAMS}, samples)")
        # A time-domain network may round the length to its stride.
        return padded_span(sources.T, 0, len(wave)).T
