"""Writing the report: `page.html` lays the scores out, and escapes every text."""

import base64
import hashlib
from pathlib import Path

import jinja2
import numpy as np

from lipsplit.files import atomic_path
from lipsplit.scoring.audio_files import FAULTS
from lipsplit.scoring.leaderboard import CAVEAT, RANKED
from lipsplit.scoring.metric_table import COLUMNS, DIAGNOSTIC, METRIC_OF
from lipsplit.scoring.report.worst_clips import EXCERPT_SECONDS, worst_clips
from lipsplit.scoring.scores import Scores
from lipsplit.scoring.summary import OVERALL

HISTOGRAM_BINS = 20
LOSSES = ("separation_loss", "assignment_loss")


def write_report(path: Path, scores: Scores, clips: int) -> None:
    held_out = [item for item in scores.items if not item.trained_on]

    def histogram(column: str) -> tuple[list[int], list[float]]:
        # Values that differ by rounding alone leave no room for bins.
        values = np.round([item.scores[column] for item in held_out if column in item.scores], 6)
        counts, edges = np.histogram(values, HISTOGRAM_BINS)
        return counts.tolist(), edges.tolist()

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["look_up"] = lambda key, mapping: mapping[key]
    bars = [sum(max(row.means[name].value, 0) for name in LOSSES if name in row.means) for row in scores.summaries]
    script = Path(__file__).with_name("players.js").read_text(encoding="utf-8")
    text = templates.get_template("page.html").render(
        scores=scores,
        # A whole track repeats its one scene that has references.
        scenes=[row.scope for row in scores.summaries if row.scope == OVERALL or "/" in row.scope],
        titles={
            name: f"{column.title} †" if METRIC_OF[name] in scores.trained_on else column.title
            for name, column in COLUMNS.items()
        },
        losses=LOSSES,
        longest_bar=max(bars) or 1,
        histogram=histogram,
        worst_clips=worst_clips(held_out, clips) if clips else None,
        script=script,
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        columns=COLUMNS,
        measured=[name for name in COLUMNS if name not in DIAGNOSTIC],
        diagnostic=DIAGNOSTIC,
        ranked=RANKED,
        faults=FAULTS,
        caveat=CAVEAT,
        excerpt_seconds=EXCERPT_SECONDS,
    )
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="backslashreplace")
