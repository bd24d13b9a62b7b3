"""Association in a clip where each of at most two faces is known to talk, as in the challenge."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from lipsplit.associate.activity import stream_activity
from lipsplit.associate.assignment import NOBODY, TALKING, Assignment, VoteSummary
from lipsplit.associate.costs import Costs
from lipsplit.associate.fusion import Vote, scaled_margin_fusion
from lipsplit.associate.motion import MOVING_DEVIATION, STILL_DEVIATION, opening_deviation, repeated_frames
from lipsplit.associate.viterbi import best_path
from lipsplit.errors import InputError
from lipsplit.separate.streams import Streams
from lipsplit.timeline import around, spans_of
from lipsplit.types import SAMPLES_PER_FRAME, STREAMS, Clip, Floats

SOLO_REACH_FRAMES, SHORTEST_SOLO_FRAMES = 4, 5


def assign_talkers(clip: Clip, streams: Streams, votes: Sequence[Vote], costs: Costs) -> Assignment:
    """Gives each face one stream, and swaps them in mid-clip only where that pays its cost. A tie keeps the order."""
    faces = len(clip.faces)
    if not 1 <= faces <= STREAMS:
        raise InputError(f"a clip in which everyone talks has one or two faces, not {faces}")
    activity, waves = stream_activity(streams.sound, clip.mixture), streams.sound[:].T
    if any(vote.scorer.needs_voices and vote.fusion is scaled_margin_fusion for vote in votes):
        clip = with_solo_voices(clip, activity)
    votes = [vote for vote in votes if clip.voices or not vote.scorer.needs_voices]
    margins, scores = zip(*(vote.fusion(vote, vote.evidence(clip, waves), activity) for vote in votes), strict=True)

    states = np.full((clip.frames, STREAMS, STREAMS), -np.inf)
    states[:, 0, 1], states[:, 1, 0] = sum(margins), 0
    never = np.full((STREAMS, clip.frames), np.inf)
    path = best_path(states, never, costs.swap_costs(streams.boundaries, clip.frames))

    in_order = np.where(path.owners[0] == 0, 1, -1)
    totals = {vote.name: float(in_order @ margin) for vote, margin in zip(votes, margins, strict=True)}
    summaries = [VoteSummary(totals, int(lag)) for lag in scores[0].lags]
    owners = np.where(path.owners < faces, path.owners, NOBODY)
    return Assignment(owners, costs.confidence(path.margins), activity, summaries)


def with_solo_voices(clip: Clip, activity: Floats) -> Clip:
    """DAVE's "surrounding speaker context", as we read it: the mixture where one face moves and the other is still."""
    if len(clip.faces) != STREAMS:
        return with_samples(clip, np.zeros((len(clip.faces), 0), bool))
    faces = [face.span(clip.start, clip.start + clip.frames) for face in clip.faces]
    motion = np.stack([opening_deviation(face, SOLO_REACH_FRAMES) for face in faces])
    # A frozen picture keeps still whoever talks.
    live = np.stack([(face.quality > 0) & ~repeated_frames(face) for face in faces])
    watched = around(live, SOLO_REACH_FRAMES).all((0, 2)) & (activity.max(0) >= TALKING)
    return with_samples(clip, (motion > MOVING_DEVIATION) & (motion[::-1] < STILL_DEVIATION) & watched)


def with_samples(clip: Clip, alone: NDArray[np.bool_]) -> Clip:
    """Gives each face that has no voice sample the mixture in its frames of `alone`, (faces, frames)."""

    def sample(frames: NDArray[np.bool_]) -> Floats | None:
        spans = np.array(spans_of(frames, shortest=SHORTEST_SOLO_FRAMES)) * SAMPLES_PER_FRAME
        return np.concatenate([clip.mixture[start:stop] for start, stop in spans]) if len(spans) else None

    given = clip.voices or [None] * len(clip.faces)
    return replace(clip, voices=[sample(row) if own is None else own for own, row in zip(given, alone, strict=True)])
