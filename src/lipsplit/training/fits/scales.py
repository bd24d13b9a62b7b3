"""Fitting the scales of a pipeline's votes on the challenge's dev remix, as its own separator splits it."""

import hashlib
import json
import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import torch
from omegaconf import DictConfig
from pydantic import PositiveInt

from lipsplit.associate.activity import frame_power, stream_activity
from lipsplit.associate.fusion import Vote, mean_scores
from lipsplit.associate.talkers import with_samples, with_solo_voices
from lipsplit.associate.votes.scales import SCALES_FILE, Scale, read_scales, write_scales
from lipsplit.challenge.infer import read_clip
from lipsplit.data.datasets.separation_examples import sound_of
from lipsplit.data.datasets.source_split import split_corpus
from lipsplit.data.preparation import report_faults
from lipsplit.data.records import Mixture
from lipsplit.errors import InputError, ModelError
from lipsplit.files import check_writable
from lipsplit.losses.si_snr import match_by_si_snr
from lipsplit.pipeline.loading import assemble
from lipsplit.pipeline.pipeline import Pipeline
from lipsplit.pipeline.settings import read_settings as read_pipeline
from lipsplit.pipeline.votes import vote_identity
from lipsplit.progress import Progress
from lipsplit.training.calibration import fit_calibration
from lipsplit.training.provenance import provenance_of
from lipsplit.training.settings import DataSettings, RunSettings, read_settings
from lipsplit.types import Clip, Floats, padded_span

SOLO_POWER, SPEECH_POWER = 10.0, 1e-3  # Over the other source, and of its own loudest frame.

log = logging.getLogger(__name__)


class Trial(NamedTuple):
    """One vote on one clip whose streams are in the faces' order, so that a positive `margin` is right.

    `sums` and `counts` are (streams, faces): of the values of the frames in which a stream is active.
    """

    margin: float
    sums: np.ndarray
    counts: np.ndarray


class ScalesDataSettings(DataSettings):
    most_clips: PositiveInt | None


class ScalesSettings(RunSettings):
    data: ScalesDataSettings
    device: str
    pipeline: dict[str, Any]


def fit(config: DictConfig, progress: Progress) -> None:
    job = read_settings(ScalesSettings, config)
    out, data = job.out, job.data
    check_writable(out)
    settings = read_pipeline(config.pipeline).changed(scales=None, enhance={})
    training, validation = _read_clips(data, progress)
    pipeline = assemble(settings, job.device, allow_imports=job.allow_imports, progress=progress)
    names = [[tuple(clip.name.split("/")) for clip in side] for side in (training, validation)]
    request = hashlib.sha256(repr([pipeline.fingerprint, names, data.most_clips]).encode()).hexdigest()[:32]
    with suppress(ModelError):
        if read_scales(out) and json.loads((out / SCALES_FILE).read_bytes()).get("request") == request:
            return log.info("The scales in %s are fitted already", out)
    fitted, used = _try_votes(training, pipeline, data, progress, fitting=True)
    held, _ = _try_votes(validation[: data.most_clips], pipeline, data, progress, fitting=False)
    scales = {
        name: fit_scale(name, [trials[name] for trials in fitted], vote_identity(name, settings, pipeline.models))
        for name in settings.votes
    }
    margins = {name: np.array([trials[name].margin for trials in held]) for name in scales}
    fused = [settings.votes[name].weight * np.tanh(margins[name] / scale.margin) for name, scale in scales.items()]
    tallies = {name: _tally(values) for name, values in (margins | {"together": np.sum(fused, axis=0)}).items()}
    provenance = provenance_of(job, [source for clip in used for source in clip.sources], None, progress)
    write_scales(out, scales, {"clips": len(fitted), "held_out": tallies, "request": request, "provenance": provenance})
    for name, tally in tallies.items():
        log.info("Held out, %s: %s", name, ", ".join(f"{count} {what}" for what, count in tally.items()))
    log.info("The scales are in %s", out)


def trial_of(vote: Vote, clip: Clip, streams: Floats, activity: Floats) -> Trial:
    evidence = vote.evidence(clip, streams)
    means = mean_scores(evidence)
    lags, faces = means.lags + evidence.values.shape[2] // 2, np.arange(len(clip.faces))
    weights = means.weights * activity[:, None].astype(np.float64)
    sums = (evidence.values[:, faces, lags] * weights).sum(-1)
    return Trial(float(means.margins.sum()), sums, weights.sum(-1))


def fit_scale(name: str, trials: Sequence[Trial], fitted_for: dict) -> Scale:
    """A clip on which the vote abstains says nothing about its scale."""
    sums, counts = np.array([trial.sums for trial in trials]), np.array([trial.counts for trial in trials])
    margins, scored = [abs(trial.margin) for trial in trials if trial.margin], counts > 0
    if not margins or not scored.any():
        raise InputError(
            f"the vote {name} abstained on all {len(trials)} clips, so it has no scale; "
            f"leave it out with pipeline.votes.{name}.weight=0"
        )
    # Cosines and distances alike are brought near 0 and 1, which is what the fit expects.
    diagonal = np.broadcast_to(np.eye(*scored.shape[1:], dtype=np.bool), scored.shape)  # (trials, streams, faces)
    sums, counts, matching = sums[scored], counts[scored], diagonal[scored]
    centre = sums.sum() / counts.sum()
    spread = np.sqrt(np.average((sums / counts - centre) ** 2, weights=counts)) or 1.0
    slope, threshold = fit_calibration(*map(torch.tensor, ((sums - centre * counts) / spread, counts, matching)))
    return Scale(float(np.median(margins)), float(slope / spread), float(centre + spread * threshold), fitted_for)


def _tally(margins: np.ndarray) -> dict[str, int]:
    return {
        "right": int((margins > 0).sum()),
        "wrong": int((margins < 0).sum()),
        "abstained": int((margins == 0).sum()),
    }


def _read_clips(data: ScalesDataSettings, progress: Progress) -> tuple[list[Mixture], list[Mixture]]:
    """Those to fit on and those held out, of every track and in a random order, with no source on both sides."""
    corpus = data.corpus()
    split = split_corpus(corpus, data.validation_share, data.skip_bad, data.where, progress)

    def of_every_track(mixtures: Sequence[Mixture]) -> list[Mixture]:
        recordings = {mixture.recording for mixture in mixtures}
        found = [clip for clip in [*corpus.train, *corpus.validation] if clip.recording in recordings]
        return [found[index] for index in np.random.default_rng(0).permutation(len(found))]

    return of_every_track(split.training), of_every_track(split.validation)


def _try_votes(
    mixtures: Sequence[Mixture], pipeline: Pipeline, data: ScalesDataSettings, progress: Progress, fitting: bool
) -> tuple[list[Mapping[str, Trial]], Sequence[Mixture]]:
    """The trials, and the clips that were tried. Stops after `data.most_clips`, unless a vote abstained on all.

    Few clips may show a face talking alone, so for `fitting` the references tell where one does if the lips do not.
    """
    trials: list[Mapping[str, Trial]] = []
    faults, wanted = [], min(data.most_clips or len(mixtures), len(mixtures))
    for done, mixture in enumerate(mixtures, 1):
        try:
            clip = read_clip(mixture, pipeline)
            references = np.stack(
                [padded_span(sound_of(source)[:], 0, len(clip.mixture)) for source in mixture.sources]
            )
            streams = _in_order(pipeline.separator.separate([clip.mixture], pad=True)[0].sound[:].T, references)
            clip = with_solo_voices(clip, activity := stream_activity(streams.T, clip.mixture))
            clip = with_samples(clip, _alone(references)) if fitting else clip
            trials.append({vote.name: trial_of(vote, clip, streams, activity) for vote in pipeline.votes})
        except InputError as error:
            faults.append(str(error))
        progress("Scoring the votes", done, max(wanted, done))
        if done >= wanted and all(any(trial[vote.name].margin for trial in trials) for vote in pipeline.votes):
            break
    report_faults(faults, len(trials) + len(faults), "clips", data.skip_bad)
    return trials, mixtures[: len(trials) + len(faults)]


def _alone(references: Floats) -> np.ndarray:
    power = frame_power(references.T)
    return (power > SOLO_POWER * power[::-1]) & (power > SPEECH_POWER * power.max(1, keepdims=True))


def _in_order(streams: Floats, references: Floats) -> Floats:
    return match_by_si_snr(torch.tensor(streams)[None], torch.tensor(references)[None]).estimates[0].numpy()
