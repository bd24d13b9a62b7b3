"""`scales.json`: the fitted normalisation of DAVE's votes."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from lipsplit.errors import ModelError
from lipsplit.files import write_json

FORMAT_VERSION = 1
SCALES_FILE = "scales.json"


@dataclass(frozen=True)
class Scale:
    """How one vote's raw scores are normalised.

    Attributes:
        margin: The median size of its margin between the two assignments of a clip.
        slope, threshold: Its calibration, for recordings in which a voice may be nobody's.
        fitted_for: The digest of its weights, and its options.
    """

    margin: float
    slope: float
    threshold: float
    fitted_for: dict[str, Any]

    def __post_init__(self) -> None:
        if not (0 < self.margin < math.inf and 0 <= self.slope < math.inf and math.isfinite(self.threshold)):
            raise ValueError("a margin must be positive, a slope not negative, and all finite")


def write_scales(folder: Path, scales: Mapping[str, Scale], report: Mapping[str, Any]) -> None:
    votes = {name: asdict(scale) for name, scale in scales.items()}
    write_json(folder / SCALES_FILE, {"format_version": FORMAT_VERSION, "votes": votes, **report})


def read_scales(folder: Path) -> dict[str, Scale]:
    try:
        content = json.loads((path := folder / SCALES_FILE).read_bytes())
        if (version := content["format_version"]) != FORMAT_VERSION:
            raise ModelError(f"{path}: has format version {version}, and this lipsplit reads {FORMAT_VERSION}")
        return {name: Scale(**scale) for name, scale in content["votes"].items()}
    except (FileNotFoundError, NotADirectoryError) as error:
        raise ModelError(f"{folder}: is not a folder with a {SCALES_FILE}") from error
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise ModelError(f"{path}: does not hold the scales of votes ({error})") from error
