"""From a pipeline's settings to its models."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import torch

from lipsplit.associate.costs import Costs
from lipsplit.associate.votes.evidence import Vote
from lipsplit.associate.votes.keypoints import KeypointScorer
from lipsplit.associate.votes.lips import LipScorer
from lipsplit.associate.votes.scales import SCALES_FILE, Scale, read_scales
from lipsplit.associate.votes.speaker import SpeakerScorer
from lipsplit.associate.votes.sync import SyncScorer
from lipsplit.associate.votes.voice import VoiceScorer
from lipsplit.checkpoints.foreign import file_sha256
from lipsplit.checkpoints.releases import MOSSFORMERGAN, RELEASES, load_network
from lipsplit.devices import choose_device
from lipsplit.enhance.chain import Enhancer
from lipsplit.enhance.level import CappedGain, GainRule
from lipsplit.enhance.loudness import LoudnessGain
from lipsplit.errors import ConfigError, ModelError, model_hint
from lipsplit.faces.fan import FanLandmarks
from lipsplit.models.registry import STAND_IN
from lipsplit.pipeline.pipeline import Pipeline
from lipsplit.pipeline.settings import EnhanceSettings, PipelineSettings, read_settings
from lipsplit.separate.streams import WindowedSeparator
from lipsplit.separate.windows import Windowing


class VoteKind(NamedTuple):
    """`role` is that of its model, if it has one. One that `needs_scales` has no calibration of its own."""

    role: str | None
    scorer: Any
    needs_scales: bool = False


SCORERS = {
    "lips": VoteKind("matcher", LipScorer),
    "voice": VoteKind("voiceprint", VoiceScorer),
    "voiceprint": VoteKind("speaker embedding", SpeakerScorer, needs_scales=True),
    "stable_syncnet": VoteKind("stable syncnet", SyncScorer, needs_scales=True),
    "syncnet": VoteKind("syncnet", SyncScorer, needs_scales=True),
    "keypoints": VoteKind(None, KeypointScorer, needs_scales=True),
}
HOW_TO_FIT = {
    "scales": "`lipsplit train experiment=dave_scales` fits them on the challenge's dev set",
    "router": "`lipsplit train experiment=dave_router` fits it on the challenge's dev set",
}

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
) -> Pipeline:
    """Loads a pipeline's models.

    Args:
        pipeline: The name of a shipped pipeline, a YAML file, or a mapping of the same settings.
        separator, matcher: Other weights than the pipeline's: a run folder, a weights folder or a hub id.
        device: Where the networks run. "auto" is CUDA if there is a GPU.
        precision: The separator's, in place of the pipeline's: "fp32", "bf16", or "auto" for bf16 where it is native.
        fan: FAN's weights, which then place the landmarks of every face that is found.
        denoise: Whether MossFormerGAN cleans the voices; or its weights, if they are not to come from the hub.
        loudness: What each track is brought to, in LUFS. It and `denoise` replace the pipeline's own enhancement.
    """
    settings = read_settings(pipeline, separator, matcher)
    settings.precision = precision or settings.precision
    if fan is not None:
        settings.fan = str(fan)
    if denoise or loudness is not None:
        denoiser = MOSSFORMERGAN if denoise is True else str(denoise) if denoise else None
        settings.enhance = EnhanceSettings(denoiser=denoiser, loudness=loudness)
    if not settings.scales and (unscaled := [name for name in settings.votes if _kind(name).needs_scales]):
        raise ConfigError(f"the vote {unscaled[0]} needs the pipeline to name its `scales`. {HOW_TO_FIT['scales']}")
    loaded = assemble(settings, device, [str(source) for source in (separator, matcher) if source is not None])
    if denoise and loaded.models["denoiser"].get("random_weights"):
        release = RELEASES["denoiser"]
        raise ModelError(f"{denoise}: has random weights; denoising needs {release.file} from {release.address}")
    return loaded


def assemble(settings: PipelineSettings, device: str | torch.device, given: Collection[str] = ()) -> Pipeline:
    """`given` are the weights that the user chose, for which the pipeline's `how_to_train` is no help."""
    if all(_kind(name).scorer.needs_voices for name in settings.votes):
        raise ConfigError(f"the pipeline {settings.name} has no vote that looks at the faces")
    windowing = Windowing(settings.window_seconds, settings.overlap_seconds)
    models, enhance = _Models(settings, choose_device(device), given), settings.enhance
    # What a recipe writes comes first, so that its absence is reported before anything is downloaded.
    separator = models.network(settings.separator, "separator")
    separating = WindowedSeparator(separator, windowing, models.device, settings.precision)
    scales, router = models.scales(), models.network(enhance.router, "router")
    try:
        rules, votes = Costs(**settings.rules), [_vote(name, models, scales) for name in settings.votes]
    except TypeError as error:
        raise ConfigError(f"the pipeline {settings.name} has an unknown setting ({error})") from error
    enhancer = Enhancer(router, models.network(enhance.denoiser, "denoiser"), _gain_rule(enhance))
    landmarks = FanLandmarks(models.network(settings.fan, "landmarks")) if settings.fan else None
    used = ", ".join(f"{role} {model['source']}" for role, model in models.used.items())
    log.info("Pipeline %s on %s: %s", settings.name, models.device, used)
    if random := [role for role, model in models.used.items() if model.get("random_weights")]:
        log.warning("these are stand-ins with random weights, so the results mean nothing: %s", ", ".join(random))
    return Pipeline(separating, votes, rules, {"pipeline": settings.name} | models.used, settings, enhancer, landmarks)


def vote_identity(name: str, settings: PipelineSettings, models: Mapping[str, Any]) -> dict[str, Any]:
    """What a vote's scale holds for."""
    role = _kind(name).role
    return {"sha256": role and models[role]["sha256"], "options": settings.votes[name].options}


@dataclass
class _Models:
    """Loads them, and notes each one that is `used`."""

    settings: PipelineSettings
    device: torch.device
    given: Collection[str]
    used: dict[str, Any] = field(default_factory=dict)

    def network(self, source: str | None, role: str) -> Any:
        if source is None:
            return None
        ours = role not in RELEASES and source not in self.given
        with model_hint(HOW_TO_FIT.get(role, self.settings.how_to_train) if ours else None):
            model, description, sha256 = load_network(source, role)
        self.used[role] = {"source": source, "architecture": description["architecture"], "sha256": sha256}
        if description.get(STAND_IN):
            self.used[role]["random_weights"] = True
        return model.to(self.device)

    def scales(self) -> dict[str, Scale] | None:
        if not self.settings.scales:
            return None
        with model_hint(HOW_TO_FIT["scales"]):
            scales = read_scales(folder := Path(self.settings.scales).expanduser())
        self.used["scales"] = {"source": self.settings.scales, "sha256": file_sha256(folder / SCALES_FILE)}
        return scales


def _kind(name: str) -> VoteKind:
    if name not in SCORERS:
        raise ConfigError(f"the vote {name} is unknown; there are {', '.join(SCORERS)}")
    return SCORERS[name]


def _vote(name: str, models: _Models, scales: Mapping[str, Scale] | None) -> Vote:
    settings, kind = models.settings, _kind(name)
    vote = settings.votes[name]
    if (kind.role is None) != (vote.weights is None):
        raise ConfigError(f"the vote {name} {'needs' if kind.role else 'takes no'} `weights`")
    scorer = kind.scorer(*([models.network(vote.weights, kind.role)] if kind.role else []), **vote.options)
    if scales is None:
        return Vote(name, scorer, vote.weight, vote.calibrated)
    if name not in scales or scales[name].fitted_for != vote_identity(name, settings, models.used):
        raise ModelError(
            f"{settings.scales}: was not fitted for the vote {name} with these weights and options. "
            f"{HOW_TO_FIT['scales']}, given the same pipeline.* overrides"
        )
    if kind.needs_scales:
        # The votes that watch the lips all see the same thing, so their likelihood ratios are averaged and not added.
        watching = sum(other.weight for key, other in settings.votes.items() if not _kind(key).scorer.needs_voices)
        scorer = replace(scorer, calibration=(scales[name].slope / watching, scales[name].threshold))
    return Vote(name, scorer, vote.weight, calibrated=False, scale=scales[name].margin)


def _gain_rule(enhance: EnhanceSettings) -> GainRule | None:
    if enhance.loudness is not None:
        return LoudnessGain(enhance.loudness)
    return None if enhance.gain is None else CappedGain(enhance.gain)
