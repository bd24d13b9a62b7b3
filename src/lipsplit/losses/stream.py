"""The base of the auxiliary losses, which score separated streams that SI-SDR has already paired."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from lipsplit.losses.si_snr import SILENT_POWER
from lipsplit.types import SAMPLE_RATE

SHORTEST_SAMPLES = SAMPLE_RATE // 4


class Stream(NamedTuple):
    """An estimate and its reference, each (samples,) in float32 without padding, and the reference's words if known."""

    estimate: Tensor
    reference: Tensor
    text: str | None = None


class StreamLoss(nn.Module):
    """A loss on each stream alone, for which a subclass defines `each`.

    Its networks are frozen by `requires_grad`, as `no_grad` would cut the gradient.
    """

    def applies(self, stream: Stream) -> bool:
        return len(stream.reference) >= SHORTEST_SAMPLES and bool(stream.reference.var() > SILENT_POWER)

    def each(self, streams: Sequence[Stream]) -> Tensor:
        """(streams,), for at least one stream that the loss applies to. Lower is better."""
        raise NotImplementedError

    def forward(
        self, estimates: Tensor, references: Tensor, samples: Tensor, texts: Sequence[Sequence[str | None]]
    ) -> Tensor:
        """The mean over the streams that the loss applies to, and a constant 0 if there are none.

        Args:
            estimates, references: (batch, sources, samples), in the same order.
            samples: (batch,), how much of each item is not padding.
            texts: For each item, the words of each reference.
        """
        streams = [
            Stream(estimate[:length].float(), reference[:length].float(), text)
            for *item, length in zip(estimates, references, texts, samples.tolist(), strict=True)
            for estimate, reference, text in zip(*item, strict=True)
        ]
        judged = [stream for stream in streams if self.applies(stream)]
        return self.each(judged).float().mean() if judged else torch.zeros((), device=estimates.device)

    def train(self, mode: bool = True) -> Self:
        return super().train(False)
