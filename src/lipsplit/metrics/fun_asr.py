"""Fun-ASR-Nano behind its voice detector, through funasr with the organisers' settings."""

import io
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path

import torch
from torch import nn

from lipsplit.checkpoints import read_tensors
from lipsplit.errors import ModelError, first_line
from lipsplit.types import Floats

LONGEST_SEGMENT_MS = 30_000


class FunAsr:
    """Transcribes waves. `weights` and `vad_weights` are the `model.pt` files in the two models' folders."""

    def __init__(self, weights: Path, vad_weights: Path, device: str, language: str | None) -> None:
        self.language = language
        # funasr's own model class is used: remote code would run whatever the model's folder holds.
        try:
            with redirect_stdout(io.StringIO()):
                from funasr import AutoModel

                self.model = AutoModel(
                    model=str(weights.parent),
                    vad_model=str(vad_weights.parent),
                    vad_kwargs={"max_single_segment_time": LONGEST_SEGMENT_MS},
                    device=device,
                    ncpu=torch.get_num_threads(),
                    trust_remote_code=False,
                    disable_update=True,
                    disable_pbar=True,
                    log_level="ERROR",
                )
        except Exception as error:  # funasr raises whatever its readers do.
            raise ModelError(f"{weights.parent}: funasr cannot load it with its VAD ({first_line(error)})") from error
        # ModelScope's weights have a CTC head, which only adds timestamps, and whose alignment can fail.
        self.model.model.ctc_decoder = self.model.model.ctc = None
        _check_loaded(self.model.model, weights)
        _check_loaded(self.model.vad_model, vad_weights)

    def __call__(self, waves: Sequence[Floats]) -> list[str]:
        """One wave at a time, as the organisers do: padding in a batch can change the words."""
        texts = []
        for wave in waves:
            torch.manual_seed(0)  # For the dither.
            with redirect_stdout(io.StringIO()):
                results = self.model.generate(
                    input=[wave], cache={}, batch_size=1, language=self.language, itn=True, disable_pbar=True
                )
            texts.append(results[0]["text"] if results else "")
        return texts


def _check_loaded(model: nn.Module, weights: Path) -> None:
    """funasr leaves random values wherever the file has no tensor that fits, and carries on."""
    tensors = read_tensors(weights)
    for name, parameter in model.named_parameters():
        if name not in tensors or not torch.equal(tensors[name].to(parameter), parameter):
            raise ModelError(f"{weights}: has no tensor that fits {name}")
