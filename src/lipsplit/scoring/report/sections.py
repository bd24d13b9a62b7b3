"""What the report says, section by section."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path

from lipsplit.scoring.audio_files import FAULTS
from lipsplit.scoring.bootstrap import Mean
from lipsplit.scoring.columns import COLUMNS, DIAGNOSTIC, OFFICIAL
from lipsplit.scoring.comparison import Difference
from lipsplit.scoring.leaderboard import CAVEAT, RANKED
from lipsplit.scoring.report.html import write_page
from lipsplit.scoring.report.parts import Bars, Cell, Histogram, Page, Section, Table
from lipsplit.scoring.report.worst_clips import worst_clips
from lipsplit.scoring.scores import Scores
from lipsplit.scoring.summary import OVERALL, Summary

MOST_PROBLEMS = 100
TRAINED_ON_MARK = "†"
TONES = {"better": "good", "worse": "bad", "unclear": ""}


def write_report(path: Path, scores: Scores, clips: int) -> None:
    overall = scores.summaries[0]
    warnings = [f"{metric} was not scored: {reason}." for metric, reason in scores.skipped.items()]
    if overall.failed:
        warnings.append(f"{overall.failed} of {len(scores.items)} items lack a score, and are left out of its mean.")
    sections = [
        _means(scores),
        _losses(scores),
        _votes(scores),
        _comparison(scores),
        _leaderboard(scores),
        _distributions(scores),
        worst_clips(scores.items, clips),
        _problems(scores),
        _models(scores),
    ]
    subtitle = f"{overall.scored} of {len(scores.items)} items of {scores.data}"
    write_page(path, Page(f"Scores of {scores.folder}", subtitle, warnings, [part for part in sections if part]))


def _title(scores: Scores, name: str) -> str:
    return COLUMNS[name].title + (f" {TRAINED_ON_MARK}" if COLUMNS[name].metric in scores.trained_on else "")


def _number(name: str, value: float, sign: str = "") -> str:
    return f"{value:{sign}z.{COLUMNS[name].decimals}f}"


def _mean_cell(name: str, mean: Mean | None, sign: str = "", tone: str = "") -> Cell:
    if mean is None:
        return Cell("-")
    details = [f"n {mean.n}"]
    if mean.low is not None and mean.high is not None:
        details.insert(0, f"{_number(name, mean.low, sign)} to {_number(name, mean.high, sign)}")
    return Cell(_number(name, mean.value, sign), "\n".join(details), tone)


def _means_table(scores: Scores, names: Iterable[str], summaries: Sequence[Summary]) -> Table:
    rows = [
        [Cell(_title(scores, name)), *(_mean_cell(name, summary.means.get(name)) for summary in summaries)]
        for name in names
        if name in summaries[0].means
    ]
    return Table(["", *(summary.scope for summary in summaries)], rows)


def _means(scores: Scores) -> Section:
    about = [
        "Means over items, as the organisers take them. Under each are its 95% bootstrap interval and its item count."
    ]
    if not scores.ordered:
        about.append("Each estimate is scored against the source that it fits best, by SI-SDR.")
    if scores.trained_on:
        about.append(f"{TRAINED_ON_MARK} The system was trained on this metric, so it may flatter.")
    if "cer" in scores.models:
        about.append(f"CER is from {scores.models['cer']}.")
    counts = [
        [Cell(row.scope), Cell(str(row.statuses.total())), Cell(str(row.scored))]
        + [Cell(str(n), tone="bad" if n else "") for n in (*map(row.statuses.__getitem__, FAULTS), row.failed)]
        for row in scores.summaries
    ]
    header = ["Items", "Expected", "Scored", *(status.capitalize() for status in FAULTS), "Lacking a score"]
    return Section("Scores", about, tables=[_means_table(scores, OFFICIAL, scores.summaries), Table(header, counts)])


def _losses(scores: Scores) -> Section | None:
    # A whole track repeats its one scene that has references.
    summaries = [row for row in scores.summaries if "separation_loss" in row.means and _is_scene(row.scope)]
    if not summaries:
        return None
    parts = [name for name in ("separation_loss", "assignment_loss") if all(name in row.means for row in summaries)]
    about = (
        "How far SI-SDR falls short of an ideal time-frequency mask. Separation loses the distance from that mask to "
        "the estimates in their best order, which is negative if they beat it. Assignment loses the rest, by giving a "
        "voice to the wrong face."
    )
    rows: dict[str, Sequence[float]] = {row.scope: [row.means[name].value for name in parts] for row in summaries}
    bars = Bars([name.removesuffix("_loss").capitalize() for name in parts], rows, "dB")
    return Section("Where SI-SDR is lost", [about], bars, [_means_table(scores, DIAGNOSTIC, summaries)])


def _is_scene(scope: str) -> bool:
    return scope == OVERALL or "/" in scope


def _votes(scores: Scores) -> Section | None:
    if "assignment_accuracy" not in scores.summaries[0].means:
        return None
    if not scores.votes:
        return Section("Votes", ["No clip with references has votes in a result.json beside its estimates."])
    rows = [
        [
            *map(Cell, (tally.vote, tally.scope, "-" if tally.accuracy is None else f"{tally.accuracy:.3f}")),
            *(Cell(str(count)) for count in (tally.right, tally.wrong, tally.abstained)),
        ]
        for tally in sorted(scores.votes, key=lambda tally: tally.vote)
        if _is_scene(tally.scope)
    ]
    about = "Each vote alone, face by face, on the clips with references. Accuracy leaves abstentions out."
    header = ["Vote", "Scope", "Accuracy", "Right", "Wrong", "Abstained"]
    return Section("Votes", [about], tables=[Table(header, rows, text_columns=2)])


def _comparison(scores: Scores) -> Section | None:
    if not scores.differences:
        return None

    def cell(row: Difference | None) -> Cell:
        return _mean_cell(row.column, row.difference, "+", TONES[row.summary]) if row else Cell("-")

    tables = []
    for other, group in groupby(scores.differences, lambda row: row.other):
        found = {(row.column, row.scope): row for row in group}
        names, scopes = (list(dict.fromkeys(axis)) for axis in zip(*found, strict=True))
        rows = [[Cell(_title(scores, name)), *(cell(found.get((name, scope))) for scope in scopes)] for name in names]
        tables.append(Table(["", *scopes], rows, f"{scores.folder} minus {other}"))
    about = (
        "Mean differences on the items that both folders have. Where the 95% interval leaves out zero, the figure is "
        "bold: green if this folder is better, red if it is worse."
    )
    return Section("Comparison", [about], tables=tables)


def _leaderboard(scores: Scores) -> Section | None:
    tables = []
    for track, group in groupby(scores.standings, lambda row: row.track):
        entrants, rows = list(group), []
        for row in entrants:
            source, tone = ("published, test set", "") if row.published else (scores.data, "own")
            numbers = [*(_number(name, value) for name, value in row.values.items()), f"{row.mean_rank:.2f}"]
            rows.append([Cell(row.system, source, tone), *(Cell(number, tone=tone) for number in numbers)])
        names = [COLUMNS[name].title for name in entrants[0].values]
        caption = f"{track}, ranked on {len(names)} of the {len(RANKED)} metrics"
        tables.append(Table(["System", *names, "Mean rank"], rows, caption))
    return Section("Mean rank", [CAVEAT], tables=tables) if tables else None


def _distributions(scores: Scores) -> Section | None:
    histograms = [
        Histogram.of(_title(scores, name), [item.scores[name] for item in scores.items if name in item.scores])
        for name in ("si_sdr", "si_sdr_best", *list(OFFICIAL)[1:])
        if name in scores.summaries[0].means
    ]
    return Section("Distributions", ["All items. The line is the mean."], histograms=histograms) if histograms else None


def _problems(scores: Scores) -> Section | None:
    if not (troubled := [item for item in scores.items if item.problems]):
        return None
    rows = [[Cell(item.key), Cell(item.estimate.status), Cell(item.problems)] for item in troubled[:MOST_PROBLEMS]]
    about = [f"The first {MOST_PROBLEMS} of {len(troubled)}; items.csv has all."] if len(troubled) > len(rows) else []
    return Section("Problems", about, tables=[Table(["Item", "Status", "Problem"], rows, text_columns=3)])


def _models(scores: Scores) -> Section:
    rows = [[Cell(metric), Cell(model)] for metric, model in scores.models.items()]
    return Section("Models", tables=[Table(["Metric", "Computed with"], rows, text_columns=2)])
