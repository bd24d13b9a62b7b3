"""Two systems on the same items."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lipsplit.scoring.bootstrap import Mean, mean_with_interval
from lipsplit.scoring.columns import COLUMNS
from lipsplit.scoring.items import Item
from lipsplit.scoring.summary import scopes


class Difference(NamedTuple):
    """Over the items that both systems have a value for; `unpaired` counts those that only one has."""

    other: str
    scope: str
    column: str
    mean: float
    other_mean: float
    difference: Mean
    better: int
    worse: int
    unpaired: int

    @property
    def summary(self) -> str:
        _, _, low, high = self.difference
        if low is None or high is None or low <= 0 <= high:
            return "unclear"
        return "better" if (high < 0) == COLUMNS[self.column].lower_is_better else "worse"


def compare(items: Sequence[Item], other: str, other_items: Sequence[Item], seed: int) -> list[Difference]:
    """Differences are ours less the other's."""
    theirs = {item.key: item.scores for item in other_items}
    differences = []
    for scope, members in scopes(items).items():
        for name, column in COLUMNS.items():
            if not (paired := [item for item in members if name in item.scores and name in theirs[item.key]]):
                continue
            own, others = np.array([(item.scores[name], theirs[item.key][name]) for item in paired]).T
            change = mean_with_interval(own - others, [item.clip.recording for item in paired], seed)
            gains = others - own if column.lower_is_better else own - others
            unpaired = sum((name in item.scores) != (name in theirs[item.key]) for item in members)
            better, worse = int((gains > 0).sum()), int((gains < 0).sum())
            differences.append(
                Difference(other, scope, name, own.mean(), others.mean(), change, better, worse, unpaired)
            )
    return differences
