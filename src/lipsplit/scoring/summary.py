"""The organisers' aggregation, unweighted means over items, with the counts that it leaves unsaid."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from lipsplit.scoring.bootstrap import Mean, mean_with_interval
from lipsplit.scoring.columns import COLUMNS
from lipsplit.scoring.items import Item

OVERALL = "overall"


@dataclass(frozen=True)
class Summary:
    """`statuses` counts the estimates, `failures` the items that each metric left out, and `failed` those of any."""

    scope: str
    statuses: Counter[str]
    failures: Counter[str]
    failed: int
    means: dict[str, Mean]

    @property
    def scored(self) -> int:
        return self.statuses["ok"] + self.statuses["silent"]


def scopes(items: Sequence[Item]) -> dict[str, list[Item]]:
    """The organisers' rows, overall and then each track's scenes, followed by each whole track."""
    scenes, tracks = defaultdict(list), defaultdict(list)
    for item in items:
        track, scene = item.clip.track, item.clip.scene
        if track:
            tracks[track].append(item)
        if scene:
            scenes[f"{track or 'scene'}/{scene}"].append(item)
    return {OVERALL: list(items), **dict(sorted(scenes.items())), **dict(sorted(tracks.items()))}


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
