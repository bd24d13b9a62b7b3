"""A running average of a model's weights, which validation and the saved best use in their place."""

import torch
from torch import Tensor, nn


class AveragedWeights:
    def __init__(self, model: nn.Module, decay: float) -> None:
        """With a `decay` of 0 it holds nothing and does nothing."""
        self.decay = decay
        self.live = [parameter for parameter in model.parameters() if parameter.requires_grad] if decay else []
        self.kept: list[Tensor] = [parameter.detach().clone() for parameter in self.live]

    @torch.no_grad()
    def update(self, steps: int) -> None:
        # An average of the steps taken so far, with no trace of the weights that the run began with.
        share = (1 - self.decay) / (1 - self.decay**steps)
        for kept, live in zip(self.kept, self.live, strict=True):
            kept.lerp_(live, share)

    @torch.no_grad()
    def swap(self) -> None:
        """Puts the average into the model, or takes it out again."""
        for kept, live in zip(self.kept, self.live, strict=True):
            before = live.clone()
            live.copy_(kept)
            kept.copy_(before)
