"""Given a video of people talking over each other, return each visible person's voice.

result = lipsplit.load().separate("talk.mp4")
result.faces[0].audio, result.faces[0].confidence
result.save("out")
"""

from typing import TYPE_CHECKING

from lipsplit.errors import LipsplitError
from lipsplit.exports import lazy_getattr

if TYPE_CHECKING:
    from lipsplit.pipeline.loading import load
    from lipsplit.pipeline.pipeline import Pipeline
    from lipsplit.results.result import Result
    from lipsplit.results.saved import correct
    from lipsplit.types import Clip, FaceTrack

__all__ = ["Clip", "FaceTrack", "LipsplitError", "Pipeline", "Result", "correct", "load"]

# Imported on first use, so that `lipsplit --help` does not wait for torch.
_HOMES = {
    "Clip": "types",
    "FaceTrack": "types",
    "Pipeline": "pipeline.pipeline",
    "Result": "results.result",
    "correct": "results.saved",
    "load": "pipeline.loading",
}
__getattr__ = lazy_getattr(__name__, _HOMES)
