"""The scores in a few lines of log."""

import logging
from collections import Counter
from collections.abc import Sequence

from lipsplit.scoring.audio_files import FAULTS
from lipsplit.scoring.columns import COLUMNS
from lipsplit.scoring.items import Item
from lipsplit.scoring.leaderboard import CAVEAT, RANKED
from lipsplit.scoring.scores import Scores
from lipsplit.scoring.summary import OVERALL

EXAMPLES = 5
WIDEST_TABLE = 8  # scopes

log = logging.getLogger(__name__)


def log_scores(scores: Scores) -> None:
    summaries = scores.summaries[:WIDEST_TABLE]
    rows = [["", *(summary.scope for summary in summaries)]]
    rows.append(["Items scored", *(f"{summary.scored}/{summary.statuses.total()}" for summary in summaries)])
    for name in summaries[0].means:
        means = (summary.means.get(name) for summary in summaries)
        rows.append(
            [COLUMNS[name].title, *(f"{mean.value:.{COLUMNS[name].decimals}f}" if mean else "-" for mean in means)]
        )
    first, *widths = (max(map(len, cells)) for cells in zip(*rows, strict=True))
    lines = ("  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths, strict=True)]) for row in rows)
    log.info("\n%s\n", "\n".join(lines))

    for row in (row for row in scores.differences if row.scope == OVERALL and row.column in RANKED):
        title, change = COLUMNS[row.column].title, row.difference
        log.info("Against %s, %s: %+.3f on %d items, %s", row.other, title, change.value, change.n, row.summary)
    entrants = Counter(row.track for row in scores.standings)
    for ours in (row for row in scores.standings if not row.published):
        basis = f"among {entrants[ours.track]} rows, on {len(ours.values)} of the {len(RANKED)} metrics"
        log.info("Mean rank of %s in %s: %.2f %s", ours.system, ours.track, ours.mean_rank, basis)
    if scores.standings:
        log.info("%s", CAVEAT)
    for metric, reason in scores.skipped.items():
        log.warning("%s was not scored: %s", metric, reason)
    log_problems(str(scores.folder), scores.items)


def log_problems(system: str, items: Sequence[Item]) -> None:
    if not (troubled := [item for item in items if item.problems]):
        return
    statuses = Counter(item.estimate.status for item in troubled)
    counts = ", ".join(f"{statuses[status]} {status}" for status in FAULTS)
    lines = [f"  {item.key}: {item.problems}" for item in troubled[:EXAMPLES]] + ["  ..."] * (len(troubled) > EXAMPLES)
    heading = f"{len(troubled)} of {len(items)} items in {system} have problems ({counts})"
    log.warning("%s. What has no value is left out of the means.\n%s", heading, "\n".join(lines))
