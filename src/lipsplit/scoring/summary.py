"""From items to their means: of one system, of two systems' differences, and of each vote's accuracy."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lipsplit.scoring.items import Item
from lipsplit.scoring.metric_table import COLUMNS

OVERALL, TRAINED_ON = "overall", "trained_on"
RESAMPLES, RESAMPLES_AT_ONCE = 2000, 250
PERCENTILES = (2.5, 97.5)


class Mean(NamedTuple):
    """A mean of `n` values. `low` and `high` bound its 95% interval, and are None if all are of one recording."""

    value: float
    n: int
    low: float | None
    high: float | None


class Summary(NamedTuple):
    """The organisers' unweighted means over some items, with the counts that they leave unsaid.

    `statuses` counts the estimates, `failures` the items that each metric left out, and `failed` those of any.
    """

    scope: str
    statuses: Counter[str]
    failures: Counter[str]
    failed: int
    means: dict[str, Mean]

    @property
    def scored(self) -> int:
        return self.statuses["ok"] + self.statuses["silent"]


class Difference(NamedTuple):
    """One system less another, over the items that both have a value for. `unpaired` counts those that only one has."""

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
    def verdict(self) -> str:
        _, _, low, high = self.difference
        if low is None or high is None or low <= 0 <= high:
            return "unclear"
        return "better" if (high < 0) == COLUMNS[self.column].lower_is_better else "worse"


class VoteTally(NamedTuple):
    scope: str
    vote: str
    right: int
    wrong: int
    abstained: int

    @property
    def accuracy(self) -> float | None:
        return self.right / (self.right + self.wrong) if self.right + self.wrong else None


def mean_with_interval(values: Sequence[float], recordings: Sequence[str], seed: int) -> Mean:
    """A bootstrap over whole recordings: a clip's two items fail together, and both tracks hold the same sound."""
    _, group = np.unique(recordings, return_inverse=True)
    sums, counts = np.bincount(group, values), np.bincount(group)  # Each is (recordings,).
    mean = float(np.mean(values))
    if len(counts) < 2:
        return Mean(mean, len(values), None, None)
    random, means = np.random.default_rng(seed), []
    for _ in range(RESAMPLES // RESAMPLES_AT_ONCE):
        drawn = random.integers(len(counts), size=(RESAMPLES_AT_ONCE, len(counts)))
        means.append(sums[drawn].sum(1) / counts[drawn].sum(1))
    low, high = np.percentile(means, PERCENTILES).tolist()
    return Mean(mean, len(values), low, high)


def scopes(items: Sequence[Item]) -> dict[str, list[Item]]:
    """The organisers' rows, overall and then each track's scenes, followed by each whole track.

    Items that were trained on are in none of them, but in a last row of their own.
    """
    held_out = [item for item in items if not item.trained_on]
    scenes, tracks = defaultdict(list), defaultdict(list)
    for item in held_out:
        track, scene = item.clip.track, item.clip.scene
        if track:
            tracks[track].append(item)
        if scene:
            scenes[f"{track or 'scene'}/{scene}"].append(item)
    rows = {OVERALL: held_out, **dict(sorted(scenes.items())), **dict(sorted(tracks.items()))}
    if len(held_out) < len(items):
        rows[TRAINED_ON] = [item for item in items if item.trained_on]
    return rows


def summarise(items: Sequence[Item], seed: int) -> list[Summary]:
    summaries = []
    for scope, members in scopes(items).items():
        means = {}
        for name in COLUMNS:
            if scored := [item for item in members if name in item.scores]:
                values, recordings = [item.scores[name] for item in scored], [item.clip.recording for item in scored]
                means[name] = mean_with_interval(values, recordings, seed)
        statuses = Counter(item.estimate.status for item in members)
        failures = Counter(metric for item in members for metric in item.failures)
        failed = sum(bool(item.failures or item.estimate.fault) for item in members)
        summaries.append(Summary(scope, statuses, failures, failed, means))
    return summaries


def compare(items: Sequence[Item], other: str, other_items: Sequence[Item], seed: int) -> list[Difference]:
    """Differences are ours less the other's."""
    theirs = {item.key: item.scores for item in other_items}
    differences = []
    for scope, members in scopes([item for item in items if not item.trained_on]).items():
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


def tally_votes(items: Sequence[Item]) -> list[VoteTally]:
    """A vote is right if it is for a right assignment or against a wrong one."""
    judged = [item for item in items if item.votes and item.scores.get("assignment_accuracy") in (0, 1)]
    tallies = []
    for scope, members in scopes(judged).items():
        for name in sorted({name for item in members for name in item.votes}):
            odds = [(item.votes.get(name, 0), item.scores["assignment_accuracy"] == 1) for item in members]
            right = [(value > 0) == correct for value, correct in odds if value and not math.isnan(value)]
            tallies.append(VoteTally(scope, name, sum(right), len(right) - sum(right), len(odds) - len(right)))
    return tallies
