"""The scores as CSV files. The organisers' columns come first, under their names and in their order."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from lipsplit.files import atomic_path
from lipsplit.scoring.audio_files import FAULTS
from lipsplit.scoring.leaderboard import RANKED
from lipsplit.scoring.metric_table import COLUMNS, DIAGNOSTIC, MEASURED, METRIC_OF, METRICS, OFFICIAL
from lipsplit.scoring.scores import Scores
from lipsplit.scoring.summary import Summary

type Row = dict[str, Any]
MODEL_COLUMNS = {f"{metric}_model": metric for metric in ("utmos", "dnsmos", "cer", "spk_sim")}
# These come last, so that every other column keeps its place.
FURTHER = [name for name in COLUMNS if name not in OFFICIAL | DIAGNOSTIC]
SUMMARY_DECIMALS = 4
FORMULA_STARTS = ("=", "+", "-", "@")


def write_csv(path: Path, rows: Sequence[Row]) -> None:
    with (
        atomic_path(path) as scratch,
        scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows({name: _inert(value) for name, value in row.items()} for row in rows)


def _inert(value: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(FORMULA_STARTS) else value


def _rounded(row: Row) -> Row:
    return {name: round(value, SUMMARY_DECIMALS) if isinstance(value, float) else value for name, value in row.items()}


def _models(scores: Scores) -> Row:
    return {name: scores.models.get(metric) for name, metric in MODEL_COLUMNS.items()}


def _items(scores: Scores) -> Iterator[Row]:
    for item in scores.items:
        yield {
            "key": item.key,
            "track": item.clip.track,
            "scene": item.clip.scene,
            "speaker_id": item.source.speaker,
            **{name: item.scores.get(name) for name in OFFICIAL},
            "ref_text": item.ref_text,
            "hyp_text": item.hyp_text,
            **{name: item.scores.get(name) for name in DIAGNOSTIC},
            "estimate": item.estimate.path.name,
            "status": item.estimate.status,
            "failed": " ".join(metric for metric in METRICS if metric in item.failures),
            "problems": item.problems,
            **_models(scores),
            **{name: item.scores.get(name) for name in FURTHER},
            "trained_on": int(item.trained_on),
        }


def _summary(scores: Scores) -> Iterator[Row]:
    for summary in scores.summaries:
        row = {"scope": summary.scope, "n": summary.scored, **_means(summary, OFFICIAL | DIAGNOSTIC)}
        row |= {"n_expected": summary.statuses.total(), "n_failed": summary.failed}
        row |= {f"n_{status}": summary.statuses[status] for status in FAULTS}
        row |= _counts_and_intervals(summary, OFFICIAL | DIAGNOSTIC) | _models(scores)
        yield _rounded(row | _means(summary, FURTHER) | _counts_and_intervals(summary, FURTHER))


def _means(summary: Summary, columns: Iterable[str]) -> Row:
    return {name: summary.means[name].value if name in summary.means else None for name in columns}


def _counts_and_intervals(summary: Summary, columns: Iterable[str]) -> Row:
    row: Row = {}
    for name in columns:
        mean = summary.means.get(name)
        row[f"{name}_n"] = mean.n if mean else 0
        if name in MEASURED:
            row[f"{name}_failed"] = summary.failures[METRIC_OF[name]]
        row[f"{name}_low"], row[f"{name}_high"] = (mean.low, mean.high) if mean else (None, None)
    return row


def _votes(scores: Scores) -> Iterator[Row]:
    for tally in scores.votes:
        yield _rounded({**tally._asdict(), "accuracy": tally.accuracy})


def _comparison(scores: Scores) -> Iterator[Row]:
    for row in scores.differences:
        yield _rounded(
            {
                "system": str(scores.folder),
                "other": row.other,
                "scope": row.scope,
                "metric": row.column,
                "n": row.difference.n,
                "mean": row.mean,
                "other_mean": row.other_mean,
                "difference": row.difference.value,
                "low": row.difference.low,
                "high": row.difference.high,
                "verdict": row.verdict,
                "n_better": row.better,
                "n_worse": row.worse,
                "n_unpaired": row.unpaired,
                "model": scores.models[METRIC_OF[row.column]],
            }
        )


def _leaderboard(scores: Scores) -> Iterator[Row]:
    for row in scores.leaderboard:
        yield _rounded(
            {
                "track": row.track,
                "system": row.system,
                "data": "test set; published for the top teams and the baseline only" if row.published else scores.data,
                "mean_rank": row.mean_rank,
                "metrics_ranked": len(row.values),
                **{name: row.values.get(name) for name in RANKED},
            }
        )


# The rows of each file. A table that does not apply has none.
TABLES: dict[str, Callable[[Scores], Iterator[Row]]] = {
    "items.csv": _items,
    "summary.csv": _summary,
    "votes.csv": _votes,
    "comparison.csv": _comparison,
    "leaderboard.csv": _leaderboard,
}
