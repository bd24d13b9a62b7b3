"""All that a run of scoring finds, and its few lines of log."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lipsplit.scoring.audio_files import FAULTS
from lipsplit.scoring.items import Item
from lipsplit.scoring.leaderboard import CAVEAT, RANKED, LeaderboardRow
from lipsplit.scoring.metric_table import COLUMNS
from lipsplit.scoring.summary import OVERALL, TRAINED_ON, Difference, Summary, VoteTally

EXAMPLES = 5
WIDEST_TABLE = 8  # scopes

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Scores:
    """One folder's scores. `models` has the model of each metric that ran, and `skipped` why any other did not."""

    folder: Path
    data: str
    ordered: bool
    models: dict[str, str]
    skipped: dict[str, str]
    trained_on: list[str]
    items: list[Item]
    summaries: list[Summary]
    votes: list[VoteTally]
    differences: list[Difference]
    leaderboard: list[LeaderboardRow]
    unranked: str | None

    @property
    def trained_items(self) -> int:
        return sum(item.trained_on for item in self.items)

    @property
    def warnings(self) -> list[str]:
        """What a reader must know before trusting the means."""
        found = [f"{metric} was not scored: {reason}" for metric, reason in self.skipped.items()]
        if self.trained_items:
            found.append(
                f"{self.trained_items} of {len(self.items)} items are of clips that were trained on, or that share a "
                f"source with those. They are left out of the means, the comparison and the rank; the row "
                f"{TRAINED_ON} has their means"
            )
        return found


def log_scores(scores: Scores) -> None:
    summaries = [row for n, row in enumerate(scores.summaries) if n < WIDEST_TABLE or row.scope == TRAINED_ON]
    if not scores.ordered:
        log.info("Each estimate is scored against the source that it fits best")
    rows = [["", *(summary.scope for summary in summaries)]]
    rows.append(["Items scored", *(f"{summary.scored}/{summary.statuses.total()}" for summary in summaries)])
    for name, column in COLUMNS.items():
        if any(means := [summary.means.get(name) for summary in summaries]):
            rows.append([column.title, *(column.format(mean.value) if mean else "-" for mean in means)])
    first, *widths = (max(map(len, cells)) for cells in zip(*rows, strict=True))
    lines = ("  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths, strict=True)]) for row in rows)
    log.info("\n%s\n", "\n".join(lines))

    for row in scores.differences:
        if row.scope == OVERALL and row.column in RANKED:
            title, change = COLUMNS[row.column].title, row.difference
            log.info("Against %s, %s: %+.3f on %d items, %s", row.other, title, change.value, change.n, row.verdict)
    entrants = Counter(row.track for row in scores.leaderboard)
    for ours in (row for row in scores.leaderboard if not row.published):
        basis = f"among {entrants[ours.track]} rows, on {len(ours.values)} of the {len(RANKED)} metrics"
        log.info("Mean rank of %s in %s: %.2f %s", ours.system, ours.track, ours.mean_rank, basis)
    if scores.leaderboard:
        log.info("%s", CAVEAT)
    elif scores.unranked:
        log.info("There is no rank, since this is not the challenge's data: %s", scores.unranked)
    for warning in scores.warnings:
        log.warning("%s", warning)


def log_problems(system: str, items: Sequence[Item]) -> None:
    if not (troubled := [item for item in items if item.problems]):
        return
    statuses = Counter(item.estimate.status for item in troubled)
    counts = ", ".join(f"{statuses[status]} {status}" for status in FAULTS)
    examples = "".join(f"\n  {item.key}: {item.problems}" for item in troubled[:EXAMPLES])
    heading = f"{len(troubled)} of {len(items)} items in {system} have problems ({counts})"
    log.warning("%s. What has no value is left out of the means. The first:%s", heading, examples)
