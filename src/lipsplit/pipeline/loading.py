"""From a pipeline's settings to its models."""

import hashlib
import json
import logging
import os
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import torch
from torch import nn

from lipsplit.associate.fusion import Vote
from lipsplit.associate.votes.scales import SCALES_FILE, Scale, read_scales
from lipsplit.checkpoints import RELEASES, load_model
from lipsplit.devices import choose_device
from lipsplit.enhance.chain import Enhancer
from lipsplit.enhance.level import CappedGain, GainRule
from lipsplit.enhance.loudness import LoudnessGain
from lipsplit.errors import ConfigError, ModelError, model_hint
from lipsplit.faces.fan import FanLandmarks
from lipsplit.files import read_text, sha256
from lipsplit.pipeline.fallback import with_separator_at_hand
from lipsplit.pipeline.pipeline import Pipeline
from lipsplit.pipeline.settings import EnhanceSettings, PipelineSettings, read_settings
from lipsplit.pipeline.votes import build_vote, check_votes, model_key, vote_identity, vote_kind
from lipsplit.progress import Progress, no_progress
from lipsplit.separate.streams import WindowedSeparator
from lipsplit.separate.windows import Windowing
from lipsplit.types import SAMPLE_RATE

HOW_TO_FIT_SCALES = "`lipsplit train experiment=dave_scales` fits them on the challenge's dev set"
HOW_TO_FIT_ROUTER = "`lipsplit train experiment=dave_router` fits it on the challenge's dev set"

log = logging.getLogger(__name__)


def load(
    pipeline: Any = "default",
    *,
    separator: str | Path | nn.Module | Literal[False] | None = None,
    matcher: str | Path | None = None,
    device: str | torch.device = "auto",
    precision: str | None = None,
    fan: str | Path | None = None,
    denoise: bool | str | Path = False,
    loudness: float | None = None,
    allow_imports: Collection[str] = (),
    progress: Progress = no_progress,
) -> Pipeline:
    """Loads a pipeline's models.

    Args:
        pipeline: The name of a shipped pipeline, a YAML file, or a mapping of the same settings.
        separator, matcher: Other weights than the pipeline's: a run folder, a weights folder or a hub id. The
            separator may also be an ONNX file, an ESPnet TF-GridNet, or a module from (batch, samples) to
            (batch, 2, samples), which is moved to `device` and put in evaluation mode. With False there is none,
            and the streams must be given.
        device: Where the networks run. "auto" is CUDA if there is a GPU that torch can use.
        precision: The separator's, in place of the pipeline's: "fp32", "bf16", or "auto" for bf16 where it is native.
        fan: FAN's weights, which then place the landmarks of every face that is found.
        denoise: Whether MossFormerGAN cleans the voices; or its weights, if they are not to come from the hub.
        loudness: What each track is brought to, in LUFS. It and `denoise` replace the pipeline's own enhancement.
        allow_imports: The packages from which weights and votes may import the class that they name as `_target_`.
        progress: Called with the stage, the bytes done and their total while the separator is downloaded.
    """
    settings = read_settings(pipeline)
    allow_imports = [allow_imports] if isinstance(allow_imports, str) else allow_imports
    changes: dict[str, Any] = {}
    if separator is not None:
        # What a lower precision costs is known only for the pipeline's own separator.
        changes |= {"fallback": None, "precision": "fp32"}
    if isinstance(separator, str | os.PathLike):
        changes["separator"], separator = os.fspath(separator), None
    elif not (separator is None or separator is False or isinstance(separator, nn.Module)):
        raise ConfigError(f"separator must name weights or be a torch.nn.Module, not {type(separator).__name__}")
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
        denoiser = RELEASES["mossformergan"].home if denoise is True else denoise
        changes["enhance"] = {"denoiser": str(denoiser) if denoiser else None, "loudness": loudness}
    settings = settings.changed(**changes)
    check_votes(settings, allow_imports)
    for name in settings.votes:
        if not settings.scales and not vote_kind(name, settings).is_calibrated:
            raise ConfigError(f"the vote {name} needs the pipeline to name its `scales`. {HOW_TO_FIT_SCALES}")
    given = [str(source) for source in (changes.get("separator"), matcher) if source is not None]
    return assemble(settings, device, given, allow_imports, separator, progress)


def assemble(
    settings: PipelineSettings,
    device: str | torch.device,
    given: Collection[str] = (),
    allow_imports: Collection[str] = (),
    module: nn.Module | Literal[False] | None = None,
    progress: Progress = no_progress,
) -> Pipeline:
    """Loads what the settings name, with any `module` in place of their separator.

    For the `given` weights, which the user chose, `how_to_train` is no help.
    """
    check_votes(settings, allow_imports)
    windowing = Windowing(settings.window_seconds, settings.overlap_seconds, settings.whole_seconds)
    device, warnings = choose_device(device), list[str]()
    if module is None:
        settings, warnings = with_separator_at_hand(settings, progress)
    models, enhance = _Models(settings, device, given, allow_imports), settings.enhance
    # What a recipe writes comes first, so that its absence is reported before anything is downloaded.
    separator = models.separator(module, windowing)
    scales = models.scales()
    router = models.network(enhance.router, "router", "enhance.router", hint=HOW_TO_FIT_ROUTER)
    votes = [models.vote(name, scales) for name in settings.votes]
    denoiser = models.network(enhance.denoiser, "denoiser", "enhance.denoiser, or --denoiser")
    landmarks = FanLandmarks(models.network(settings.fan, "landmarks", "fan, or --fan")) if settings.fan else None
    used = ", ".join(f"{role} {model['source']}" for role, model in models.used.items())
    log.info("Pipeline %s on %s: %s", settings.name, models.device, used)
    enhancer = Enhancer(router, denoiser, _gain_rule(enhance))
    named = {"pipeline": settings.name} | models.used
    return Pipeline(separator, votes, named, settings, enhancer, landmarks, models.provenance, warnings)


@dataclass
class _Models:
    """Loads a pipeline's models, and records each in `used`."""

    settings: PipelineSettings
    device: torch.device
    given: Collection[str]
    allow_imports: Collection[str]
    used: dict[str, Any] = field(default_factory=dict)
    provenance: dict[str, Any] = field(default_factory=dict)

    def separator(self, module: nn.Module | Literal[False] | None, windowing: Windowing) -> WindowedSeparator:
        settings, network = self.settings, None
        if module is None:
            network = self.network(settings.separator, "separator", "separator", hint=settings.how_to_train)
        elif module is not False:
            network, name = module.to(self.device).eval(), f"{type(module).__module__}.{type(module).__qualname__}"
            self.used["separator"] = {"source": "<module>", "architecture": name, "sha256": _digest(module)}
        if self.used.get("separator", {}).get("architecture") == "onnx":
            if settings.precision == "bf16":
                raise ConfigError(f"{settings.separator}: an ONNX file runs as it was exported, and not in bf16")
            if fixed := getattr(network, "fixed_samples", None):
                windowing = windowing.at_most(fixed)
                log.info("%s takes only %g s, which limits the windows", settings.separator, fixed / SAMPLE_RATE)
        return WindowedSeparator(network, windowing, self.device, settings.precision)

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
        self.provenance[key or role] = checkpoint.provenance
        return model.to(self.device)

    def scales(self) -> dict[str, Scale] | None:
        if not self.settings.scales:
            return None
        with model_hint(HOW_TO_FIT_SCALES):
            scales = read_scales(folder := Path(self.settings.scales).expanduser())
        self.used["scales"] = {"source": self.settings.scales, "sha256": sha256(folder / SCALES_FILE)}
        self.provenance["scales"] = json.loads(read_text(folder / SCALES_FILE)).get("provenance", {})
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


def _digest(module: nn.Module) -> str:
    digest = hashlib.sha256(repr(module).encode())
    for tensor in (*module.parameters(), *module.buffers()):
        digest.update(tensor.detach().cpu().contiguous().flatten().view(torch.uint8).numpy())
    return digest.hexdigest()


def _gain_rule(enhance: EnhanceSettings) -> GainRule | None:
    if enhance.loudness is not None:
        return LoudnessGain(enhance.loudness)
    return None if enhance.gain is None else CappedGain(enhance.gain)
