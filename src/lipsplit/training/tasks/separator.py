"""Training a separator: SI-SNR picks each item's permutation, and any further losses reuse it."""

from collections.abc import Mapping
from typing import Any

import torch
import torch.distributed as distributed
from hydra.utils import get_object
from omegaconf import DictConfig
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter

from lipsplit.data.datasets.separation_examples import SeparationBatch
from lipsplit.errors import ConfigError
from lipsplit.losses.si_snr import Matched, match_by_si_snr
from lipsplit.progress import Progress
from lipsplit.separate.level import match_mixture_level
from lipsplit.training.batches import Batches
from lipsplit.training.separation_data import read_separation_data
from lipsplit.training.task import Rows, Task
from lipsplit.types import SAMPLE_RATE


class SeparatorTask(Task):
    """Each entry of `losses` has a `_target_`, its arguments, and a `weight` or a `gradient_share`.

    The target is a module that takes (estimates, references, samples, texts), as `SeparationBatch` has them, and
    gives a scalar. Estimates come in the references' order and at their level in the mixture, with zeros as padding.

    Attributes:
        weights: Of the further losses. One that comes from a `gradient_share` is NaN until it has been fixed.
    """

    role, score = "separator", "si_snr"
    weights: Tensor

    def __init__(self, config: DictConfig, progress: Progress, resumed: Mapping[str, Any] | None = None) -> None:
        super().__init__(config, progress, resumed)
        weights, self.shares = [], []
        for name, settings in config.losses.items():
            arguments = dict(settings)
            weight, share = arguments.pop("weight", None), arguments.pop("gradient_share", None)
            if weight is None and share is None:
                raise ConfigError(f"losses.{name} needs a weight or a gradient_share")
            if (share if weight is None else weight) != 0:
                self.critics[name] = get_object(arguments.pop("_target_"))(**arguments).requires_grad_(False)
                weights.append(torch.nan if weight is None else weight)
                self.shares.append(share)
        self.register_buffer("weights", torch.tensor(weights, dtype=torch.float32))

    def read_data(self, progress: Progress) -> tuple[Batches, Batches]:
        return read_separation_data(self.config.data, progress)

    def losses(self, batch: SeparationBatch) -> dict[str, Tensor]:
        matched = self._separate(batch)
        total = matched.loss
        terms = {"si_snr": -total}
        if self.critics:
            with torch.autocast(batch.mixtures.device.type, enabled=False):
                estimates = _levelled(matched.estimates, batch)
                for index, (name, critic) in enumerate(self.critics.items()):
                    terms[name] = critic(estimates, batch.references, batch.samples, batch.texts)
                    if self.shares[index] is not None and self.weights[index].isnan():
                        self.weights[index] = self.shares[index] * _gradient_ratio(matched, terms[name])
                    total = total + self.weights[index].nan_to_num(0) * terms[name]
        return {"loss": total, **terms}

    def measure(self, batch: SeparationBatch) -> Rows:
        return gains(self.model(batch.mixtures), batch)

    def illustrate(self, batch: SeparationBatch, writer: SummaryWriter, number: int, step: int) -> None:
        show_separation(batch.mixtures[0], _levelled(self._separate(batch).estimates, batch)[0], writer, number, step)

    def _separate(self, batch: SeparationBatch) -> Matched:
        return match_by_si_snr(self.model(batch.mixtures), batch.references, batch.samples)


def gains(estimates: Tensor, batch: SeparationBatch) -> Rows:
    """Each item's SI-SNR, and its gain over the mixture's. An item in which nobody is heard has NaN."""
    matched, unprocessed = (
        match_by_si_snr(waves, batch.references, batch.samples)
        for waves in (estimates, batch.mixtures[:, None].expand_as(estimates))
    )
    # A separator that gives NaN must score badly, and not be left out of the mean.
    si_snr = torch.where(matched.audible.any(1), matched.per_item.nan_to_num(-torch.inf), torch.nan)
    return {"si_snr": si_snr, "si_snr_gain": si_snr - unprocessed.per_item}


def show_separation(mixture: Tensor, estimates: Tensor, writer: SummaryWriter, number: int, step: int) -> None:
    sounds = {"mixture": mixture} | {f"estimate{n}": wave for n, wave in enumerate(estimates, 1)}
    peak = max(wave.abs().max().clamp_min(1e-8) for wave in sounds.values())
    for name, wave in sounds.items():
        writer.add_audio(f"example{number + 1}/{name}", (wave / peak).nan_to_num(0).clamp(-1, 1), step, SAMPLE_RATE)


def _levelled(estimates: Tensor, batch: SeparationBatch) -> Tensor:
    valid = torch.arange(estimates.shape[-1], device=estimates.device) < batch.samples[:, None, None]
    mean = (estimates * valid).sum(-1, keepdim=True) / batch.samples[:, None, None]
    return match_mixture_level((estimates - mean) * valid, batch.mixtures) * valid


def _gradient_ratio(matched: Matched, term: Tensor) -> Tensor:
    """The size of SI-SNR's gradient at the separator's output over that of `term`, or NaN if no item has both.

    It is the geometric mean over items, as one with a near-silent stream can have a hundred times the gradient.
    """

    def norms(loss: Tensor) -> Tensor:
        if not loss.requires_grad:
            return loss.new_zeros(len(matched.unordered))
        (gradient,) = torch.autograd.grad(loss, matched.unordered, retain_graph=True, materialize_grads=True)
        return gradient.float().flatten(1).norm(dim=1)

    logs = (norms(matched.loss) / norms(term)).log()
    sums = torch.stack([logs[logs.isfinite()].sum(), logs.isfinite().sum().float()])
    if distributed.is_initialized():
        distributed.all_reduce(sums)
    return (sums[0] / sums[1]).exp()
