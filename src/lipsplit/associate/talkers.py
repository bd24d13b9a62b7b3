"""Association when each of at most two faces is known to talk, as in the challenge.

This is SFA's equations 7 and 8, and with scaled votes DAVE's section 3.2.
"""

from collections.abc import Sequence

import numpy as np

from lipsplit.associate.activity import stream_activity
from lipsplit.associate.assignment import NOBODY, Assignment, VoteSummary
from lipsplit.associate.costs import Costs
from lipsplit.associate.solo import with_solo_voices
from lipsplit.associate.viterbi import Scores, best_path
from lipsplit.associate.votes.evidence import Ballot, Vote
from lipsplit.errors import InputError
from lipsplit.separate.streams import Streams
from lipsplit.types import STREAMS, Clip


def assign_talkers(clip: Clip, streams: Streams, votes: Sequence[Vote], rules: Costs) -> Assignment:
    """One stream for each face, exchanged only where that pays for a swap. A tie keeps the order."""
    faces = len(clip.faces)
    if not 1 <= faces <= STREAMS:
        raise InputError(f"a clip in which everyone talks has one or two faces, not {faces}")
    activity = stream_activity(streams.sound, clip.mixture)
    if any(vote.scale and vote.scorer.needs_voices for vote in votes):
        clip = with_solo_voices(clip, activity)
    votes = [vote for vote in votes if clip.voices or vote.scale or not vote.scorer.needs_voices]
    ballots = [vote.cast(clip, streams.sound[:].T, activity) for vote in votes]
    leads = {vote.name: _say(vote, ballot) for vote, ballot in zip(votes, ballots, strict=True)}

    scores = np.full((clip.frames, STREAMS, STREAMS), -np.inf)
    scores[:, 0, 1], scores[:, 1, 0] = sum(leads.values()), 0
    never = np.full((STREAMS, clip.frames), np.inf)
    path = best_path(scores, never, rules.swap_costs(streams.boundaries, clip.frames))

    written = np.where(path.owners[0] == 0, 1, -1)
    tallies = {name: float(written @ lead) for name, lead in leads.items()}
    summaries = [VoteSummary(tallies, int(lag)) for lag in ballots[0].lags]
    return Assignment(np.where(path.owners < faces, path.owners, NOBODY), path.margins, activity, summaries)


def lead_of_diagonal(ballot: Ballot) -> Scores:
    """(frames,): by how much the streams fit the faces better in their order than exchanged."""
    return np.array([1, -1][: ballot.scores.shape[1]]) @ (ballot.scores[0] - ballot.scores[1])


def _say(vote: Vote, ballot: Ballot) -> Scores:
    lead = lead_of_diagonal(ballot)
    if vote.scale is None:
        return lead
    # Spread evenly, so that no swap ever pays: DAVE decides a clip in one shot.
    return np.full_like(lead, vote.weight * np.tanh(lead.sum() / vote.weight / vote.scale) / len(lead))
