"""The challenge's mean rank, among the rows of its leaderboard that were published."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from lipsplit.data.records import Mixture
from lipsplit.scoring.metric_table import COLUMNS
from lipsplit.scoring.summary import Summary

RANKED = ("si_sdr", "pesq", "stoi", "utmos", "dnsmos_ovr", "cer", "spk_sim")
CAVEAT = (
    "The published rows are test-set figures of the top five teams and the baseline only (DAVE, Table 3). "
    "Your rows are from the data scored here, so the rank is only indicative."
)
# How many clips the organisers' README lists. Other data can have the same layout, but hardly the same size.
CLIPS = {
    "track1/dev/mix": 1242,
    "track1/dev/remix": 900,
    "track1/test/mix": 2472,
    "track1/test/remix": 1785,
    "track2/dev/mix": 1527,
    "track2/dev/remix": 1098,
    "track2/test/mix": 2820,
    "track2/test/remix": 2121,
}
SIZE_TOLERANCE = 0.05
PUBLISHED = {
    "track1": {
        "audioman": (10.70, 2.933, 0.841, 2.074, 1.832, 0.123, 0.749),
        "AITD": (12.72, 3.000, 0.852, 2.100, 1.697, 0.145, 0.769),
        "twilight": (9.16, 2.775, 0.825, 2.145, 1.944, 0.135, 0.742),
        "YiJiaHe (DAVE)": (10.23, 2.717, 0.817, 2.765, 2.022, 0.171, 0.726),
        "SUSTechAILab (SFA)": (10.42, 2.651, 0.823, 1.998, 1.770, 0.164, 0.737),
        "Official baseline": (-5.93, 1.137, 0.304, 0.812, 1.447, 1.025, 0.328),
    },
    "track2": {
        "AITD": (12.26, 2.939, 0.844, 2.129, 1.670, 0.153, 0.764),
        "audioman": (10.22, 2.888, 0.830, 2.094, 1.760, 0.148, 0.744),
        "YiJiaHe (DAVE)": (8.93, 2.615, 0.789, 2.766, 2.012, 0.220, 0.707),
        "twilight": (7.05, 2.561, 0.776, 2.170, 1.896, 0.220, 0.712),
        "SUSTechAILab (SFA)": (9.54, 2.554, 0.805, 2.019, 1.733, 0.211, 0.726),
        "Official baseline": (-1.69, 1.304, 0.502, 1.100, 1.207, 1.052, 0.396),
    },
}


class LeaderboardRow(NamedTuple):
    """A system on one track. `values` holds the columns that were ranked."""

    track: str
    system: str
    published: bool
    values: dict[str, float]
    mean_rank: float


def why_unranked(mixtures: Sequence[Mixture]) -> str | None:
    """Why data in the challenge's layout is not taken for the challenge's, or None."""
    for folder, count in Counter(clip.name.rpartition("/")[0] for clip in mixtures if clip.track).items():
        if abs(count - CLIPS.get(folder, 0)) > SIZE_TOLERANCE * count:
            return f"{folder} has {count} clips, and the challenge's has {CLIPS.get(folder, 0)}"
    return None


def mean_ranks(rows: Sequence[Mapping[str, float]], columns: Sequence[str]) -> list[float]:
    """Rows that tie on a column share the mean of their places."""
    costs = np.array([[row[name] * (1 if COLUMNS[name].lower_is_better else -1) for name in columns] for row in rows])
    # (rows, columns): how many rows are better, and how many are equal, the row itself included.
    ahead, level = (costs[None] < costs[:, None]).sum(1), (costs[None] == costs[:, None]).sum(1)
    return (ahead + (level + 1) / 2).mean(1).tolist()


def leaderboard(systems: Mapping[str, Sequence[Summary]], unofficial: Collection[str]) -> list[LeaderboardRow]:
    """Per track, everyone is ranked afresh on the columns that all of `systems` have by the official method."""
    table = []
    for track, published in PUBLISHED.items():
        ours = {name: row.means for name, summaries in systems.items() for row in summaries if row.scope == track}
        columns = [name for name in RANKED if name not in unofficial and all(name in means for means in ours.values())]
        if not ours or not columns:
            continue
        rows = [(name, False, {column: means[column].value for column in columns}) for name, means in ours.items()]
        for name, figures in published.items():
            rows.append((name, True, {column: figures[RANKED.index(column)] for column in columns}))
        ranks = mean_ranks([values for *_, values in rows], columns)
        placed = [LeaderboardRow(track, *row, rank) for row, rank in zip(rows, ranks, strict=True)]
        table += sorted(placed, key=lambda row: row.mean_rank)
    return table
