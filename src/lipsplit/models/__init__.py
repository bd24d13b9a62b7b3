"""The networks, as plain `nn.Module`s: `from lipsplit.models import TFGridNet, Tiger, AVClip`."""

from lipsplit.exports import lazy_getattr
from lipsplit.models.registry import ARCHITECTURES

_MODULES = {name: module for module, _, name in (entry.path.rpartition(".") for entry in ARCHITECTURES.values())}
__all__ = sorted(_MODULES)
__getattr__ = lazy_getattr(__name__, _MODULES)
