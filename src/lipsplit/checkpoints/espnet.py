"""ESPnet's TF-GridNet checkpoints: a `.pth` file beside the `config.yaml` of its experiment."""

import logging
import math
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from lipsplit.errors import ModelError, first_line
from lipsplit.files import read_text
from lipsplit.types import SAMPLE_RATE

if TYPE_CHECKING:
    from torch import Tensor

CONFIG_FILE = "config.yaml"
HUB_PATTERNS = ("exp*/*/config.yaml", "exp*/*/*.pth")
BEST_PATTERNS = ("valid.*.ave.pth", "valid.*.best.pth", "*.pth")
VERSIONS = {"tfgridnet": 1, "tfgridnetv2": 2}
# For each of ESPnet's arguments: our name, and the default that they give it.
ARGUMENTS = {
    "n_srcs": ("sources", 2),
    "n_fft": ("fft_size", 128),
    "stride": ("hop", 64),
    "window": ("window", "hann"),
    "n_layers": ("blocks", 6),
    "lstm_hidden_units": ("hidden", 192),
    "attn_n_head": ("heads", 4),
    "emb_dim": ("channels", 48),
    "emb_ks": ("kernel", 4),
    "emb_hs": ("stride", 1),
}
FIXED_ARGUMENTS = {"n_imics": 1, "activation": "prelu", "eps": 1e-5}

log = logging.getLogger(__name__)


def find_weights(folder: Path) -> Path | None:
    """The weights in an experiment's folder, or in a model as ESPnet packs it. None if this is neither."""
    for config in (folder / CONFIG_FILE, *sorted(folder.glob(HUB_PATTERNS[0]))):
        for pattern in BEST_PATTERNS if config.is_file() else ():
            found = sorted(config.parent.glob(pattern))
            if len(found) > 1:
                raise ModelError(f"{config.parent}: has {', '.join(path.name for path in found[:3])}; name one file")
            if found:
                return found[0]
    return None


def convert(weights: Path, tensors: dict[str, Tensor]) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """Our description of the network, and its tensors under the names that `TFGridNet` has."""
    path = weights.with_name(CONFIG_FILE)
    if not path.is_file():
        raise ModelError(
            f"{weights}: tensors alone do not describe a network. Give a weights folder or a run folder, or put the "
            f"{CONFIG_FILE} of an ESPnet TF-GridNet beside the file"
        )
    try:
        text = read_text(path)
        config = yaml.safe_load(text)
        kind, given = config["separator"], dict(config.get("separator_conf") or {})
    except (yaml.YAMLError, KeyError, TypeError, ValueError) as error:
        raise ModelError(f"{path}: does not describe an ESPnet separator ({first_line(error)})") from error
    if kind not in VERSIONS:
        raise ModelError(f"{path}: describes {kind}, and only {' and '.join(VERSIONS)} are read. Export it to ONNX")
    for name, value in FIXED_ARGUMENTS.items():
        if given.get(name, value) not in (value, "1e-5", "1e-05"):  # YAML reads those two as text.
            raise ModelError(f"{path}: has {name}: {given[name]}, and only {value} is supported")
    description = {ours: given.get(theirs, default) for theirs, (ours, default) in ARGUMENTS.items()}
    description |= {
        "query_channels": math.ceil(given.get("attn_approx_qk_dim", 512) / (description["fft_size"] // 2 + 1)),
        "version": VERSIONS[kind],
        "sample_rate": _sample_rate(text, path),
    }
    tensors = {key.removeprefix("separator."): tensor for key, tensor in tensors.items()}
    return {"architecture": "tfgridnet"} | description, _heads_joined(tensors) if kind == "tfgridnet" else tensors


def _sample_rate(config: str, path: Path) -> int:
    """Only the name of the statistics' folder gives it: the key `sample_rate` is 8000 unless someone set it."""
    if found := re.search(r"enh_stats_(\d+)(k?)", config):
        return int(found[1]) * (1000 if found[2] else 1)
    log.info("%s names no folder such as enh_stats_8k, so the network is taken to be for %d Hz", path, SAMPLE_RATE)
    return SAMPLE_RATE


def _heads_joined(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """The first version has layers for each attention head, which the second holds in one tensor."""
    import torch

    joined, by_head = {}, dict[str, dict[int, "Tensor"]]()
    for key, tensor in tensors.items():
        if head := re.fullmatch(r"(.*)attn_conv_([QKV])_(\d+)\.(\d)\.(\w+)", key):
            block, kind, number, layer, name = head.groups()
            module = {"0": f"attn_conv_{kind}", "1": f"attn_norm_{kind}.act"}.get(layer, f"attn_norm_{kind}")
            by_head.setdefault(f"{block}{module}.{name}", {})[int(number)] = tensor
        elif norm := re.fullmatch(r"(.*_norm)\.(gamma|beta)", key):
            joined[f"{norm[1]}.{'weight' if norm[2] == 'gamma' else 'bias'}"] = tensor.flatten()
        else:
            joined[key] = tensor
    for key, heads in by_head.items():
        parts = [heads[number] for number in sorted(heads)]
        joined[key] = torch.stack(parts, 1) if key.endswith(("gamma", "beta")) else torch.cat(parts)
    return joined
