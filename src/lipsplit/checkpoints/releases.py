"""Networks that others trained, read from the files that they released or from a weights folder of ours."""

from pathlib import Path
from typing import Any, NamedTuple

from torch import nn

from lipsplit.checkpoints.folder import BEST_OF_RUN, TENSORS_FILE
from lipsplit.checkpoints.foreign import WESPEAKER_FILE, ModelUnavailable, file_sha256, load_strictly, locate
from lipsplit.errors import ModelError
from lipsplit.models.registry import build_model, load_model

MOSSFORMERGAN = "alibabasglab/MossFormerGAN_SE_16K"


class Release(NamedTuple):
    """`file` is its name at `address`, and `unused` are the prefixes of tensors that only its training needed."""

    architecture: str
    address: str
    file: str
    setting: str
    unused: tuple[str, ...] = ()


HUB = "https://huggingface.co/"
RELEASES = {
    "speaker embedding": Release(
        "wespeaker",
        HUB + "Wespeaker/wespeaker-cnceleb-resnet34-LM",
        WESPEAKER_FILE,
        "the pipeline's votes.voiceprint.weights",
        unused=("projection.",),
    ),
    "stable syncnet": Release(
        "stable_syncnet",
        HUB + "ByteDance/LatentSync-1.6",
        "stable_syncnet.pt",
        "the pipeline's votes.stable_syncnet.weights",
    ),
    "syncnet": Release(
        "syncnet",
        HUB + "ByteDance/LatentSync-1.5",
        "auxiliary/syncnet_v2.model",
        "the pipeline's votes.syncnet.weights",
    ),
    "denoiser": Release(
        "mossformergan",
        HUB + MOSSFORMERGAN,
        "last_best_checkpoint.pt",
        "--denoiser, or the pipeline's enhance.denoiser",
    ),
    "landmarks": Release(
        "fan",
        "https://www.adrianbulat.com/downloads/python-fan/",
        "2DFAN4-11f355bf06.pth.tar",
        "--fan, or the pipeline's fan",
    ),
}


class Loaded(NamedTuple):
    """`description` is what the registry builds the `model` from, and `sha256` is that of its tensors' file."""

    model: nn.Module
    description: dict[str, Any]
    sha256: str


def load_network(source: str, role: str, setting: str | None = None) -> Loaded:
    """In evaluation mode, with every tensor read from `source`. Errors name the `setting` that gave it."""
    folder = Path(source).expanduser()
    if role not in RELEASES or (folder / BEST_OF_RUN).is_dir() or (folder / TENSORS_FILE).is_file():
        model, checkpoint = load_model(source, role)
        return Loaded(model, checkpoint.model, checkpoint.sha256)
    release = RELEASES[role]
    setting = setting or release.setting
    try:
        path = locate(source, setting, release.file)
    except ModelError as error:
        cause = "cannot be had from the Hugging Face hub" if isinstance(error, ModelUnavailable) else "no weights here"
        raise ModelError(
            f"{source}: {cause}. Download {release.file} from {release.address} and give its path as {setting}"
        ) from error
    description = {"architecture": release.architecture}
    model = build_model(description, role)
    load_strictly(model, path, drop=release.unused)
    return Loaded(model.eval(), description, file_sha256(path))
