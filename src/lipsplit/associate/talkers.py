"""Association when each of at most two faces is known to talk, as in the challenge (SFA equations 7 and 8)."""

from collections.abc import Sequence

import numpy as np

from lipsplit.associate.activity import stream_activity
from lipsplit.associate.evidence import Vote, total
from lipsplit.associate.ownership import NOBODY, Ownership, Verdict
from lipsplit.associate.path import best_path
from lipsplit.associate.rules import Rules
from lipsplit.errors import InputError
from lipsplit.separate.streams import Streams
from lipsplit.types import STREAMS, Clip


def assign_talkers(clip: Clip, streams: Streams, votes: Sequence[Vote], rules: Rules) -> Ownership:
    """One stream for each face, exchanged only where that pays for a swap. A tie keeps the order."""
    faces = len(clip.faces)
    if not 1 <= faces <= STREAMS:
        raise InputError(f"a clip in which everyone talks has one or two faces, not {faces}")
    activity = stream_activity(streams.sound, clip.mixture)
    ballots = {vote.name: vote.cast(clip, streams.sound[:].T, activity) for vote in votes}

    def lead_of_diagonal(scores: np.ndarray) -> np.ndarray:
        return np.array([1, -1][:faces]) @ (scores[0] - scores[1])

    scores = np.full((clip.frames, STREAMS, STREAMS), -np.inf)
    scores[:, 0, 1], scores[:, 1, 0] = lead_of_diagonal(total(list(ballots.values()))), 0
    never = np.full((STREAMS, clip.frames), np.inf)
    path = best_path(scores, never, rules.swap_costs(streams.seams, clip.frames))

    written = np.where(path.owners[0] == 0, 1, -1)
    tallies = {name: float(written @ lead_of_diagonal(ballot.scores)) for name, ballot in ballots.items()}
    lags = next(iter(ballots.values())).lags
    verdicts = [Verdict(tallies, int(lag)) for lag in lags]
    return Ownership(np.where(path.owners < faces, path.owners, NOBODY), path.margins, activity, verdicts)
