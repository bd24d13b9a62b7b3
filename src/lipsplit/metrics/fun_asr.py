"""Fun-ASR-Nano behind its voice detector, through funasr with the organisers' settings."""

import io
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path

import torch
from torch import nn

from lipsplit.checkpoints import read_tensors
from lipsplit.errors import ModelError, first_line
from lipsplit.types import SAMPLE_RATE, Floats

LONGEST_SEGMENT_MS = 30_000
SAMPLES_PER_MS = SAMPLE_RATE // 1000


class FunAsr:
    """Transcribes waves. `weights` and `vad_weights` are the `model.pt` files in the two models' folders.

    Unless it is `batched`, it takes one wave at a time, as the organisers do: padding in a batch can change the words.
    """

    def __init__(self, weights: Path, vad_weights: Path, device: str, language: str | None, batched: bool) -> None:
        self.language, self.batched = language, batched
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
        with redirect_stdout(io.StringIO()):
            return self._together(waves) if self.batched else [self._alone(wave) for wave in waves]

    def _alone(self, wave: Floats) -> str:
        torch.manual_seed(0)  # For the dither.
        results = self.model.generate(input=[wave], cache={}, batch_size=1, language=self.language, itn=True)
        return results[0]["text"] if results else ""

    def _together(self, waves: Sequence[Floats]) -> list[str]:
        """funasr batches only the speech segments of one wave, so here those of all the waves are pooled."""
        torch.manual_seed(0)
        model, owners, segments = self.model, [], []
        for index, wave in enumerate(waves):
            for found in model.inference([wave], model=model.vad_model, kwargs=dict(model.vad_kwargs), cache={}):
                for start_ms, stop_ms in found["value"]:
                    owners.append(index)
                    segments.append(torch.from_numpy(wave[start_ms * SAMPLES_PER_MS : stop_ms * SAMPLES_PER_MS]))
        texts: list[list[str]] = [[] for _ in waves]
        if segments:
            results = model.inference(segments, batch_size=len(waves), language=self.language, itn=True)
            for owner, result in zip(owners, results, strict=True):
                texts[owner].append(result["text"])
        return [" ".join(parts) for parts in texts]


def _check_loaded(model: nn.Module, weights: Path) -> None:
    """funasr leaves random values wherever the file has no tensor that fits, and carries on."""
    tensors = read_tensors(weights)
    for name, parameter in model.named_parameters():
        if name not in tensors or not torch.equal(tensors[name].to(parameter), parameter):
            raise ModelError(f"{weights}: has no tensor that fits {name}")
