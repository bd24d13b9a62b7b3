"""Building a network from its description: `{"architecture": NAME, ...}` or `{"_target_": CLASS, ...}`."""

from collections.abc import Collection, Iterator, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from lipsplit.errors import ModelError

if TYPE_CHECKING:
    from torch import nn

TARGET = "_target_"
OWN_MODELS = "lipsplit.models"
PLUGIN_GROUP = "lipsplit.plugins"


class Architecture(NamedTuple):
    """What a network is for, and its class under `lipsplit.models`, which is imported only when it is built."""

    role: str
    path: str


# Stored weights use these names, so that a class can move.
ARCHITECTURES = {
    "tfgridnet": Architecture("separator", "separators.tfgridnet.TFGridNet"),
    "tiger": Architecture("separator", "separators.tiger.Tiger"),
    "avclip": Architecture("matcher", "matchers.avclip.AVClip"),
    "lip_landmarks": Architecture("video encoder", "matchers.lip_encoder.LipLandmarkEncoder"),
    "lip_pixels": Architecture("video encoder", "matchers.pixel_encoder.LipPixelEncoder"),
    "wavlm": Architecture("audio encoder", "matchers.wavlm.WavLMEncoder"),
    "lip_motion": Architecture("video encoder", "matchers.lip_encoder.LipMotionEncoder"),
    "whisper_encoder": Architecture("audio encoder", "matchers.whisper_encoder.WhisperEncoder"),
    "log_mel": Architecture("audio encoder", "matchers.mel_encoder.LogMelEncoder"),
    "voiceprint": Architecture("voiceprint", "speakers.voiceprint.Voiceprint"),
    "wespeaker": Architecture("speaker embedding", "speakers.wespeaker.WeSpeakerResNet"),
    "syncnet": Architecture("syncnet", "matchers.syncnet.SyncNet"),
    "stable_syncnet": Architecture("stable syncnet", "matchers.stable_syncnet.StableSyncNet"),
    "fan": Architecture("landmarks", "fan.FAN"),
    "scene_router": Architecture("router", "enhancers.scene_router.SceneRouter"),
    "mossformergan": Architecture("denoiser", "enhancers.mossformergan.MossFormerGAN"),
    "utmosv2": Architecture("quality predictor", "quality.utmosv2.UTMOSv2"),
}


def build_model(description: Mapping[str, Any], role: str) -> nn.Module:
    """A network with fresh weights. A description that the user did not write must pass `check_imports` first."""
    from torch import nn

    arguments = dict(description)
    arguments.pop("stand_in", None)  # Not an argument, but a mark that version 0.1 put on random weights.
    name, target = arguments.pop("architecture", None), arguments.pop(TARGET, None)
    if name is not None and target is not None:
        raise ModelError(f"a model has an architecture or a {TARGET}, and this one has both: {name} and {target}")
    if target is None:
        target = f"{OWN_MODELS}.{_architecture(name, role).path}"
    else:
        arguments = _with_parts_built(arguments)
    network = import_class(target)
    if not issubclass(network, nn.Module):
        raise ModelError(f"{target} is not a torch.nn.Module")
    try:
        return network(**arguments)
    except (TypeError, ValueError) as error:
        raise ModelError(f"{name or target} cannot be built from these settings ({error})") from error


def check_imports(description: Any, allowed: Collection[str]) -> None:
    """Refuses a `_target_`, at any depth, unless it is one of our models, `allowed`, or an installed plugin's."""
    for target in _targets(description):
        if _is_under(target, [OWN_MODELS, *allowed]):
            continue
        from importlib.metadata import entry_points

        if not _is_under(target, [plugin.module for plugin in entry_points(group=PLUGIN_GROUP)]):
            package = target.partition(".")[0]
            raise ModelError(
                f"needs the code of {target}, which is imported only if you allow it: pass --allow-import {package} "
                f"(allow_imports=[{package}] in a job or in Python), or install it with a {PLUGIN_GROUP} entry point"
            )


def import_class(target: str) -> type:
    """The class `module.Name`, which must be defined in the same top-level package."""
    module, _, name = str(target).rpartition(".")
    try:
        found = getattr(import_module(module), name)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise ModelError(f"{target} cannot be imported ({error}); install it, or put it on PYTHONPATH") from error
    # What an allowed module merely imports is not allowed with it.
    if not isinstance(found, type) or not _is_under(found.__module__, [module.partition(".")[0]]):
        raise ModelError(f"{target} is not a class that its package defines")
    return found


def _architecture(name: Any, role: str) -> Architecture:
    if not isinstance(name, str) or name not in ARCHITECTURES:
        known = ", ".join(key for key, architecture in ARCHITECTURES.items() if architecture.role == role)
        raise ModelError(f"the architecture {name!r} is unknown; a {role} is one of: {known}, or has a {TARGET}")
    if ARCHITECTURES[name].role != role:
        raise ModelError(f"{name} is a {ARCHITECTURES[name].role}, not a {role}")
    return ARCHITECTURES[name]


def _with_parts_built(value: Any) -> Any:
    """An argument may itself be a network with a `_target_`, or hold some, as in Hydra."""
    if isinstance(value, Mapping):
        return build_model(value, "part") if TARGET in value else {k: _with_parts_built(v) for k, v in value.items()}
    return [_with_parts_built(item) for item in value] if isinstance(value, list) else value


def _targets(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        if value.get(TARGET) is not None:
            yield str(value[TARGET])
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _targets(item)


def _is_under(target: str, modules: Collection[str]) -> bool:
    return any(f"{target}.".startswith(f"{module}.") for module in modules)
