"""Weights as `model.safetensors` beside `config.json`. Neither can run code."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from lipsplit.errors import ModelError
from lipsplit.files import WEIGHTS, atomic_path, is_hub_id, write_json
from lipsplit.types import SAMPLE_RATE

FORMAT_VERSION = 1
CONFIG_FILE, TENSORS_FILE = "config.json", "model.safetensors"
BEST_OF_RUN = "best"
SHIPPED_PREFIX = "lipsplit:"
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
    """`model` is the network's architecture and arguments; `sha256` is that of the tensors' file."""

    source: str
    model: dict[str, Any]
    tensors: dict[str, Tensor]
    sha256: str


def read_checkpoint(source: str | Path) -> Checkpoint:
    """Reads shipped weights (`lipsplit:NAME`), a weights folder, a run folder's best weights, or a hub id."""
    folder = _locate(str(source))
    for name in (CONFIG_FILE, TENSORS_FILE):
        if not (folder / name).is_file():
            raise ModelError(f"{source}: has no {name}; weights are a folder with {CONFIG_FILE} and {TENSORS_FILE}")
    try:
        config = json.loads((folder / CONFIG_FILE).read_bytes())
        content = (folder / TENSORS_FILE).read_bytes()
        tensors = safetensors.torch.load(content)
    except (OSError, ValueError, safetensors.SafetensorError) as error:
        raise ModelError(f"{source}: the weights cannot be read ({error})") from error
    if isinstance(config, dict) and config.keys() >= TIGER_SIGNATURE:
        config = _from_tiger(config, source)
        # Their trainer's checkpoints have this prefix; their hub repositories do not.
        tensors = {key.removeprefix("audio_model."): tensor for key, tensor in tensors.items()}
    if not isinstance(config, dict) or not isinstance(config.get("model"), dict):
        raise ModelError(f"{source}: {CONFIG_FILE} does not describe a lipsplit model")
    if (version := config.get("format_version")) != FORMAT_VERSION:
        raise ModelError(f"{source}: has format version {version}, and this lipsplit reads {FORMAT_VERSION}")
    return Checkpoint(str(source), config["model"], tensors, hashlib.sha256(content).hexdigest())


def write_checkpoint(folder: Path, model: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> None:
    write_json(folder / CONFIG_FILE, {"format_version": FORMAT_VERSION, "model": model})
    with atomic_path(folder / TENSORS_FILE) as scratch:
        scratch.write_bytes(safetensors.torch.save({key: x.cpu().contiguous() for key, x in tensors.items()}))


def _from_tiger(config: dict[str, Any], source: str | Path) -> dict[str, Any]:
    if (rate := config.get("sample_rate", TIGER_DEFAULT_RATE)) != SAMPLE_RATE:
        raise ModelError(f"{source}: is a TIGER for audio at {rate} Hz, and lipsplit separates at {SAMPLE_RATE} Hz")
    arguments = {ours: config.get(theirs, default) for theirs, (ours, default) in TIGER_ARGUMENTS.items()}
    return {"format_version": FORMAT_VERSION, "model": {"architecture": "tiger", **arguments}}


def _locate(source: str) -> Path:
    shipped = source.startswith(SHIPPED_PREFIX)
    folder = WEIGHTS / source.removeprefix(SHIPPED_PREFIX) if shipped else Path(source).expanduser()
    if folder.is_dir():
        return folder / BEST_OF_RUN if (folder / BEST_OF_RUN).is_dir() else folder
    if not is_hub_id(source):
        raise ModelError(f"{source}: no such folder of weights")

    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(source, allow_patterns=[CONFIG_FILE, TENSORS_FILE]))
    except Exception as error:  # The client raises whatever its HTTP library does.
        reason = str(error).strip().partition("\n")[0]
        raise ModelError(f"{source}: is not a folder, and the Hugging Face hub does not serve it ({reason})") from error
