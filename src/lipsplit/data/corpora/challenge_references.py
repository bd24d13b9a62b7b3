from pathlib import Path
from typing import Any

from lipsplit.data.corpora import read_corpus
from lipsplit.data.corpora.challenge import SCENES
from lipsplit.data.records import Mixture


def read_challenge(root: str | Path, split: str, tracks: Any = None, scenes: Any = SCENES) -> list[Mixture]:
    data = {"root": root, "split": split, "tracks": tracks, "scenes": scenes}
    return list(read_corpus({"_target_": "lipsplit.data.corpora.challenge.challenge", **data}).evaluation)
