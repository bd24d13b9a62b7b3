"""Turning similarities into log-likelihood ratios."""

import torch
import torch.nn.functional as F
from torch import Tensor


def fit_calibration(sums: Tensor, counts: Tensor, matching: Tensor) -> Tensor:
    """(slope, threshold) such that slope x (sum - threshold x count) is the log-odds of `matching`.

    Each example is a sum of `count` similarities. Give as many that match as that do not.
    """
    features = torch.stack([sums, -counts.to(sums)], 1).double()
    signs = matching.double() * 2 - 1
    weights = features.new_zeros(2)
    # Newton's method. The ridge keeps the slope finite when the two kinds do not overlap.
    ridge = torch.eye(2).to(features)
    for _ in range(30):
        wrong = F.sigmoid(-signs * (features @ weights))
        curvature = features.T @ (features * (wrong * (1 - wrong))[:, None]) + ridge
        weights = weights + torch.linalg.solve(curvature, features.T @ (signs * wrong) - weights)
    slope = weights[0].clamp_min(1e-6)
    return torch.stack([slope, (weights[1] / slope).clamp(-1, 1)]).float()
