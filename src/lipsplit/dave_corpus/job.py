"""`prepare.py`: builds a corpus, or carries on with one."""

import json
import logging
import os
from pathlib import Path

from omegaconf import DictConfig, OmegaConf

from lipsplit.data.preparation import cache_lock
from lipsplit.data.stored_corpus import DRAWS_FILE, FORMAT_VERSION, TRANSCRIPTS_FOLDER, StoredCorpus
from lipsplit.dave_corpus.build import RawCorpora, build, find_inputs
from lipsplit.dave_corpus.settings import DaveCorpusSettings, PrepareSettings
from lipsplit.dave_corpus.shards import ShardStore
from lipsplit.dave_corpus.summary import table_of_sounds, table_of_subsets
from lipsplit.dave_corpus.transcripts import transcribe
from lipsplit.dave_corpus.wavs import WAVS_FOLDER, write_wavs
from lipsplit.devices import choose_device
from lipsplit.errors import ConfigError, InputError, OutputError, model_hint
from lipsplit.files import check_writable, read_text, write_json
from lipsplit.metrics.recogniser import Recogniser
from lipsplit.progress import Progress
from lipsplit.settings import validate

SETTINGS_FILE, SUMMARY_FILE = "corpus.json", "summary.json"

log = logging.getLogger(__name__)


def run(config: DictConfig, progress: Progress) -> None:
    job = validate(PrepareSettings, OmegaConf.to_object(config))
    settings, out, device = job.corpus, job.out, choose_device(job.device)
    workers = (os.process_cpu_count() or 1) if job.workers is None else job.workers
    workers = workers if workers > 1 else 0
    devices = [str(device)] * job.devices
    if device.type != "cpu" and job.devices > 1:
        devices = [str(choose_device(f"{device.type}:{(device.index or 0) + n}")) for n in range(job.devices)]
    check_writable(out)
    if not (out / SETTINGS_FILE).exists() and any(out.glob("[!.]*")):
        raise OutputError(f"{out}: holds files that are not a prepared corpus; choose another out=")
    inputs = None if (out / DRAWS_FILE).exists() else find_inputs(settings, device, progress)
    with model_hint("With transcribe=false, the transcripts are left to a later run"):
        recogniser = Recogniser(job.recogniser) if job.transcribe else None

    with cache_lock(out):
        if inputs is None or (out / DRAWS_FILE).exists():
            _check_same(out, settings)
            log.info("The mixtures in %s are drawn already", out)
        else:
            _draw(inputs, settings, ShardStore(out, workers, progress))
    corpus = StoredCorpus.open(out)
    if recogniser:
        log.info("Transcripts are by %s", recogniser.description)
        transcribe(corpus, recogniser, devices, job.batch_size, progress)
    for subset in job.wavs:
        manifest = write_wavs(corpus.mixtures([subset], transcripts=bool(recogniser)), workers, progress)
        log.info("The WAV files of %s are listed in %s", subset, manifest)
    log.info("Train on it with data=dave data.root=%s", out)


def _draw(inputs: RawCorpora, settings: DaveCorpusSettings, store: ShardStore) -> None:
    out = store.folder
    for name in (TRANSCRIPTS_FOLDER, WAVS_FOLDER):
        if (out / name).exists():
            raise OutputError(
                f"{out / name}: belongs to a {DRAWS_FILE} that is gone; delete it, or choose another out="
            )
    write_json(out / SETTINGS_FILE, {"format_version": FORMAT_VERSION, "settings": settings.flat()})
    corpus, summary = build(inputs, settings, store)
    write_json(out / SUMMARY_FILE, {"format_version": FORMAT_VERSION, **summary})
    store.remove_unused()
    corpus.save()
    log.info("Sounds:\n%s\nMixtures:\n%s", table_of_sounds(summary["sounds"]), table_of_subsets(summary["subsets"]))


def _check_same(out: Path, settings: DaveCorpusSettings) -> None:
    """A finished corpus is never changed, since runs and transcripts depend on it."""
    try:
        before = json.loads(read_text(out / SETTINGS_FILE))["settings"]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{out / SETTINGS_FILE}: is damaged") from error
    for name, value in settings.flat().items():
        if before.get(name) != value:
            raise ConfigError(
                f"{out}: was made with {name}={before.get(name)}, not {value}; "
                "repeat its settings, or choose another out="
            )
