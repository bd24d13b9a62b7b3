"""From a pipeline's settings to its models."""

import logging
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from lipsplit.associate.fusion import Vote
from lipsplit.associate.votes.scales import SCALES_FILE, Scale, read_scales
from lipsplit.checkpoints import RELEASES, load_model
from lipsplit.devices import choose_device
from lipsplit.enhance.chain import Enhancer
from lipsplit.enhance.level import CappedGain, GainRule
from lipsplit.enhance.loudness import LoudnessGain
from lipsplit.errors import ConfigError, ModelError, model_hint
from lipsplit.faces.fan import FanLandmarks
from lipsplit.files import sha256
from lipsplit.pipeline.pipeline import Pipeline
from lipsplit.pipeline.settings import EnhanceSettings, PipelineSettings, read_settings
from lipsplit.pipeline.votes import build_vote, check_votes, model_key, vote_identity, vote_kind
from lipsplit.separate.streams import WindowedSeparator
from lipsplit.separate.windows import Windowing

HOW_TO_FIT_SCALES = "`lipsplit train experiment=dave_scales` fits them on the challenge's dev set"
HOW_TO_FIT_ROUTER = "`lipsplit train experiment=dave_router` fits it on the challenge's dev set"

log = logging.getLogger(__name__)


def load(
    pipeline: Any = "default",
    *,
    separator: str | Path | None = None,
    matcher: str | Path | None = None,
    device: str | torch.device = "auto",
    precision: str | None = None,
    fan: str | Path | None = None,
    denoise: bool | str | Path = False,
    loudness: float | None = None,
    allow_imports: Collection[str] = (),
) -> Pipeline:
    """Loads a pipeline's models.

    Args:
        pipeline: The name of a shipped pipeline, a YAML file, or a mapping of the same settings.
        separator, matcher: Other weights than the pipeline's: a run folder, a weights folder or a hub id.
        device: Where the networks run. "auto" is CUDA if there is a GPU that torch can use.
        precision: The separator's, in place of the pipeline's: "fp32", "bf16", or "auto" for bf16 where it is native.
        fan: FAN's weights, which then place the landmarks of every face that is found.
        denoise: Whether MossFormerGAN cleans the voices; or its weights, if they are not to come from the hub.
        loudness: What each track is brought to, in LUFS. It and `denoise` replace the pipeline's own enhancement.
        allow_imports: The packages from which weights and votes may import the class that they name as `_target_`.
    """
    settings = read_settings(pipeline)
    allow_imports = [allow_imports] if isinstance(allow_imports, str) else allow_imports
    changes: dict[str, Any] = {}
    if separator is not None:
        # What a lower precision costs is known only for the pipeline's own separator.
        changes |= {"separator": str(separator), "precision": "fp32"}
    if matcher is not None:
        if "lips" not in settings.votes:
            raise ConfigError(f"the pipeline {settings.name} has no vote 'lips', so it takes no matcher")
        lips = settings.votes["lips"].model_copy(update={"weights": str(matcher)})
        changes["votes"] = settings.votes | {"lips": lips}
    if precision is not None:
        changes["precision"] = precision
    if fan is not None:
        changes["fan"] = str(fan)
    if denoise or loudness is not None:
        denoiser = RELEASES["mossformergan"].home if denoise is True else str(denoise) if denoise else None
        changes["enhance"] = {"denoiser": denoiser, "loudness": loudness}
    settings = settings.changed(**changes)
    check_votes(settings, allow_imports)
    for name in settings.votes:
        if not settings.scales and not vote_kind(name, settings).is_calibrated:
            raise ConfigError(f"the vote {name} needs the pipeline to name its `scales`. {HOW_TO_FIT_SCALES}")
    given = [str(source) for source in (separator, matcher) if source is not None]
    return assemble(settings, device, given, allow_imports)


def assemble(
    settings: PipelineSettings,
    device: str | torch.device,
    given: Collection[str] = (),
    allow_imports: Collection[str] = (),
) -> Pipeline:
    """Loads what the settings name. For the `given` weights, which the user chose, `how_to_train` is no help."""
    check_votes(settings, allow_imports)
    windowing = Windowing(settings.window_seconds, settings.overlap_seconds)
    models, enhance = _Models(settings, choose_device(device), given, allow_imports), settings.enhance
    # What a recipe writes comes first, so that its absence is reported before anything is downloaded.
    network = models.network(settings.separator, "separator", "separator", hint=settings.how_to_train)
    separator = WindowedSeparator(network, windowing, models.device, settings.precision)
    scales = models.scales()
    router = models.network(enhance.router, "router", "enhance.router", hint=HOW_TO_FIT_ROUTER)
    votes = [models.vote(name, scales) for name in settings.votes]
    denoiser = models.network(enhance.denoiser, "denoiser", "enhance.denoiser, or --denoiser")
    landmarks = FanLandmarks(models.network(settings.fan, "landmarks", "fan, or --fan")) if settings.fan else None
    used = ", ".join(f"{role} {model['source']}" for role, model in models.used.items())
    log.info("Pipeline %s on %s: %s", settings.name, models.device, used)
    enhancer = Enhancer(router, denoiser, _gain_rule(enhance))
    return Pipeline(separator, votes, {"pipeline": settings.name} | models.used, settings, enhancer, landmarks)


@dataclass
class _Models:
    """Loads a pipeline's models, and records each in `used`."""

    settings: PipelineSettings
    device: torch.device
    given: Collection[str]
    allow_imports: Collection[str]
    used: dict[str, Any] = field(default_factory=dict)

    def network(
        self, source: str | None, role: str, setting: str, key: str | None = None, hint: str | None = None
    ) -> Any:
        if source is None:
            return None
        with model_hint(None if source in self.given else hint):
            model, checkpoint = load_model(
                source, role, setting=f"the pipeline's {setting}", allow_imports=self.allow_imports
            )
        architecture = checkpoint.model.get("architecture") or checkpoint.model["_target_"]
        self.used[key or role] = {"source": source, "architecture": architecture, "sha256": checkpoint.sha256}
        return model.to(self.device)

    def scales(self) -> dict[str, Scale] | None:
        if not self.settings.scales:
            return None
        with model_hint(HOW_TO_FIT_SCALES):
            scales = read_scales(folder := Path(self.settings.scales).expanduser())
        self.used["scales"] = {"source": self.settings.scales, "sha256": sha256(folder / SCALES_FILE)}
        return scales

    def vote(self, name: str, scales: dict[str, Scale] | None) -> Vote:
        settings, role = self.settings, vote_kind(name, self.settings).role
        key, hint = model_key(name, settings), settings.how_to_train if role == "matcher" else None
        model = role and self.network(settings.votes[name].weights, role, f"votes.{name}.weights", key, hint)
        scale = None if scales is None else scales.get(name)
        vote = build_vote(name, settings, model, scale)
        if scales is not None and (scale is None or scale.fitted_for != vote_identity(name, settings, self.used)):
            raise ModelError(
                f"{settings.scales}: was not fitted for the vote {name} with these weights and options. "
                f"{HOW_TO_FIT_SCALES}, given the same pipeline.* overrides"
            )
        return vote


def _gain_rule(enhance: EnhanceSettings) -> GainRule | None:
    if enhance.loudness is not None:
        return LoudnessGain(enhance.loudness)
    return None if enhance.gain is None else CappedGain(enhance.gain)
