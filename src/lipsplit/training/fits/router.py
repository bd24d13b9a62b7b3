"""Fitting DAVE's scene router on the challenge's dev set, and counting its mistakes on clips that it never heard."""

import logging
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from omegaconf import DictConfig
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor

from lipsplit.data.datasets.source_split import hold_out, split_corpus
from lipsplit.data.preparation import report_faults
from lipsplit.data.records import Mixture, Source
from lipsplit.data.sound_files import SoundFile
from lipsplit.enhance.routing import REAL, REMIX, confusion, in_words, route, statistics
from lipsplit.errors import InputError
from lipsplit.files import check_writable, write_json
from lipsplit.models.enhancers.scene_router import SceneRouter
from lipsplit.progress import Progress
from lipsplit.training.calibration import fit_logistic
from lipsplit.training.provenance import provenance_of, write_best
from lipsplit.training.run_folder import check_unused
from lipsplit.training.settings import DataSettings, RunSettings, read_settings
from lipsplit.types import Sound

FORMAT_VERSION = 1
REPORT_FILE = "confusion.json"

log = logging.getLogger(__name__)

Labelled = list[tuple[str, Sound]]  # Each mixture with its scene.


class RouterSettings(RunSettings):
    bands: PositiveInt
    penalty: PositiveFloat


def fit(config: DictConfig, progress: Progress) -> None:
    settings = read_settings(RouterSettings, config)
    out = settings.out
    check_writable(out)
    if not (out / REPORT_FILE).exists():
        check_unused(out)
    training, validation = _read_scenes(settings.data, progress)
    router, rows = SceneRouter(settings.bands), []
    for _, mixture in training:
        rows.append(statistics(router, mixture))
        progress("Listening to the mixtures", len(rows), len(training))
    fit_router(router, torch.stack(rows), torch.tensor([scene == REAL for scene, _ in training]), settings.penalty)
    fitted, held = (confusion((scene, route(router, x)) for scene, x in side) for side in (training, validation))
    write_json(out / REPORT_FILE, {"format_version": FORMAT_VERSION, "held_out": held, "fitted_on": fitted})
    provenance = provenance_of(settings, [Source(mixture) for _, mixture in training], None, progress)
    write_best(out, "router", {"architecture": "scene_router", "bands": settings.bands}, router, provenance)
    log.info("Of the held-out clips, it routes %s. The router is in %s", in_words(held), out)


def fit_router(router: SceneRouter, rows: Tensor, real: Tensor, penalty: float) -> None:
    """Logistic regression on standardised rows, in which the two scenes count alike however many each has."""
    rows, real_share = rows.double(), real.double().mean()
    mean, spread = rows.mean(0), rows.std(0).clamp_min(1e-6)
    features = F.pad((rows - mean) / spread, (0, 1), value=1)  # The last one takes the bias, which has no penalty.
    penalties = F.pad(torch.full_like(mean, penalty), (0, 1), value=1e-9)
    coefficients = fit_logistic(features, real, penalties, 0.5 / torch.where(real, real_share, 1 - real_share))
    weights = coefficients[:-1] / spread
    router.linear.load_state_dict({"weight": weights[None], "bias": coefficients[-1:] - weights @ mean})


def _read_scenes(data: DataSettings, progress: Progress) -> tuple[Labelled, Labelled]:
    """No recording is on both sides, though the tracks repeat them, and no source of a remix."""
    split = split_corpus(data.corpus(), data.validation_share, data.skip_bad, data.where, progress)
    paths = {clip.recording: clip.path for clip in data.corpus(REAL).train if clip.scene == REAL}
    recorded, faults = list[Sound](), []
    for name in sorted(paths):
        try:
            recorded.append(SoundFile.open(paths[name]))
        except InputError as error:
            faults.append(str(error))
    report_faults(faults, len(paths), "mixtures", data.skip_bad)
    training, validation = hold_out(recorded, data.validation_share, data.where)

    def labelled(real: Sequence[Sound], remixes: Sequence[Mixture]) -> Labelled:
        return [(REAL, sound) for sound in real] + [(REMIX, mixture.sound) for mixture in remixes]

    return labelled(training, split.training), labelled(validation, split.validation)
