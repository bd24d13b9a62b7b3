"""Given a video of people talking over each other, return each visible person's voice.

result = lipsplit.load().separate("talk.mp4")
result.faces[0].audio, result.faces[0].confidence
result.save("out")
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lipsplit.errors import LipsplitError

if TYPE_CHECKING:
    from lipsplit.pipeline.loading import load
    from lipsplit.pipeline.pipeline import Pipeline
    from lipsplit.results.result import Result
    from lipsplit.types import Clip, FaceTrack

__all__ = ["Clip", "FaceTrack", "LipsplitError", "Pipeline", "Result", "load"]

# Imported on first use, so that `lipsplit --help` does not wait for torch.
_HOMES = {
    "Clip": "types",
    "FaceTrack": "types",
    "Pipeline": "pipeline.pipeline",
    "Result": "results.result",
    "load": "pipeline.loading",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lipsplit' has no attribute {name!r}")
    return getattr(import_module(f"lipsplit.{_HOMES[name]}"), name)
