"""From a checkpoint to a network that is ready to run."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from lipsplit.checkpoints.reading import Checkpoint, read_checkpoint
from lipsplit.errors import ModelError, needing_extra
from lipsplit.files import sha256
from lipsplit.models.registry import build_model, check_imports

if TYPE_CHECKING:
    from torch import Tensor, nn


class Loaded(NamedTuple):
    """A trained network in evaluation mode, and the checkpoint that it came from."""

    model: Any
    checkpoint: Checkpoint


def load_model(
    source: str | Path, role: str = "separator", *, setting: str | None = None, allow_imports: Collection[str] = ()
) -> Loaded:
    """Loads a trained network, with every tensor read from `source`.

    Args:
        source: `lipsplit:NAME`, a run folder, a weights folder, a public release's file or a hub id. A separator
            may also be an ONNX file or an ESPnet TF-GridNet.
        role: What the network is for, as in `lipsplit.models.registry.ARCHITECTURES`.
        setting: The option that gave `source`, for error messages.
        allow_imports: The modules or packages from which the checkpoint's `_target_` may be imported.
    """
    if role == "separator" and Path(source).suffix.lower() == ".onnx":
        return _load_onnx(source)
    checkpoint = read_checkpoint(source, role, setting)
    try:
        check_imports(checkpoint.model, allow_imports)
        model = build_model(checkpoint.model, role)
    except ModelError as error:
        raise ModelError(f"{source}: {error}") from error
    load_weights(model, checkpoint.tensors, source)
    return Loaded(model.eval(), checkpoint)


def load_weights(model: nn.Module, tensors: Mapping[str, Tensor], source: str | Path) -> None:
    """Fills a network that is already built. Every tensor must be there, fit and be finite."""
    try:
        model.load_state_dict(tensors)
    except RuntimeError as error:
        detail = str(error).splitlines()[1].strip()[:200]
        raise ModelError(f"{source}: the tensors do not fit the model ({detail})") from error
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise ModelError(f"{source}: has weights that are not finite")


def _load_onnx(source: str | Path) -> Loaded:
    if not (path := Path(source).expanduser()).is_file():
        raise ModelError(f"{source}: no such file")
    with needing_extra("an ONNX separator", "metrics"):
        from lipsplit.models.separators.onnx_file import OnnxSeparator
    return Loaded(OnnxSeparator(path).eval(), Checkpoint(str(source), {"architecture": "onnx"}, {}, sha256(path)))
