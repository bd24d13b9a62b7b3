"""Fitting DAVE's scene router on the challenge's dev set, and counting its mistakes on clips that it never heard."""

import logging
from collections.abc import Sequence
from pathlib import Path

import torch
import torch.nn.functional as F
from omegaconf import DictConfig
from torch import Tensor

from lipsplit.checkpoints.folder import BEST_OF_RUN, write_checkpoint
from lipsplit.data.corpora.challenge import list_clips
from lipsplit.data.datasets.remix import read_remix
from lipsplit.data.datasets.separation_examples import GivenMixture
from lipsplit.data.preparation import report_faults
from lipsplit.data.sound_files import SoundFile
from lipsplit.enhance.routing import REAL, REMIX, confusion, in_words, route, statistics
from lipsplit.errors import ConfigError, InputError
from lipsplit.files import check_writable, write_json
from lipsplit.models.enhancers.scene_router import SceneRouter
from lipsplit.progress import Progress
from lipsplit.training.run_folder import check_unused
from lipsplit.training.task import data_root, hold_out
from lipsplit.types import Sound

FORMAT_VERSION = 1
REPORT_FILE = "confusion.json"

log = logging.getLogger(__name__)

Labelled = list[tuple[str, Sound]]  # Each mixture with its scene.


def fit(config: DictConfig, progress: Progress) -> None:
    out = Path(config.out).expanduser()
    check_writable(out)
    if not (out / REPORT_FILE).exists():
        check_unused(out)
    if not (config.penalty > 0 and config.bands > 0):
        raise ConfigError(f"penalty and bands must be above 0, not {config.penalty} and {config.bands}")
    training, validation = _read_scenes(config.data, progress)
    router, rows = SceneRouter(config.bands), []
    for _, mixture in training:
        rows.append(statistics(router, mixture))
        progress("Listening to the mixtures", len(rows), len(training))
    fit_router(router, torch.stack(rows), torch.tensor([scene == REAL for scene, _ in training]), config.penalty)
    fitted, held = (confusion((scene, route(router, x)) for scene, x in side) for side in (training, validation))
    write_json(out / REPORT_FILE, {"format_version": FORMAT_VERSION, "held_out": held, "fitted_on": fitted})
    write_checkpoint(out / BEST_OF_RUN, {"architecture": "scene_router", "bands": config.bands}, router.state_dict())
    log.info("Of the held-out clips, it routes %s. The router is in %s", in_words(held), out)


def fit_router(router: SceneRouter, rows: Tensor, real: Tensor, penalty: float) -> None:
    """Logistic regression on standardised rows, in which the two scenes count alike however many each has."""
    rows, labels = rows.double(), real.double()
    mean, spread = rows.mean(0), rows.std(0).clamp_min(1e-6)
    standard, shares = (rows - mean) / spread, 0.5 / torch.where(real, labels.mean(), 1 - labels.mean())
    weights, bias = torch.zeros_like(mean, requires_grad=True), mean.new_zeros((), requires_grad=True)
    optimizer = torch.optim.LBFGS([weights, bias], max_iter=500, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        total = F.binary_cross_entropy_with_logits(standard @ weights + bias, labels, shares, reduction="sum")
        (total := total + penalty / 2 * weights.square().sum()).backward()
        return total

    optimizer.step(loss)
    router.linear.load_state_dict({"weight": (weights / spread)[None], "bias": (bias - weights / spread @ mean)[None]})


def _read_scenes(data: DictConfig, progress: Progress) -> tuple[Labelled, Labelled]:
    """No recording is on both sides, though the tracks repeat them, and no source of a remix."""
    if data.split != "dev":
        raise ConfigError("the router is fitted on the dev set; use data=challenge_dev")
    root = data_root(data)
    folders = {clip.folder.name: clip.folder for clip in list_clips(root, data.split, data.tracks, [REAL])}
    recorded, faults = list[Sound](), []
    for name in sorted(folders):
        try:
            recorded.append(SoundFile.open(folders[name] / "mix.wav"))
        except InputError as error:
            faults.append(str(error))
    report_faults(faults, len(folders), "mixtures", data.skip_bad)
    split = read_remix(root, data.tracks, data.validation_share, data.skip_bad, progress).split
    training, validation = hold_out(recorded, data.validation_share, root)

    def labelled(real: Sequence[Sound], remixes: Sequence[GivenMixture]) -> Labelled:
        return [(REAL, sound) for sound in real] + [(REMIX, mixture.sound) for mixture in remixes]

    return labelled(training, split.training), labelled(validation, split.validation)
