"""Logistic regression, and with it the calibration of similarities as log-likelihood ratios."""

import torch
from torch import Tensor

NEWTON_STEPS = 30


def fit_logistic(features: Tensor, labels: Tensor, penalties: Tensor, weights: Tensor | float = 1.0) -> Tensor:
    """The coefficients (features,) of a logistic regression, in float64.

    Args:
        features: (examples, features), on the CPU.
        labels: (examples,), boolean.
        penalties: (features,), each on half a squared coefficient. They keep the fit finite on separable data.
        weights: (examples,), of each example's loss in the sum.
    """
    features, signs, ridge = features.double(), labels.double() * 2 - 1, penalties.double().diag()
    coefficients = features.new_zeros(features.shape[1])
    for _ in range(NEWTON_STEPS):
        wrong = torch.sigmoid(-signs * (features @ coefficients))
        gradient = features.T @ (weights * signs * wrong) - ridge @ coefficients
        curvature = features.T @ (features * (weights * wrong * (1 - wrong))[:, None]) + ridge
        coefficients = coefficients + torch.linalg.solve(curvature, gradient)
    return coefficients


def fit_calibration(sums: Tensor, counts: Tensor, matching: Tensor) -> Tensor:
    """(slope, threshold) such that slope x (sum - threshold x count) is the log-odds of `matching`.

    Each example is a sum of `count` similarities. Give as many that match as that do not.
    """
    slope, offset = fit_logistic(torch.stack([sums, -counts.to(sums)], 1), matching, torch.ones(2))
    slope = slope.clamp_min(1e-6)
    return torch.stack([slope, (offset / slope).clamp(-1, 1)]).float()
