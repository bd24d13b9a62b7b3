"""Finding the scoring models' files in their makers' own formats, and reading them without running code."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from lipsplit.checkpoints.sources import ModelUnavailable
from lipsplit.errors import ModelError
from lipsplit.files import is_hub_id, sha256

if TYPE_CHECKING:
    from torch import Tensor, nn

UTMOS_FILE, WESPEAKER_FILE = "fold0_s42_best_model.pth", "model_5.pt"
WHISPER_FILES = "model.safetensors", ("*.json", "*.txt")


def locate(source: str | Path, setting: str, weights: str, also: Sequence[str] = ()) -> Path:
    """The file of weights itself, or the one called `weights` in a folder or a hub repository.

    From the hub, files that match a pattern in `also` are fetched beside it. Errors name the `setting`.
    """
    source = str(source)
    path = Path(source).expanduser()
    if path.is_file():
        return path
    if not path.is_dir():
        if not is_hub_id(source):
            raise ModelError(f"{source}: no such file or folder (given as {setting})")
        from huggingface_hub import snapshot_download

        try:
            path = Path(snapshot_download(source, allow_patterns=[weights, *also]))
        except Exception as error:  # The client raises whatever its HTTP library does.
            raise ModelUnavailable(
                f"{source} cannot be had from the Hugging Face hub ({first_line(error).removeprefix('Got: ')}); "
                f"pass a folder of its files as {setting}="
            ) from error
    if not (path / weights).is_file():
        raise ModelError(f"{source}: has no {weights}")
    return path / weights


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0][:200] or type(error).__name__


def file_sha256(path: Path) -> str:
    try:
        return sha256(path)
    except OSError as error:
        raise ModelError(f"{path}: cannot be read ({error.strerror})") from error


def read_tensors(path: Path) -> dict[str, Tensor]:
    """A state dict from a `.safetensors` file or a PyTorch one, out of any wrapper that training put around it."""
    import safetensors.torch
    import torch

    try:
        if path.suffix == ".safetensors":
            return safetensors.torch.load_file(path)
        tensors = torch.load(path, map_location="cpu", weights_only=True)
        for wrapper in ("state_dict", "model_state_dict", "model"):
            tensors = tensors.get(wrapper, tensors)
        return {key.removeprefix("module."): tensor for key, tensor in tensors.items()}
    except Exception as error:  # A damaged pickle can raise anything.
        raise ModelError(f"{path}: is damaged, or holds more than tensors ({type(error).__name__})") from error


def load_strictly(model: nn.Module, path: Path, drop: tuple[str, ...] = ()) -> None:
    """Fills every tensor of `model` from the file, less the keys that start with one of `drop`."""
    from lipsplit.checkpoints.folder import Checkpoint
    from lipsplit.models.registry import load_weights

    tensors = {key: tensor for key, tensor in read_tensors(path).items() if not key.startswith(drop)}
    load_weights(model, Checkpoint(str(path), {}, tensors, file_sha256(path)))
