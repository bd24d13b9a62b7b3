"""Building AV-CLIP on the public checkpoints of its two backbones."""

import json
import logging
from pathlib import Path
from typing import Any, cast

from torch import nn

from lipsplit.checkpoints.loading import load_weights
from lipsplit.checkpoints.reading import read_tensors
from lipsplit.checkpoints.sources import CONFIG_FILE, RELEASES, TENSORS_FILE, fetch, locate, with_remedy
from lipsplit.errors import ConfigError, LipsplitError, ModelError, model_hint
from lipsplit.files import read_text
from lipsplit.models.matchers.wavlm import FAMILIES, SHAPE_SETTINGS
from lipsplit.models.matchers.whisper_encoder import WHISPER_SHAPE_SETTINGS
from lipsplit.models.registry import build_model

HOW_TO_GET = {
    "audio": f"SFA's audio backbone is at {RELEASES['wavlm_large'].url}",
    "video": f"SFA's video backbone is at {RELEASES['lip_resnet'].url}",
}
STRIDES = [5, 2, 2, 2, 2, 2, 2]
# The checkpoints are older than torch's present form of weight normalisation.
RENAMED = {"weight_g": "parametrizations.weight.original0", "weight_v": "parametrizations.weight.original1"}

log = logging.getLogger(__name__)


def pretrained_avclip(settings: dict[str, Any]) -> tuple[dict[str, Any], nn.Module]:
    """An AV-CLIP whose encoders start from the `pretrained` weights that their settings name, and its description.

    The description holds the backbones' shapes, so that the trained model opens without those files.
    """
    audio, video = dict(settings["audio"]), dict(settings["video"])
    speech_model, resnet = audio.pop("pretrained", None), video.pop("pretrained", None)
    for side, source, frozen in (
        ("audio", speech_model, audio.get("architecture") in ("wavlm", "whisper_encoder")),
        ("video", resnet, video.get("frozen")),
    ):
        if frozen and not source:
            raise ConfigError(f"the {side} backbone is frozen, so it needs model.{side}.pretrained. {HOW_TO_GET[side]}")
    if resnet:
        resnet_file = locate(resnet, "lip_resnet", "model.video.pretrained")
    if speech_model:
        speech_file = _speech_weights(str(speech_model))
        with model_hint(HOW_TO_GET["audio"], LipsplitError):
            audio |= _speech_settings(speech_file.with_name(CONFIG_FILE), audio.get("layers"))
    description = settings | {"audio": audio, "video": video}
    model = cast(Any, build_model(description, "matcher"))
    if speech_model:
        with model_hint(HOW_TO_GET["audio"]):
            _load_speech_model(model.audio.backbone, speech_file)
        log.info("Audio backbone: %s, layer %d", speech_model, audio["layers"])
    if resnet:
        with model_hint(HOW_TO_GET["video"]):
            load_weights(model.video.backbone, read_tensors(resnet_file), resnet_file)
        log.info("Video backbone: %s", resnet)
    return description, model


def _speech_weights(source: str) -> Path:
    """Many repositories have the weights in both formats, and only one is downloaded."""
    try:
        found = fetch(source, [CONFIG_FILE, TENSORS_FILE])
    except ModelError as error:
        raise with_remedy(error, RELEASES["wavlm_large"], "model.audio.pretrained") from error
    if (found / TENSORS_FILE).is_file():
        return found / TENSORS_FILE
    return locate(source, "wavlm_large", "model.audio.pretrained")


def _speech_settings(file: Path, layers: int | None) -> dict[str, Any]:
    """The checkpoint decides the architecture, so that `model.audio.pretrained` alone chooses among them."""
    try:
        config = json.loads(read_text(file))
        family, depth = config["model_type"], config["encoder_layers" if "d_model" in config else "num_hidden_layers"]
    except (ValueError, KeyError, TypeError) as error:
        raise ModelError(f"{file}: does not describe a speech encoder") from error
    if family not in (*FAMILIES, "whisper") or config.get("conv_stride", STRIDES) != STRIDES:
        known = ", ".join(FAMILIES)
        raise ModelError(f"{file}: describes {family}, and not whisper or one of {known} at 50 frames a second")
    if layers is not None and layers not in range(1, depth + 1):
        raise ModelError(f"{file}: has layers 1 to {depth}, so model.audio.layers cannot be {layers}")
    if family == "whisper":
        names, network = WHISPER_SHAPE_SETTINGS, {"architecture": "whisper_encoder", "features": config["d_model"]}
    else:
        names, network = SHAPE_SETTINGS, {"architecture": "wavlm", "family": family, "features": config["hidden_size"]}
    return network | {"layers": layers or depth, "shape": {name: config[name] for name in names if name in config}}


def _load_speech_model(backbone: Any, file: Path) -> None:
    """Every tensor of the backbone must be in the file, whose heads and deeper layers are left out."""
    tensors, wanted, family = {}, backbone.state_dict().keys(), backbone.config.model_type
    prefix = "model.encoder." if family == "whisper" else f"{family}."
    for key, tensor in read_tensors(file).items():
        module, _, name = key.removeprefix(prefix).rpartition(".")
        if (key := f"{module}.{RENAMED.get(name, name)}") in wanted:
            tensors[key] = tensor
    load_weights(backbone, tensors, file)
