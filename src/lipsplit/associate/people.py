"""Association over a whole recording, in which people come, go and keep quiet."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import itemgetter

import numpy as np

from lipsplit.associate.activity import stream_activity
from lipsplit.associate.assignment import NOBODY, Assignment, VoteSummary
from lipsplit.associate.chunks import Chunk, chunks
from lipsplit.associate.costs import Costs
from lipsplit.associate.crowd import crowded_frames
from lipsplit.associate.stillness import stillness
from lipsplit.associate.viterbi import Path, Scores, best_path
from lipsplit.associate.votes.evidence import Ballot, Vote, total
from lipsplit.progress import Progress, no_progress
from lipsplit.separate.streams import Streams
from lipsplit.types import STREAMS, Clip, Floats, Person, Sound

MAX_CANDIDATES = 16
LEANING_TO_NOBODY = 1e-4  # Per frame. A stream that nothing speaks for is given to no one.


@dataclass(frozen=True)
class Association:
    mixture: Sound
    streams: Streams
    rules: Costs
    _ballots: dict[Hashable, Ballot] = field(default_factory=dict)

    @cached_property
    def activity(self) -> Floats:
        return stream_activity(self.streams.sound, self.mixture)

    def decide(self, people: Sequence[Person], votes: Sequence[Vote], progress: Progress = no_progress) -> Assignment:
        """Gives each stream, at each moment, to a person or to nobody."""
        frames = self.activity.shape[1]
        swap_costs = self.rules.swap_costs(self.streams.boundaries, frames)
        owners, margins = np.full((STREAMS, frames), NOBODY), np.zeros((STREAMS, frames))
        crowded, tallies = np.zeros(frames, bool), np.zeros((len(people), len(votes)))
        lags = [[(0.0, 0)] for _ in people]
        for chunk in chunks(frames):
            progress("Matching voices to faces", chunk.kept.start, frames)
            if not (candidates := _candidates(people, chunk)):
                continue
            present = [people[index] for index in candidates]
            clip, activity = self._clip(present, chunk), self.activity[:, chunk.frames]
            ballots = [self._cast(vote, present, clip, chunk) for vote in votes]
            by_sight = [ballot for ballot, vote in zip(ballots, votes, strict=True) if not vote.scorer.needs_voices]
            seen = np.max([ballot.weights for ballot in by_sight], axis=0)
            still = self.rules.still_per_frame * seen * np.stack([stillness(face) for face in clip.faces])
            path = self._best_owners(total(ballots) - still, seen, activity, swap_costs[chunk.frames])
            kept = chunk.kept_within
            owners[:, chunk.kept] = np.array([*candidates, NOBODY])[path.owners[:, kept]]
            margins[:, chunk.kept] = path.margins[:, kept]
            crowded[chunk.kept] = crowded_frames(total(by_sight) - still, activity, self.rules)[kept]
            for column, index in enumerate(candidates):
                owned = path.owners[:, kept] == column
                tallies[index] += [ballot.scores[:, column, kept][owned].sum() for ballot in ballots]
                lags[index].append((by_sight[0].weights[:, column, kept][owned].sum(), by_sight[0].lags[column]))
        summaries = [
            VoteSummary(
                {vote.name: tally for vote, tally in zip(votes, row, strict=True)}, int(max(lag, key=itemgetter(0))[1])
            )
            for row, lag in zip(tallies.tolist(), lags, strict=True)
        ]
        return Assignment(owners, margins, self.activity, summaries, crowded)

    def _clip(self, people: Sequence[Person], chunk: Chunk) -> Clip:
        faces = [person.span(chunk.frames.start, chunk.frames.stop) for person in people]
        return Clip(self.mixture[chunk.samples], faces, chunk.frames.start, [person.voice for person in people])

    def _cast(self, vote: Vote, people: Sequence[Person], clip: Clip, chunk: Chunk) -> Ballot:
        """What a vote saw in the faces holds for a later decision too, as long as they are the same tracks."""
        key = vote.name, chunk.kept.start, tuple(tuple(person.tracks) for person in people)
        if vote.scorer.needs_voices or key not in self._ballots:
            streams = self.streams.sound[chunk.samples].T
            self._ballots[key] = vote.cast(clip, streams, self.activity[:, chunk.frames])
        return self._ballots[key]

    def _best_owners(self, evidence: Scores, seen: Floats, activity: Floats, swap_costs: Scores) -> Path:
        """`evidence` and `seen` are (streams, faces, frames). The owners are those faces, and after them nobody."""
        rules = self.rules
        unseen = np.maximum(activity[:, None] - seen, 0)
        faces = evidence - (rules.nobody_per_frame + rules.unseen_per_frame) * unseen
        nobody = LEANING_TO_NOBODY - rules.nobody_per_frame * activity[:, None]
        first, second = np.concatenate([faces, nobody], axis=1).transpose(0, 2, 1)
        scores = first[:, :, None] + second[:, None, :]
        same = np.arange(faces.shape[1])
        scores[:, same, same] -= rules.shared_per_frame * activity.min(0)[:, None]
        return best_path(scores, rules.change_costs(activity), swap_costs)


def _candidates(people: Sequence[Person], chunk: Chunk) -> list[int]:
    """Those who are seen the most, and then those whose voice is best known."""
    claims = {
        index: (person.frames_seen(chunk.frames.start, chunk.frames.stop), person.voice_samples)
        for index, person in enumerate(people)
    }
    return sorted(sorted((i for i in claims if any(claims[i])), key=claims.__getitem__)[-MAX_CANDIDATES:])
