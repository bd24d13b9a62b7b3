"""What AV-CLIP's frozen backbones make of each piece, kept on disk so that it is computed once and not every epoch."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from lipsplit.data.datasets.av_examples import Piece, PieceReader
from lipsplit.data.preparation import cache_lock, in_workers
from lipsplit.errors import ConfigError, LipsplitError
from lipsplit.files import atomic_path, read_text, write_json
from lipsplit.models.matchers.avclip import AVClip
from lipsplit.models.matchers.pretrained_encoder import PretrainedEncoder
from lipsplit.progress import Progress

FORMAT_VERSION = 1
KEY_FILE = "key.json"
TRAINED_PARTS = {"width", "transformer", "window_frames"}  # Settings that come after the backbone.


def is_frozen(encoder: nn.Module) -> bool:
    return isinstance(encoder, PretrainedEncoder) and encoder.frozen


def claim(folder: Path, model: AVClip, description: Mapping[str, Any]) -> None:
    """Marks the cache as these backbones', or checks that it is."""
    key: dict[str, Any] = {"format_version": FORMAT_VERSION}
    for side in ("audio", "video"):
        encoder = model.get_submodule(side)
        key[f"{side} settings"] = {
            name: value for name, value in description[side].items() if name not in TRAINED_PARTS
        }
        key[f"{side} weights"] = _digest(encoder.get_submodule("backbone")) if is_frozen(encoder) else None
    with cache_lock(folder):
        if not (folder / KEY_FILE).exists():
            write_json(folder / KEY_FILE, key)
    try:
        found = dict(json.loads(read_text(folder / KEY_FILE)))
    except ValueError, TypeError:
        found = {}
    if stale := [name for name in key if found.get(name) != key[name]]:
        raise ConfigError(
            f"{folder}: holds features made with other {stale[0]}; delete it, or choose another data.features"
        )


@torch.no_grad()
def fill(
    folder: Path, pieces: Sequence[Piece], read: PieceReader, model: AVClip, workers: int, progress: Progress
) -> None:
    """For an encoder that is being trained, its input is kept, which still saves decoding the video."""
    device = model.calibration.device

    def kept(encoder: Any, inputs: Tensor, valid: Tensor) -> Tensor:
        if not is_frozen(encoder):
            return inputs
        return encoder.extract(inputs[None].to(device), valid[None].to(device))[0].half().cpu()

    due = [piece for piece in pieces if not piece.file_in(folder).exists()]
    for done, (piece, signals) in enumerate(zip(due, in_workers(read, due, workers), strict=True), 1):
        if isinstance(signals, LipsplitError):
            raise signals
        audio = kept(model.audio, signals.audio, torch.ones_like(signals.seen))
        arrays = {"audio": audio, "video": kept(model.video, signals.video, signals.seen), "seen": signals.seen}
        with atomic_path(piece.file_in(folder)) as scratch:
            scratch.write_bytes(safetensors.torch.save(arrays))
        progress("Caching the frozen features", done, len(due))


def _digest(network: nn.Module) -> str:
    digest = hashlib.sha256()
    for _, tensor in sorted(network.state_dict().items()):
        digest.update(tensor.cpu().contiguous().numpy().tobytes())
    return digest.hexdigest()
