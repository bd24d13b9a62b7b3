"""`score.py`: scores the estimates in `out`, and writes the tables and the report beside them."""

import logging
from collections.abc import Sequence
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from omegaconf import DictConfig

from lipsplit.errors import ConfigError
from lipsplit.files import check_writable, write_json
from lipsplit.progress import Progress
from lipsplit.scoring.cache import open_cache
from lipsplit.scoring.columns import METRICS
from lipsplit.scoring.comparison import compare
from lipsplit.scoring.corpus import Corpus, read_corpus
from lipsplit.scoring.csv_files import TABLES, write_csv
from lipsplit.scoring.items import Item, collect_items, find_estimates, inspect_corpus
from lipsplit.scoring.leaderboard import standings
from lipsplit.scoring.measures import Plan, plan_metrics
from lipsplit.scoring.report.sections import write_report
from lipsplit.scoring.runner import Runner
from lipsplit.scoring.scorer import Scorer
from lipsplit.scoring.scores import Scores
from lipsplit.scoring.summary import summarise
from lipsplit.scoring.terminal import log_problems, log_scores
from lipsplit.scoring.votes import read_votes, tally_votes
from lipsplit.scoring.workers import Workers

FORMAT_VERSION = 1  # Of scores.json and of the CSV files that it lists.
LEAST = {"workers": 1, "batch_size": 1, "seed": 0, "worst_clips": 0}

log = logging.getLogger(__name__)


def run(config: DictConfig, progress: Progress) -> Scores:
    _check_numbers(config)
    chosen = None if config.metrics is None else _metric_names(config, "metrics")
    if chosen == []:
        raise ConfigError(f"metrics is empty; choose from {', '.join(METRICS)}")
    trained_on = _metric_names(config, "trained_on")
    corpus = read_corpus(config.data)
    out = Path(str(config.out)).expanduser()
    folders = [out, *(Path(name).expanduser() for name in _listed(config.compare))]
    estimates = {str(folder): find_estimates(corpus, folder) for folder in folders}
    if len(estimates) < len(folders):
        raise ConfigError("compare names a folder twice, or names out; list only the folders to compare out with")
    if Path(str(config.data.root)).expanduser().resolve() in [(out / name).resolve() for name in TABLES]:
        raise ConfigError(f"{config.data.root}: is the manifest, and the scores would replace it; rename it")
    check_writable(out)
    plan = plan_metrics(config, chosen, corpus.applicable_metrics)

    systems = _score_systems(config, corpus, plan, estimates, progress)

    summaries = {name: summarise(items, config.seed) for name, items in systems.items()}
    items = systems.pop(str(out))
    models = {metric: measure.model for metric, measure in plan.measures.items()}
    if config.cer_ignore_case and "cer" in models:
        models["cer"] += ", case ignored"
    unofficial = ["cer"] if config.recogniser.name != "fun_asr" or config.cer_ignore_case else []
    scores = Scores(
        folder=out,
        data=f"{config.data.name} in {config.data.root}",
        ordered=corpus.ordered,
        models=models,
        skipped=plan.skipped,
        trained_on=trained_on,
        items=items,
        summaries=summaries[str(out)],
        votes=tally_votes(items),
        differences=[row for name, others in systems.items() for row in compare(items, name, others, config.seed)],
        standings=standings(summaries, unofficial) if corpus.ordered else [],
    )
    log_scores(scores)
    for name, others in systems.items():
        log_problems(name, others)
    _write(scores, config)
    return scores


def _score_systems(
    config: DictConfig, corpus: Corpus, plan: Plan, estimates: dict[str, list[list[Path]]], progress: Progress
) -> dict[str, list[Item]]:
    cache_path = Path(str(config.cache)).expanduser() if config.cache else None
    systems = {}
    with open_cache(cache_path) as cache, closing(Workers(config.workers)) as workers:
        answers = inspect_corpus(corpus, progress)
        runner = Runner(cache, workers, config.batch_size, progress)
        scorer = Scorer(runner, plan.measures, corpus, answers, config.cer_ignore_case)
        for name, paths in estimates.items():
            clips = collect_items(corpus, answers, paths, progress)
            for clip in clips:
                read_votes(clip)
            systems[name] = scorer.score(clips)
    return systems


def _write(scores: Scores, config: DictConfig) -> None:
    written = []
    for name, table in TABLES.items():
        path = scores.folder / name
        if rows := list(table(scores)):
            write_csv(path, rows)
            written.append(name)
        elif path.exists():
            log.warning("%s is from an earlier run, and was left as it is", path)
    write_report(scores.folder / "report.html", scores, config.worst_clips)
    written.append("report.html")
    record = {
        "format_version": FORMAT_VERSION,
        "lipsplit": version("lipsplit"),
        "data": scores.data,
        "order": "given" if scores.ordered else "best",
        "seed": config.seed,
        "models": scores.models,
        "not_scored": scores.skipped,
        "trained_on": scores.trained_on,
        "files": written,
    }
    write_json(scores.folder / "scores.json", record)
    log.info("Wrote %s and scores.json in %s", ", ".join(written), scores.folder)


def _check_numbers(config: DictConfig) -> None:
    for name, least in LEAST.items():
        value = config[name]
        if not (name == "workers" and value is None) and not (type(value) is int and least <= value < 2**32):
            raise ConfigError(f"{name} must be a whole number from {least} up, not {value}")


def _listed(setting: object) -> list[str]:
    """A single value stands for a list of one."""
    if isinstance(setting, Sequence) and not isinstance(setting, str):
        return [str(value) for value in setting]
    return [] if setting is None else [str(setting)]


def _metric_names(config: DictConfig, setting: str) -> list[str]:
    names = [name.lower().replace("-", "_") for name in _listed(config[setting])]
    if unknown := [name for name in names if name not in METRICS]:
        raise ConfigError(f"{setting}: there is no metric called {unknown[0]}; choose from {', '.join(METRICS)}")
    return names
