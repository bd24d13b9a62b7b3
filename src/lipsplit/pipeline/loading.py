"""From a pipeline's settings to its models."""

import logging
from pathlib import Path
from typing import Any

import torch
from torch import nn

from lipsplit.associate.evidence import Vote
from lipsplit.associate.lips import LipScorer
from lipsplit.associate.rules import Rules
from lipsplit.associate.voice import VoiceScorer
from lipsplit.errors import ConfigError, ModelError
from lipsplit.models.registry import load_model
from lipsplit.pipeline.pipeline import Pipeline
from lipsplit.pipeline.settings import choose_device, read_settings
from lipsplit.separate.streams import WindowedSeparator
from lipsplit.separate.windows import Windowing

# For each vote, the role of its model and what scores with it.
SCORERS: dict[str, tuple[str, Any]] = {"lips": ("matcher", LipScorer), "voice": ("voiceprint", VoiceScorer)}

log = logging.getLogger(__name__)


def load(
    pipeline: Any = "default",
    *,
    separator: str | Path | None = None,
    matcher: str | Path | None = None,
    device: str | torch.device = "auto",
) -> Pipeline:
    """Loads a pipeline's models.

    Args:
        pipeline: The name of a shipped pipeline, a YAML file, or a mapping of the same settings.
        separator, matcher: Other weights than the pipeline's: a run folder, a weights folder or a hub id.
        device: Where the networks run. "auto" is CUDA if there is a GPU.
    """
    settings, chosen = read_settings(pipeline, separator, matcher), choose_device(device)
    models: dict[str, Any] = {"pipeline": settings.name}

    def network(source: str, role: str) -> nn.Module:
        try:
            model, checkpoint = load_model(source, role)
        except ModelError as error:
            if settings.how_to_train is None or source in map(str, (separator, matcher)):
                raise
            raise ModelError(f"{error}. {settings.how_to_train}") from error
        architecture = checkpoint.model["architecture"]
        models[role] = {"source": source, "architecture": architecture, "sha256": checkpoint.sha256}
        return model.to(chosen)

    windowing = Windowing(settings.window_seconds, settings.overlap_seconds)
    separating = WindowedSeparator(network(settings.separator, "separator"), windowing, chosen)
    try:
        rules, votes = Rules(**settings.rules), []
        for name, vote in settings.votes.items():
            if name not in SCORERS:
                raise ConfigError(f"the vote {name} is unknown; there are {', '.join(SCORERS)}")
            role, scorer = SCORERS[name]
            votes.append(Vote(name, scorer(network(vote.weights, role), **vote.options), vote.weight, vote.calibrated))
    except TypeError as error:
        raise ConfigError(f"the pipeline {settings.name} has an unknown setting ({error})") from error
    used = ", ".join(f"{role} {model['source']}" for role, model in models.items() if role != "pipeline")
    log.info("Pipeline %s on %s: %s", settings.name, chosen, used)
    return Pipeline(separating, votes, rules, models, settings)
