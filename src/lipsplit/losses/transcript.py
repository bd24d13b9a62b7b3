"""DAVE's CER loss (equation 2): a frozen recogniser's cross-entropy on the reference's words, with teacher forcing."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from lipsplit.losses.stream import Stream, StreamLoss


class TranscriptLoss(StreamLoss):
    """In nats a token, the closing one included. Streams without text are left out.

    A subclass sets `network` and `tokenizer`, and defines `target` and `states`.
    """

    network: Any
    tokenizer: Any

    def target(self, text: str) -> list[int]:
        raise NotImplementedError

    def states(self, waves: Sequence[Tensor], targets: Sequence[Tensor]) -> Sequence[Tensor]:
        """For each wave, the decoder's states (tokens, width) from which its target's tokens are predicted."""
        raise NotImplementedError

    def applies(self, stream: Stream) -> bool:
        return super().applies(stream) and bool(stream.text and stream.text.strip())

    def each(self, streams: Sequence[Stream]) -> Tensor:
        waves = [stream.estimate for stream in streams]
        targets = [torch.tensor(self.target(str(stream.text).strip()), device=waves[0].device) for stream in streams]
        # The vocabulary is wide, so only the states that count are projected onto it.
        logits = self.network.get_output_embeddings()(torch.cat(list(self.states(waves, targets))))
        losses = F.cross_entropy(logits.float(), torch.cat(targets), reduction="none")
        return torch.stack([part.mean() for part in losses.split([len(target) for target in targets])])

    def words(self, text: str) -> list[int]:
        """A transcript stays text, even where it spells one of the model's control tokens."""
        return self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True)
