"""Building a pipeline's votes from their settings."""

import dataclasses
import typing
from collections.abc import Collection, Mapping
from dataclasses import MISSING, fields, is_dataclass
from typing import Any, NamedTuple

from pydantic import create_model

from lipsplit.associate.fusion import Vote, likelihood_ratio_fusion, mean_fusion, scaled_margin_fusion
from lipsplit.associate.votes.base import UNCALIBRATED, Calibration
from lipsplit.associate.votes.keypoints import KeypointScorer
from lipsplit.associate.votes.lips import LipScorer
from lipsplit.associate.votes.scales import Scale
from lipsplit.associate.votes.speaker import SpeakerScorer
from lipsplit.associate.votes.sync import SyncScorer
from lipsplit.associate.votes.voice import VoiceScorer
from lipsplit.errors import ConfigError, ModelError
from lipsplit.models.registry import check_imports, import_class
from lipsplit.pipeline.settings import PipelineSettings
from lipsplit.settings import Settings, validate

OWN_VOTES = "lipsplit.associate.votes"


class VoteKind(NamedTuple):
    """A scorer's dataclass, and the role of the model that it takes as its field `model`, if any."""

    scorer: Any
    role: str | None = None

    @property
    def is_calibrated(self) -> bool:
        """Whether training gave it a calibration. One that has none needs the pipeline's `scales`."""
        return hasattr(self.scorer, "calibration")


VOTE_KINDS = {
    "lips": VoteKind(LipScorer, "matcher"),
    "voice": VoteKind(VoiceScorer, "voiceprint"),
    "voiceprint": VoteKind(SpeakerScorer, "speaker embedding"),
    "stable_syncnet": VoteKind(SyncScorer, "stable syncnet"),
    "syncnet": VoteKind(SyncScorer, "syncnet"),
    "keypoints": VoteKind(KeypointScorer),
}


def vote_kind(name: str, settings: PipelineSettings) -> VoteKind:
    if target := settings.votes[name].target:
        scorer = import_class(target)
        if not (is_dataclass(scorer) and hasattr(scorer, "score") and hasattr(scorer, "needs_voices")):
            raise ConfigError(f"votes.{name}: {target} must be a dataclass with `needs_voices` and `score`")
        takes_model = any(field.name == "model" for field in fields(scorer))
        return VoteKind(scorer, getattr(scorer, "role", "matcher") if takes_model else None)
    kind = settings.votes[name].kind or name
    if kind not in VOTE_KINDS:
        raise ConfigError(f"votes.{name}: the kind {kind} is unknown; there are {', '.join(VOTE_KINDS)}")
    return VOTE_KINDS[kind]


def check_votes(settings: PipelineSettings, allow_imports: Collection[str]) -> None:
    """Finds what is wrong with the votes' settings. It comes before any other use of them, as that may import code."""
    for name, vote in settings.votes.items():
        try:
            check_imports({"_target_": vote.target}, [OWN_VOTES, *allow_imports])
        except ModelError as error:
            raise ConfigError(f"the vote {name} {error}") from error
    if all(vote_kind(name, settings).scorer.needs_voices for name in settings.votes):
        raise ConfigError(f"the pipeline {settings.name} has no vote that looks at the faces")
    for name, vote in settings.votes.items():
        role = vote_kind(name, settings).role
        if (role is None) != (vote.weights is None):
            raise ConfigError(f"the vote {name} {'needs' if role else 'takes no'} `weights`")
        if settings.scales and not vote.calibrated:
            raise ConfigError(f"votes.{name}.calibrated=false asks for SFA's fusion, and `scales` for DAVE's")
        _options(name, settings)


def model_key(name: str, settings: PipelineSettings) -> str | None:
    """The key of a vote's model in `Pipeline.models`: its role, followed by the vote's name if that is not its kind."""
    role = vote_kind(name, settings).role
    is_plain = not settings.votes[name].target and settings.votes[name].kind in (None, name)
    return role if role is None or is_plain else f"{role} {name}"


def vote_identity(name: str, settings: PipelineSettings, models: Mapping[str, Any]) -> dict[str, Any]:
    """What a vote's fitted scale holds for."""
    key = model_key(name, settings)
    return {"sha256": key and models[key]["sha256"], "options": settings.votes[name].options}


def build_vote(name: str, settings: PipelineSettings, model: Any, scale: Scale | None) -> Vote:
    """The vote with its fusion rule: DAVE's if it has a fitted `scale`, SFA's if it is not `calibrated`, or ours."""
    kind, vote = vote_kind(name, settings), settings.votes[name]
    scorer = kind.scorer(**({"model": model} if kind.role else {}), **_options(name, settings))
    calibration = scorer.calibration if kind.is_calibrated else UNCALIBRATED
    if scale is None:
        return Vote(name, scorer, vote.weight, calibration, likelihood_ratio_fusion if vote.calibrated else mean_fusion)
    if not kind.is_calibrated:
        # The visual votes all see the same lips, so their likelihood ratios are averaged and not added.
        visual = [other for other in settings.votes if not vote_kind(other, settings).scorer.needs_voices]
        calibration = Calibration(scale.slope / sum(settings.votes[other].weight for other in visual), scale.threshold)
    return Vote(name, scorer, vote.weight, calibration, scaled_margin_fusion, scale.margin)


def _options(name: str, settings: PipelineSettings) -> dict[str, Any]:
    """A vote's options, validated against its scorer's fields."""
    scorer = vote_kind(name, settings).scorer
    hints = typing.get_type_hints(scorer, include_extras=True)
    options: dict[str, Any] = {
        field.name: (hints[field.name], _default(field)) for field in fields(scorer) if field.name != "model"
    }
    schema = create_model("Options", __base__=Settings, **options)
    return dict(validate(schema, settings.votes[name].options, f"votes.{name}.options"))


def _default(field: dataclasses.Field[Any]) -> Any:
    if field.default_factory is not MISSING:
        return field.default_factory()
    return ... if field.default is MISSING else field.default
