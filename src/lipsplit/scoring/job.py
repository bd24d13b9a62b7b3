"""`score.py`: scores the estimates in `out`, and writes the tables and the report beside them."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import closing
from importlib.metadata import version
from itertools import chain
from pathlib import Path

from omegaconf import DictConfig, OmegaConf

from lipsplit.data.provenance import is_trained_on
from lipsplit.data.records import Mixture, Source
from lipsplit.errors import ConfigError
from lipsplit.files import check_writable, write_json
from lipsplit.progress import Progress
from lipsplit.scoring.audio_files import inspect_files
from lipsplit.scoring.cache import open_cache
from lipsplit.scoring.csv_files import TABLES, write_csv
from lipsplit.scoring.items import Item, clip_items, find_estimates
from lipsplit.scoring.leaderboard import leaderboard, why_unranked
from lipsplit.scoring.metric_table import choose_measures, known_metrics
from lipsplit.scoring.origin import read_result, training_fingerprints
from lipsplit.scoring.report.page import write_report
from lipsplit.scoring.runner import Measure, Runner
from lipsplit.scoring.scorer import ItemScorer
from lipsplit.scoring.scores import Scores, log_problems, log_scores
from lipsplit.scoring.settings import ScoreSettings
from lipsplit.scoring.summary import compare, summarise, tally_votes
from lipsplit.scoring.workers import Workers
from lipsplit.settings import validate

FORMAT_VERSION = 1  # Of scores.json and of the CSV files that it lists.

log = logging.getLogger(__name__)


def run(config: DictConfig, progress: Progress) -> Scores:
    settings = validate(ScoreSettings, OmegaConf.to_object(config))
    data, out, seed = settings.data, settings.out, settings.seed
    trained_on = known_metrics(settings.trained_on, "trained_on")
    corpus = data.read()
    mixtures = corpus.evaluation
    estimates = {str(folder): find_estimates(mixtures, folder) for folder in (out, *settings.compare)}
    if len(estimates) <= len(settings.compare):
        raise ConfigError("compare names a folder twice, or names out; list only the folders to compare out with")
    if data.root and data.root.resolve() in [(out / name).resolve() for name in TABLES]:
        raise ConfigError(f"{data.root}: is the manifest, and the scores would replace it; rename it")
    check_writable(out)
    sources = [source for mixture in mixtures for source in mixture.sources]
    enrolment = [source for source in corpus.enrolment or sources if source.path and source.speaker]
    measures, skipped = choose_measures(settings, sources, enrolment)

    systems, ordered = _score_systems(settings, mixtures, enrolment, measures, estimates, progress)

    summaries = {name: summarise(items, seed) for name, items in systems.items()}
    items = systems[str(out)]
    models = {metric: measure.model for metric, measure in measures.items()}
    if settings.cer_ignore_case and "cer" in models:
        models["cer"] += ", case ignored"
    unofficial = ["cer"] if settings.recogniser.name != "fun_asr" or settings.cer_ignore_case else []
    unranked = why_unranked(mixtures)
    scores = Scores(
        folder=out,
        data=f"{data.name} in {data.root}" if data.root else data.name,
        ordered=ordered,
        models=models,
        skipped=skipped,
        trained_on=trained_on,
        items=items,
        summaries=summaries[str(out)],
        votes=tally_votes(items),
        differences=[row for name in map(str, settings.compare) for row in compare(items, name, systems[name], seed)],
        leaderboard=leaderboard(summaries, unofficial) if ordered and not unranked else [],
        unranked=unranked,
    )
    log_scores(scores)
    for name, scored in systems.items():
        log_problems(name, scored)
    _write(scores, settings)
    return scores


def _score_systems(
    settings: ScoreSettings,
    mixtures: Sequence[Mixture],
    enrolment: Sequence[Source],
    measures: Mapping[str, Measure],
    estimates: Mapping[str, list[list[Path]]],
    progress: Progress,
) -> tuple[dict[str, list[Item]], bool]:
    """Each folder's scored items, and whether estimates were taken in their given order."""
    results = {name: [read_result(paths) for paths in found] for name, found in estimates.items()}
    assigned = all(result.get("assigned", True) for result in chain.from_iterable(results.values()))
    ordered = assigned if settings.data.order == "auto" else settings.data.order == "given"
    # One set of items serves all the systems, so that their means and ranks compare.
    known = {key for name in estimates for key in training_fingerprints(Path(name), results[name])}
    trained = {mixture.recording for mixture in mixtures if known and is_trained_on(mixture, known)}

    # As the organisers do, drop repeats by path only: a source that is in several remixes counts each time.
    speakers = {source.path: source.speaker for source in enrolment if source.path}
    references = [source.path for mixture in mixtures for source in mixture.sources if source.path]
    systems = {}
    with open_cache(settings.cache) as cache, closing(Workers(settings.workers)) as workers:
        answers = inspect_files([*(mixture.path for mixture in mixtures), *references, *speakers], progress)
        clean = [(speaker, answers[path]) for path, speaker in speakers.items() if answers[path].status == "ok"]
        runner = Runner(cache, workers, settings.batch_size, progress)
        scorer = ItemScorer(runner, measures, clean, ordered, settings.cer_ignore_case)
        for name, paths in estimates.items():
            files = answers | inspect_files(chain.from_iterable(paths), progress)
            clips = zip(mixtures, paths, results[name], strict=True)
            systems[name] = scorer.score([clip_items(*clip, files) for clip in clips])
    for item in chain.from_iterable(systems.values()):
        item.trained_on = item.clip.recording in trained
    return systems, ordered


def _write(scores: Scores, settings: ScoreSettings) -> None:
    written = []
    for name, table in TABLES.items():
        path = scores.folder / name
        if rows := list(table(scores)):
            write_csv(path, rows)
            written.append(name)
        elif path.exists():
            log.warning("%s is from an earlier run, and was left as it is", path)
    write_report(scores.folder / "report.html", scores, settings.worst_clips)
    written.append("report.html")
    record = {
        "format_version": FORMAT_VERSION,
        "lipsplit": version("lipsplit"),
        "data": scores.data,
        "order": "given" if scores.ordered else "best",
        "seed": settings.seed,
        "models": scores.models,
        "not_scored": scores.skipped,
        "trained_on": scores.trained_on,
        "items_trained_on": scores.trained_items,
        "files": written,
    }
    write_json(scores.folder / "scores.json", record)
    log.info("Wrote %s and scores.json in %s", ", ".join(written), scores.folder)
