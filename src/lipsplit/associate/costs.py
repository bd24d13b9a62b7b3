"""The priors of association: transition costs and costs per frame, in nats."""

from collections.abc import Sequence

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from lipsplit.associate.viterbi import Scores
from lipsplit.separate.windows import WindowBoundary
from lipsplit.settings import Settings
from lipsplit.types import Floats


class Costs(Settings):
    """What each move of the Viterbi path costs. Costs per frame are for a fully active stream.

    Attributes:
        change_in_silence, change_in_speech: For a stream to pass to another owner.
        swap_in_window: For the separator to have swapped its two voices in mid-window.
        swap_at_boundary: The same between two windows that agree fully. It falls to nothing as they agree less.
        nobody_per_frame: For a voice to belong to no visible face.
        nobody_in_overlap: On top of that while two people talk, as lips then match a voice less well.
        unseen_per_frame: On top of that, for it to belong to a person who is out of view.
        still_per_frame: For it to belong to a face whose lips keep still.
        shared_per_frame: For both streams to be one person's, as when the separator splits a voice.
        temperature: Margins are divided by this to give log-odds, as neighbouring frames are not independent.
    """

    change_in_silence: NonNegativeFloat = 1.5
    change_in_speech: NonNegativeFloat = 6.0
    swap_in_window: NonNegativeFloat = 8.0
    swap_at_boundary: NonNegativeFloat = 8.0
    nobody_per_frame: NonNegativeFloat = 0.01
    nobody_in_overlap: NonNegativeFloat = 0.04
    unseen_per_frame: NonNegativeFloat = 0.005
    still_per_frame: NonNegativeFloat = 0.12
    shared_per_frame: NonNegativeFloat = 0.07
    temperature: PositiveFloat = 2.1

    def change_costs(self, activity: Floats) -> Scores:
        return self.change_in_silence + (self.change_in_speech - self.change_in_silence) * activity.astype(np.float64)

    def swap_costs(self, boundaries: Sequence[WindowBoundary], frames: int) -> Scores:
        costs = np.full(frames, self.swap_in_window, np.float64)
        for boundary in boundaries:
            costs[boundary.frame] = min(self.swap_at_boundary * boundary.agreement, self.swap_in_window)
        return costs

    def confidence(self, margins: Scores) -> Scores:
        return 1 / (1 + np.exp(-margins / self.temperature))
