"""Score fusion: three rules that put a vote's evidence on a scale on which votes are added."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lipsplit.associate.viterbi import Scores
from lipsplit.associate.votes.base import UNCALIBRATED, Calibration, Evidence, Scorer
from lipsplit.errors import ModelError
from lipsplit.types import FRAME_RATE, Clip, Floats

LAG_BLOCK_FRAMES = 2 * FRAME_RATE
# The prior on a lag, in nats: most videos are within a frame or two of their sound, and a few are far off.
LAG_FRAMES, LAG_COSTS = (0, 2, 9, 14), (0.0, 0.7, 3.5, 7.5)


@dataclass(frozen=True)
class FrameScores:
    """A vote's scores at each face's lag.

    Attributes:
        scores, weights: (streams, faces, frames).
        lags: (faces,), by how many frames the picture runs late.
        lag_costs: (faces,), in nats: how unlikely that lag is, given those of the other faces.
    """

    scores: Scores
    weights: Floats
    lags: NDArray[np.int64]
    lag_costs: Scores

    @property
    def margins(self) -> Scores:
        """(frames,): by how much two streams fit one or two faces better in their order than swapped (SFA eq. 7)."""
        signs = np.array([1, -1][: self.scores.shape[1]])
        return signs @ (self.scores[0] - self.scores[1])


def mean_scores(evidence: Evidence) -> FrameScores:
    """Scores that add up to the weighted mean of the evidence over the clip."""
    weights = np.broadcast_to(evidence.weights, evidence.values.shape)
    return _at_best_lags(evidence.values * weights / np.maximum(weights.sum(-1, keepdims=True), 1e-9), weights)


def log_likelihood_ratios(evidence: Evidence, calibration: Calibration, activity: Floats) -> FrameScores:
    """Calibrated scores. `activity` is (streams, frames), from 0 to 1: a silent stream says nothing about faces."""
    weights = np.broadcast_to(evidence.weights, evidence.values.shape) * activity[:, None, None]
    return _at_best_lags(calibration.slope * (evidence.values - calibration.threshold) * weights, weights)


def mean_fusion(vote: Vote, evidence: Evidence, activity: Floats) -> tuple[Scores, FrameScores]:
    """SFA eq. 6 to 8: weight x (mean score in order - mean score swapped)."""
    means = mean_scores(evidence)
    return vote.weight * means.margins, means


def scaled_margin_fusion(vote: Vote, evidence: Evidence, activity: Floats) -> tuple[Scores, FrameScores]:
    """DAVE section 3.2, as we read it: weight x tanh(margin / scale)."""
    means = mean_scores(evidence)
    decision = vote.weight * np.tanh(means.margins.sum() / vote.scale)
    # DAVE decides a whole clip at once. Spread evenly, the decision never makes a swap in mid-clip pay.
    return np.full_like(means.margins, decision / len(means.margins)), means


def likelihood_ratio_fusion(vote: Vote, evidence: Evidence, activity: Floats) -> tuple[Scores, FrameScores]:
    """Ours: weight x (log-likelihood ratio in order - log-likelihood ratio swapped), frame by frame."""
    ratios = log_likelihood_ratios(evidence, vote.calibration, activity)
    return vote.weight * ratios.margins, ratios


@dataclass(frozen=True)
class Vote:
    """A scorer, and how its evidence is weighed against that of other votes.

    Attributes:
        fusion: The rule for clips in which every face talks. It gives the vote's margin in each frame, and the scores
            behind it. Whole recordings always use likelihood ratios, since a voice may be nobody's there.
        scale: The usual size of a clip's margin, for `scaled_margin_fusion`.
    """

    name: str
    scorer: Scorer
    weight: float = 1.0
    calibration: Calibration = UNCALIBRATED
    fusion: Callable[[Vote, Evidence, Floats], tuple[Scores, FrameScores]] = likelihood_ratio_fusion
    scale: float = 1.0

    def evidence(self, clip: Clip, streams: Floats) -> Evidence:
        evidence = self.scorer.score(clip, streams)
        if not np.isfinite(evidence.values).all():
            raise ModelError(f"the vote '{self.name}' gave scores that are not finite")
        return evidence


def _at_best_lags(scores: Floats, weights: Floats) -> FrameScores:
    """Picks for each face the lag at which it finds the best voice. Both are (streams, faces, lags, frames)."""
    _, faces, lag_count, frames = scores.shape
    lags, each = np.arange(lag_count) - lag_count // 2, np.arange(faces)
    # A block at a time, as a face's voice may change streams.
    starts = np.linspace(0, frames, max(frames // LAG_BLOCK_FRAMES, 1), endpoint=False, dtype=int)
    best_voice = np.add.reduceat(scores, starts, axis=-1).max(0)  # (faces, lags, blocks)
    # A block in which the face finds no voice counts for little, whatever the lag.
    fit = np.logaddexp(best_voice, 0).sum(-1)
    # A recording has one offset, and each face may be off from that, as in a video call.
    own_costs = np.interp(np.abs(lags[:, None] - lags), LAG_FRAMES, LAG_COSTS)  # (offsets, lags)
    offset_costs, by_offset = own_costs[lag_count // 2], fit[:, None] - own_costs
    offset = (by_offset.max(-1).sum(0) - offset_costs).argmax()
    chosen = by_offset[:, offset].argmax(-1)
    costs = own_costs[offset, chosen] + offset_costs[offset] / faces
    return FrameScores(scores[:, each, chosen].astype(np.float64), weights[:, each, chosen], lags[chosen], costs)
