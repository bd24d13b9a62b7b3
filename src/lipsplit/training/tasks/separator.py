"""Training a separator, with permutation-invariant SI-SNR or another main loss, and any auxiliary losses."""

from collections.abc import Mapping
from typing import Any, Literal

import torch
from hydra.utils import get_object
from omegaconf import DictConfig
from pydantic import Field
from torch import Tensor, distributed, nn
from torch.utils.data import default_collate
from torch.utils.tensorboard import SummaryWriter

from lipsplit.data.augment.rng import Rng
from lipsplit.data.augment.scenes import Scenes
from lipsplit.data.datasets.dry_speech import DrySpeech
from lipsplit.data.datasets.separation_examples import SeparationBatch, stack_examples
from lipsplit.errors import ConfigError, first_line
from lipsplit.losses.log_error import log_error
from lipsplit.losses.si_snr import Matched, match_by_si_snr
from lipsplit.progress import Progress, no_progress
from lipsplit.separate.level import match_mixture_level
from lipsplit.training.batches import Batches
from lipsplit.training.separation_data import SeparationDataSettings, read_separation_data
from lipsplit.training.settings import OpenSettings, TaskSettings
from lipsplit.training.task import Rows, Task
from lipsplit.types import SAMPLE_RATE

SCENES_VALIDATED_AT_ONCE = 4


class LossSettings(OpenSettings):
    """Its other keys are a `_target_` and that class's arguments."""

    weight: float | None = None
    gradient_share: float | None = None


class SeparatorSettings(TaskSettings):
    data: SeparationDataSettings
    scenes: Scenes | None = None
    loss: dict[str, Any] | None = None
    losses: dict[str, LossSettings] = Field(default_factory=dict)
    score: Literal["si_snr", "snr"] = "si_snr"


class SeparatorTask(Task):
    """Trains any module from (batch, samples) to (batch, sources, samples). `docs/losses.md` describes the losses.

    Attributes:
        auxiliary_losses: Frozen, and not submodules, so that they are never saved, averaged or put in training mode.
        loss_weights: Of the auxiliary losses. One that comes from a `gradient_share` is NaN until it has been fixed.
    """

    role, schema = "separator", SeparatorSettings
    settings: SeparatorSettings
    loss_weights: Tensor

    def __init__(
        self, config: DictConfig, progress: Progress = no_progress, resumed: Mapping[str, Any] | None = None
    ) -> None:
        super().__init__(config, progress, resumed)
        self.score, terms = self.settings.score, dict(self.settings.losses)
        self.main_loss = _build_loss("loss", self.settings.loss) if self.settings.loss else None
        si_snr = terms.pop("si_snr", LossSettings(weight=0 if self.main_loss else 1))
        if si_snr.weight is None or si_snr.model_fields_set != {"weight"}:
            raise ConfigError("losses.si_snr takes a weight and nothing else; +loss._target_=CLASS replaces it")
        self.si_snr_weight, self.auxiliary_losses, weights = si_snr.weight, dict[str, nn.Module](), []
        for name, term in terms.items():
            if term.weight is None and term.gradient_share is None:
                raise ConfigError(f"losses.{name} needs a weight or a gradient_share")
            if (term.gradient_share if term.weight is None else term.weight) != 0:
                module = _build_loss(f"losses.{name}", term.model_extra or {})
                self.auxiliary_losses[name] = module.requires_grad_(False).eval()
                weights.append(torch.nan if term.weight is None else term.weight)
        if not (self.main_loss or self.si_snr_weight or self.auxiliary_losses):
            raise ConfigError("losses.si_snr.weight=0 leaves no loss; add another, or set +loss._target_=CLASS")
        self.register_buffer("loss_weights", torch.tensor(weights, dtype=torch.float32))

    def read_data(self, progress: Progress) -> tuple[Batches, Batches]:
        data, scenes = self.settings.data, self.settings.scenes
        training, validation, self.trained_on = read_separation_data(data, self.config.data, scenes, progress)
        # Mixtures of different lengths are validated one at a time, since a separator hears padding.
        collate, size = (default_collate, SCENES_VALIDATED_AT_ONCE) if scenes else (stack_examples, 1)
        return Batches.of(training, collate, data.passes), Batches.of(validation, collate, size=size)

    def on_fit_start(self) -> None:
        super().on_fit_start()
        for module in self.auxiliary_losses.values():
            module.to(self.device)

    def on_after_batch_transfer(self, batch: Any, _: int) -> Any:
        """Makes the scenes, on the training device."""
        if not isinstance(batch, DrySpeech) or self.settings.scenes is None:
            return batch
        count, samples = batch.noise.shape
        rng = Rng(*torch.as_tensor(batch.seed).tolist(), device=self.device)
        mixtures, references = self.settings.scenes(batch.speech, batch.noise, rng)
        lengths = torch.full((count,), samples, device=self.device)
        return SeparationBatch(mixtures, references, lengths, [(None, None)] * count)

    def losses(self, batch: SeparationBatch) -> dict[str, Tensor]:
        matched = self._separate(batch)
        main = self.si_snr_weight * matched.loss if self.si_snr_weight else None
        terms = {"si_snr": -matched.loss}
        with torch.autocast(batch.mixtures.device.type, enabled=False):
            if self.main_loss:
                terms["main"] = self.main_loss(
                    matched.unordered.float(), batch.references, batch.mixtures, batch.samples
                ).mean()
                main = terms["main"] if main is None else main + terms["main"]
            # A zero that has a gradient, for a batch to which no auxiliary loss applies.
            total = 0 * matched.loss if main is None else main
            estimates = _at_mixture_level(matched.estimates, batch) if self.auxiliary_losses else None
            for index, (name, module) in enumerate(self.auxiliary_losses.items()):
                terms[name] = module(estimates, batch.references, batch.samples, batch.texts)
                if self.loss_weights[index].isnan():
                    ratio = _gradient_ratio(matched.loss if main is None else main, terms[name], matched.unordered)
                    self.loss_weights[index] = ratio * (self.settings.losses[name].gradient_share or 0)
                total = total + self.loss_weights[index].nan_to_num(0) * terms[name]
        return {"loss": total, **terms}

    def measure(self, batch: SeparationBatch) -> Rows:
        """SI-SNR and its improvement over the mixture's, which are NaN for an item in which nobody is heard."""
        matched = self._separate(batch)
        mixture = match_by_si_snr(batch.mixtures[:, None].expand_as(batch.references), batch.references, batch.samples)
        # A scene with one talker has nothing to improve on.
        scored = batch.references.any(-1).all(-1) if self.settings.scenes else matched.audible.any(1)
        # A separator that gives NaN must score badly, and not be left out of the mean.
        si_snr = torch.where(scored, matched.per_item.nan_to_num(-torch.inf), torch.nan)
        rows = {"si_snr": si_snr, "si_snri": si_snr - mixture.per_item}
        if self.score == "snr":
            return {"snr": -log_error(matched.unordered, batch.references, batch.mixtures).nan_to_num(torch.inf)} | rows
        return rows

    def illustrate(self, batch: SeparationBatch, writer: SummaryWriter, number: int, step: int) -> None:
        estimates = _at_mixture_level(self._separate(batch).estimates, batch)[0]
        sounds = {"mixture": batch.mixtures[0]} | {f"estimate{n}": wave for n, wave in enumerate(estimates, 1)}
        peak = max(wave.abs().max().clamp_min(1e-8) for wave in sounds.values())
        for name, wave in sounds.items():
            writer.add_audio(f"example{number + 1}/{name}", (wave / peak).nan_to_num(0).clamp(-1, 1), step, SAMPLE_RATE)

    def _separate(self, batch: SeparationBatch) -> Matched:
        estimates = self.model(batch.mixtures)
        if not isinstance(estimates, Tensor) or estimates.shape != batch.references.shape:
            found = tuple(estimates.shape) if isinstance(estimates, Tensor) else type(estimates).__name__
            raise ConfigError(
                f"model: must give (batch, sources, samples), {tuple(batch.references.shape)} here, not {found}"
            )
        return match_by_si_snr(estimates, batch.references, batch.samples)


def _build_loss(key: str, settings: Mapping[str, Any]) -> Any:
    arguments = dict(settings)
    if "_target_" not in arguments:
        raise ConfigError(f"{key} needs a _target_")
    try:
        return get_object(arguments.pop("_target_"))(**arguments)
    except (ImportError, TypeError, ValueError) as error:
        raise ConfigError(f"{key}: cannot be built ({first_line(error)})") from error


def _at_mixture_level(estimates: Tensor, batch: SeparationBatch) -> Tensor:
    """(batch, sources, samples), with no offset, and with zeros as padding."""
    valid = torch.arange(estimates.shape[-1], device=estimates.device) < batch.samples[:, None, None]
    mean = (estimates * valid).sum(-1, keepdim=True) / batch.samples[:, None, None]
    return match_mixture_level((estimates - mean) * valid, batch.mixtures) * valid


def _gradient_ratio(main: Tensor, term: Tensor, outputs: Tensor) -> Tensor:
    """The norm of `main`'s gradient at the separator's `outputs` over that of `term`, or NaN if no item has both.

    It is the geometric mean over items, as one with a near-silent stream can have a hundred times the gradient.
    """

    def norms(loss: Tensor) -> Tensor:
        if not loss.requires_grad:
            return loss.new_zeros(len(outputs))
        (gradient,) = torch.autograd.grad(loss, outputs, retain_graph=True, materialize_grads=True)
        return gradient.float().flatten(1).norm(dim=1)

    logs = (norms(main) / norms(term)).log()
    sums = torch.stack([logs[logs.isfinite()].sum(), logs.isfinite().sum().float()])
    if distributed.is_initialized():
        distributed.all_reduce(sums)
    return (sums[0] / sums[1]).exp()
