"""DAVE's speaker fidelity loss (equation 3)."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from lipsplit.checkpoints.foreign import WESPEAKER_FILE, locate
from lipsplit.losses.stream import Stream, StreamLoss
from lipsplit.metrics.speaker import load_wespeaker


class SpeakerLoss(StreamLoss):
    """One minus the cosine of the estimate's and the reference's embeddings. `model` is as `speaker_model=`."""

    def __init__(self, model: str) -> None:
        super().__init__()
        self.network = load_wespeaker(locate(model, "losses.speaker.model", WESPEAKER_FILE)).requires_grad_(False)

    def each(self, streams: Sequence[Stream]) -> Tensor:
        heard = pad_sequence([stream.estimate for stream in streams], batch_first=True)
        wanted = pad_sequence([stream.reference for stream in streams], batch_first=True)
        lengths = torch.tensor([len(stream.estimate) for stream in streams], device=heard.device)
        return 1 - (self.network(heard, lengths).float() * self.network(wanted, lengths).float()).sum(-1)
