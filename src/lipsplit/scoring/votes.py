"""How often each vote chose the right assignment, from the `result.json` that infer.py leaves in each clip."""

import json
import math
from collections.abc import Sequence
from typing import NamedTuple

from lipsplit.scoring.items import Item
from lipsplit.scoring.summary import scopes

RESULT_FORMAT_VERSION = 1


class VoteTally(NamedTuple):
    scope: str
    vote: str
    right: int
    wrong: int
    abstained: int

    @property
    def accuracy(self) -> float | None:
        return self.right / (self.right + self.wrong) if self.right + self.wrong else None


def read_votes(clip: Sequence[Item]) -> None:
    """The file is optional, and another system's file of that name is none of our business."""
    try:
        result = json.loads(clip[0].estimate.path.with_name("result.json").read_bytes())
        if not isinstance(result, dict) or "format_version" not in result:
            return
        if (version := result["format_version"]) != RESULT_FORMAT_VERSION:
            raise ValueError(f"it has format version {version}")
        by_file = {face["file"]: face.get("votes") or {} for face in result["faces"]}
        for item in clip:
            votes = by_file.get(item.estimate.path.name, {})
            item.votes = {name: float(odds or 0) for name, odds in votes.items()}
    except FileNotFoundError, NotADirectoryError:
        return
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        clip[0].notes.append(f"the votes in result.json cannot be read ({error})")


def tally_votes(items: Sequence[Item]) -> list[VoteTally]:
    """A vote is right if it is for a right assignment or against a wrong one."""
    judged = [item for item in items if item.votes and item.scores.get("assignment_accuracy") in (0, 1)]
    tallies = []
    for scope, members in scopes(judged).items():
        for name in sorted({name for item in members for name in item.votes}):
            odds = [(item.votes.get(name, 0), item.scores["assignment_accuracy"] == 1) for item in members]
            cast = [(value > 0) == correct for value, correct in odds if value and not math.isnan(value)]
            tallies.append(VoteTally(scope, name, sum(cast), len(cast) - sum(cast), len(odds) - len(cast)))
    return tallies
