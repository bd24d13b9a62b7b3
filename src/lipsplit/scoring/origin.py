"""Where a folder of estimates came from: its `infer.json`, and the `result.json` of each clip."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from lipsplit.checkpoints import BEST_OF_RUN, CONFIG_FILE, TENSORS_FILE
from lipsplit.errors import InputError
from lipsplit.files import read_text, sha256

ORIGIN_FILE = "infer.json"
FORMAT_VERSION = 1


def read_origin(folder: Path) -> dict[str, Any] | None:
    """The pipeline's `recipe` and `models`, and the `fingerprints` of what they were trained on."""
    if not (path := folder / ORIGIN_FILE).exists():
        return None
    try:
        origin = json.loads(read_text(path))
        if (version := origin["format_version"]) != FORMAT_VERSION:
            raise InputError(f"{path}: has format version {version}, and this lipsplit reads {FORMAT_VERSION}")
        return {key: origin[key] for key in ("recipe", "models", "fingerprints")}
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: is damaged; delete it, and run infer.py again") from error


def read_result(estimates: Sequence[Path]) -> dict[str, Any]:
    """What scoring uses of the `result.json` beside a clip's estimates. If it is damaged, only a `note` says so."""
    try:
        result = json.loads(estimates[0].with_name("result.json").read_bytes())
        # Another system's file of that name is none of our business.
        if not isinstance(result, dict) or "format_version" not in result:
            return {}
        votes = {face["file"]: (face.get("votes") or {}).items() for face in result["faces"]}
        return {
            "votes": {file: {name: float(margin or 0) for name, margin in own} for file, own in votes.items()},
            "vote_units": dict(result.get("vote_units", {})),
            "models": dict(result.get("models", {})),
            "assigned": result.get("assigned", True),
            "unseen": list(result.get("unseen", [])),
        }
    except FileNotFoundError, NotADirectoryError:
        return {}
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        return {"note": f"the votes in result.json cannot be read ({error})"}


def training_fingerprints(folder: Path, results: Iterable[Mapping[str, Any]]) -> set[str]:
    """What the system that wrote `folder` was trained on, as far as it is known.

    `lipsplit separate` writes no `infer.json`, but its `results` name the weights, which may still be at hand.
    """
    if origin := read_origin(folder):
        return set(origin["fingerprints"])
    models = [model for result in results for model in result.get("models", {}).values() if isinstance(model, dict)]
    found = set()
    for source, digest in {(str(model.get("source")), model.get("sha256")) for model in models}:
        for weights in (Path(source).expanduser() / BEST_OF_RUN, Path(source).expanduser()):
            with suppress(OSError, ValueError, KeyError):
                if sha256(weights / TENSORS_FILE) == digest:
                    found.update(json.loads((weights / CONFIG_FILE).read_bytes())["provenance"]["fingerprints"])
    return found
