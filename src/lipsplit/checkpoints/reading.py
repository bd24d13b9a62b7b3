"""Checkpoints on the disk: our weights folders, and other projects' files. Reading one never runs code."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lipsplit.checkpoints import espnet
from lipsplit.checkpoints.sources import CONFIG_FILE, RELEASES, TENSORS_FILE, fetch, file_in, with_remedy
from lipsplit.errors import ModelError
from lipsplit.files import atomic_path, read_text, sha256, write_json
from lipsplit.models.registry import ARCHITECTURES
from lipsplit.types import SAMPLE_RATE

if TYPE_CHECKING:
    from torch import Tensor

FORMAT_VERSION = 1
# What TIGER's authors save is their constructor's arguments. For each: our name, and the default that they give it.
TIGER_ARGUMENTS = {
    "out_channels": ("channels", 128),
    "in_channels": ("hidden", 512),
    "num_blocks": ("repeats", 16),
    "upsampling_depth": ("depth", 4),
    "win": ("fft_size", 2048),
    "stride": ("hop", 512),
    "att_n_head": ("heads", 4),
    "att_hid_chan": ("query_channels", 4),
    "num_sources": ("sources", 2),
}
TIGER_SIGNATURE, TIGER_DEFAULT_RATE = {"num_blocks", "upsampling_depth"}, 44_100


@dataclass(frozen=True)
class Checkpoint:
    """A network's weights, with what is needed to build it.

    Attributes:
        model: The description that `build_model` takes: an `architecture` or a `_target_`, and its arguments.
        sha256: Of the file of tensors.
        provenance: What the trainer recorded of the data, the parent weights and the score. Empty if unknown.
    """

    source: str
    model: dict[str, Any]
    tensors: dict[str, Tensor]
    sha256: str
    provenance: dict[str, Any] = field(default_factory=dict)


def write_checkpoint(
    folder: Path, model: Mapping[str, Any], tensors: Mapping[str, Tensor], provenance: Mapping[str, Any] | None = None
) -> None:
    """Writes a weights folder: `model.safetensors` beside `config.json`."""
    import safetensors.torch

    config = {"format_version": FORMAT_VERSION, "model": model}
    write_json(folder / CONFIG_FILE, config | ({"provenance": provenance} if provenance else {}))
    # Copied, since safetensors refuses tensors that share memory, as tied weights do.
    copies = {key: tensor.detach().cpu().contiguous().clone() for key, tensor in tensors.items()}
    with atomic_path(folder / TENSORS_FILE) as scratch:
        scratch.write_bytes(safetensors.torch.save(copies))


def read_checkpoint(source: str | Path, role: str | None = None, setting: str | None = None) -> Checkpoint:
    """Reads shipped weights (`lipsplit:NAME`), a weights folder, a run folder's best weights, or a hub id.

    An ESPnet TF-GridNet is its `.pth` file, or the folder or hub id that holds it. Where the `role` has a public
    release, `source` may likewise be its makers' file; errors then name the `setting` that gave `source`.
    """
    name = _released_architecture(role)
    if name is None:
        found = fetch(source, [CONFIG_FILE, TENSORS_FILE, *espnet.HUB_PATTERNS])
        if found.is_dir() and not (found / TENSORS_FILE).is_file():
            found = espnet.find_weights(found) or found
        if found.suffix != ".pth" or found.is_dir():
            return _read_folder(found, str(source))
        return Checkpoint(str(source), *espnet.convert(found, read_tensors(found)), sha256(found))
    release = RELEASES[name]
    try:
        found = fetch(source, [release.file] if source == release.home else [release.file, CONFIG_FILE, TENSORS_FILE])
        if found.is_dir() and not (found / TENSORS_FILE).is_file():
            found = file_in(found, release.file, source)
    except ModelError as error:
        raise with_remedy(error, release, setting or f"the {role}'s weights") from error
    if found.is_dir():
        return _read_folder(found, str(source))
    tensors = {key: x for key, x in read_tensors(found).items() if not key.startswith(release.training_only)}
    return Checkpoint(str(source), {"architecture": name}, tensors, sha256(found))


def read_tensors(path: Path) -> dict[str, Tensor]:
    """A state dict from a `.safetensors` file or a PyTorch one, out of any wrapper that training put around it."""
    import safetensors.torch
    import torch

    try:
        if path.suffix == ".safetensors":
            # Not mapped into memory: on Windows that would keep a trainer from replacing the file.
            return safetensors.torch.load(path.read_bytes())
        tensors = torch.load(path, map_location="cpu", weights_only=True)
        for wrapper in ("state_dict", "model_state_dict", "model"):
            tensors = tensors.get(wrapper, tensors)
        return {key.removeprefix("module."): tensor for key, tensor in tensors.items()}
    except OSError as error:
        raise ModelError(f"{path}: the weights cannot be read ({error.strerror})") from error
    except Exception as error:  # A damaged pickle can raise anything.
        raise ModelError(
            f"{path}: the weights cannot be read; the file is damaged, or holds more than tensors "
            f"({type(error).__name__})"
        ) from error


def _released_architecture(role: str | None) -> str | None:
    """The role's architecture whose makers publish a bare file of tensors, with no config."""
    names = (name for name, architecture in ARCHITECTURES.items() if architecture.role == role)
    return next((name for name in names if name in RELEASES and not RELEASES[name].also), None)


def _read_folder(folder: Path, source: str) -> Checkpoint:
    if folder.name in (CONFIG_FILE, TENSORS_FILE):
        folder = folder.parent
    for name in (CONFIG_FILE, TENSORS_FILE):
        if not (folder / name).is_file():
            raise ModelError(f"{source}: has no {name}; weights are a folder with {CONFIG_FILE} and {TENSORS_FILE}")
    try:
        config = json.loads(read_text(folder / CONFIG_FILE))
    except ValueError as error:
        raise ModelError(f"{source}: {CONFIG_FILE} cannot be read ({error})") from error
    tensors = read_tensors(folder / TENSORS_FILE)
    if isinstance(config, dict) and config.keys() >= TIGER_SIGNATURE:
        config = _from_tiger(config, source)
        # Their trainer's checkpoints have this prefix; their hub repositories do not.
        tensors = {key.removeprefix("audio_model."): tensor for key, tensor in tensors.items()}
    if not isinstance(config, dict) or not isinstance(config.get("model"), dict):
        raise ModelError(f"{source}: {CONFIG_FILE} does not describe a lipsplit model")
    if (version := config.get("format_version")) != FORMAT_VERSION:
        raise ModelError(f"{source}: has format version {version}, and this lipsplit reads {FORMAT_VERSION}")
    return Checkpoint(source, config["model"], tensors, sha256(folder / TENSORS_FILE), config.get("provenance", {}))


def _from_tiger(config: dict[str, Any], source: str) -> dict[str, Any]:
    if (rate := config.get("sample_rate", TIGER_DEFAULT_RATE)) != SAMPLE_RATE:
        raise ModelError(f"{source}: is a TIGER for audio at {rate} Hz, and lipsplit separates at {SAMPLE_RATE} Hz")
    arguments = {ours: config.get(theirs, default) for theirs, (ours, default) in TIGER_ARGUMENTS.items()}
    return {"format_version": FORMAT_VERSION, "model": {"architecture": "tiger", **arguments}}
