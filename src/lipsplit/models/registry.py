"""Building networks by name. A checkpoint chooses among these, and so can never name code of its own."""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import nn

from lipsplit.checkpoints.folder import Checkpoint, read_checkpoint
from lipsplit.errors import ModelError


class Architecture(NamedTuple):
    """Imported on demand, as some networks need libraries that are slow to import or optional."""

    role: str
    module: str
    name: str


ARCHITECTURES = {
    "tfgridnet": Architecture("separator", "lipsplit.models.separators.tfgridnet", "TFGridNet"),
    "tiger": Architecture("separator", "lipsplit.models.separators.tiger", "Tiger"),
    "avclip": Architecture("matcher", "lipsplit.models.matchers.avclip", "AVClip"),
    "lip_landmarks": Architecture("video encoder", "lipsplit.models.matchers.lip_encoder", "LipLandmarkEncoder"),
    "lip_pixels": Architecture("video encoder", "lipsplit.models.matchers.pixel_encoder", "LipPixelEncoder"),
    "wavlm": Architecture("audio encoder", "lipsplit.models.matchers.wavlm", "WavLMEncoder"),
    "log_mel": Architecture("audio encoder", "lipsplit.models.matchers.mel_encoder", "LogMelEncoder"),
    "voiceprint": Architecture("voiceprint", "lipsplit.models.speakers.voiceprint", "Voiceprint"),
    "wespeaker": Architecture("speaker embedding", "lipsplit.models.speakers.wespeaker", "WeSpeakerResNet"),
    "syncnet": Architecture("syncnet", "lipsplit.models.matchers.syncnet", "SyncNet"),
    "stable_syncnet": Architecture("stable syncnet", "lipsplit.models.matchers.stable_syncnet", "StableSyncNet"),
    "fan": Architecture("landmarks", "lipsplit.models.fan", "FAN"),
    "scene_router": Architecture("router", "lipsplit.models.enhancers.scene_router", "SceneRouter"),
    "mossformergan": Architecture("denoiser", "lipsplit.models.enhancers.mossformergan", "MossFormerGAN"),
}
# In a description, marks random weights that were saved only to try a recipe's commands.
STAND_IN = "stand_in"


def build_model(description: Mapping[str, Any], role: str) -> nn.Module:
    """Builds `{"architecture": NAME, **arguments}`, with fresh weights."""
    arguments = dict(description)
    name = arguments.pop("architecture", None)
    arguments.pop(STAND_IN, None)
    if not isinstance(name, str) or name not in ARCHITECTURES:
        known = ", ".join(key for key, architecture in ARCHITECTURES.items() if architecture.role == role)
        raise ModelError(f"the architecture {name!r} is unknown; a {role} is one of: {known}")
    architecture = ARCHITECTURES[name]
    if architecture.role != role:
        raise ModelError(f"{name} is a {architecture.role}, not a {role}")
    network = getattr(import_module(architecture.module), architecture.name)
    try:
        return network(**arguments)
    except (TypeError, ValueError) as error:
        raise ModelError(f"{name} cannot be built from these settings ({error})") from error


def load_model(source: str | Path, role: str) -> tuple[nn.Module, Checkpoint]:
    """The trained network in evaluation mode, and the checkpoint that it came from."""
    checkpoint = read_checkpoint(source)
    try:
        model = build_model(checkpoint.model, role)
    except ModelError as error:
        raise ModelError(f"{source}: {error}") from error
    load_weights(model, checkpoint)
    return model.eval(), checkpoint


def load_weights(model: nn.Module, checkpoint: Checkpoint) -> None:
    """Every tensor must be there, fit and be finite."""
    try:
        model.load_state_dict(checkpoint.tensors)
    except RuntimeError as error:
        detail = str(error).splitlines()[1].strip()[:200]
        raise ModelError(f"{checkpoint.source}: the tensors do not fit the model ({detail})") from error
    if not all(torch.isfinite(tensor).all() for tensor in checkpoint.tensors.values()):
        raise ModelError(f"{checkpoint.source}: has weights that are not finite")
