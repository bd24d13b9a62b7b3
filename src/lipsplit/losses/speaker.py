"""DAVE's speaker fidelity loss (equation 3)."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from lipsplit.checkpoints import load_model
from lipsplit.losses.stream import Stream, StreamLoss


class SpeakerLoss(StreamLoss):
    """One minus the cosine of the estimate's and the reference's embeddings. `model` is as `speaker_model=`."""

    def __init__(self, model: str) -> None:
        super().__init__()
        self.network = load_model(model, "speaker embedding", setting="losses.speaker.model").model.requires_grad_(
            False
        )

    def each(self, streams: Sequence[Stream]) -> Tensor:
        heard = pad_sequence([stream.estimate for stream in streams], batch_first=True)
        wanted = pad_sequence([stream.reference for stream in streams], batch_first=True)
        lengths = torch.tensor([len(stream.estimate) for stream in streams], device=heard.device)
        return 1 - (self.network(heard, lengths).float() * self.network(wanted, lengths).float()).sum(-1)
