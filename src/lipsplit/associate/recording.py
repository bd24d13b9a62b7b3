"""Association over a whole recording, in which people come, go and keep quiet."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lipsplit.associate.activity import one_voice, speech_frames, stream_activity
from lipsplit.associate.assignment import NOBODY, Assignment, VoteSummary
from lipsplit.associate.chunks import Chunk, chunks
from lipsplit.associate.costs import Costs
from lipsplit.associate.doubts import no_surer_than_lips, offset_warnings, with_faint_talkers, with_separation_quality
from lipsplit.associate.fusion import FrameScores, Vote, log_likelihood_ratios
from lipsplit.associate.identity import (
    joined_by_face_and_voice,
    speaker_vote,
    with_names,
    with_voices,
    without_reflections,
)
from lipsplit.associate.motion import lips_move, stillness
from lipsplit.associate.quality import estimated_si_sdr
from lipsplit.associate.viterbi import Path, Scores, best_path
from lipsplit.faces.people import is_passer_by
from lipsplit.progress import Progress, no_progress
from lipsplit.separate.streams import Streams
from lipsplit.timeline import around
from lipsplit.types import FRAME_RATE, STREAMS, Clip, Floats, Person, Sound
from lipsplit.voice_activity import speech_probability

MAX_CANDIDATES = 16
LEANING_TO_NOBODY = 1e-4  # Per frame. A stream that nothing speaks for is given to no one.
BOTH_BUSY = 0.7


@dataclass(frozen=True)
class Association:
    """Decides whose each of a recording's two streams is, frame by frame."""

    mixture: Sound
    streams: Streams
    votes: Sequence[Vote]
    costs: Costs
    progress: Progress = no_progress
    _scored: dict[Hashable, FrameScores] = field(default_factory=dict)

    @cached_property
    def activity(self) -> Floats:
        """(2, frames): where a stream holds any sound of its own. Music and laughter also need an owner."""
        return stream_activity(self.streams.sound, self.mixture)

    @cached_property
    def speech(self) -> Floats:
        return speech_probability(self.streams.sound)

    @cached_property
    def speech_activity(self) -> Floats:
        return self.activity * speech_frames(self.speech)

    def assign(
        self, people: list[Person], enrolments: Mapping[str, Floats], tracked: bool
    ) -> tuple[list[Person], Assignment]:
        """Two passes: the lips alone give a sample of each person's voice, and then all votes decide.

        Of people who were `tracked`, and not given, passers-by and mirror images are left out.
        """
        people = without_reflections(people) if tracked else people
        assignment = self._decode(people, [vote for vote in self.votes if not vote.scorer.needs_voices])
        if voice := speaker_vote(self.votes):
            people = joined_by_face_and_voice(with_voices(people, assignment, self.streams.sound), voice)
            people = with_names(people, enrolments, voice)
            assignment = no_surer_than_lips(self._decode(people, self.votes), assignment, people)
        if tracked:
            frames = self.activity.shape[1]
            kept = [i for i, person in enumerate(people) if assignment.turns(i) or not is_passer_by(person, frames)]
            people, assignment = [people[index] for index in kept], assignment.among(kept)
        if not people:
            return people, Assignment.by_stream(self.speech_activity)
        assignment = with_separation_quality(
            assignment, estimated_si_sdr(self.streams.sound, self.mixture, self.speech)
        )
        assignment = with_faint_talkers(assignment, speech_frames(self.speech))
        return people, replace(assignment, warnings=offset_warnings(assignment))

    def _decode(self, people: Sequence[Person], votes: Sequence[Vote]) -> Assignment:
        frames = self.activity.shape[1]
        swap_costs = self.costs.swap_costs(self.streams.boundaries, frames)
        owners, margins = np.full((STREAMS, frames), NOBODY), np.zeros((STREAMS, frames))
        crowded, totals = np.zeros(frames, bool), np.zeros((len(people), len(votes)))
        lags, lag_weights = np.zeros(len(people), int), np.zeros(len(people))
        for chunk in chunks(frames):
            self.progress("Matching voices to faces", chunk.kept.start, frames)
            if not (candidates := _candidates(people, chunk)):
                continue
            present, kept = [people[index] for index in candidates], chunk.kept_within
            clip, activity = self._clip(present, chunk), self.activity[:, chunk.frames]
            scored = [self._score(vote, present, clip, chunk) for vote in votes]
            visual = [scores for scores, vote in zip(scored, votes, strict=True) if not vote.scorer.needs_voices]
            # Each of these is (streams, faces, frames).
            seen = np.stack([scores.weights for scores in visual]).max(0)
            still = self.costs.still_per_frame * seen * _stillness(present, chunk, visual[0].lags)
            path = self._best_path(_fused(scored) - still, seen, chunk, swap_costs[chunk.frames])

            owners[:, chunk.kept] = np.array([*candidates, NOBODY])[path.owners[:, kept]]
            margins[:, chunk.kept] = path.margins[:, kept]
            crowded[chunk.kept] = self._crowded(_fused(visual) - still, activity)[kept]
            for column, index in enumerate(candidates):
                owned = path.owners[:, kept] == column
                totals[index] += [scores.scores[:, column, kept][owned].sum() for scores in scored]
                # A person's lag is that of the chunk in which they are seen to talk the most.
                if (weight := visual[0].weights[:, column, kept][owned].sum()) > lag_weights[index]:
                    lags[index], lag_weights[index] = visual[0].lags[column], weight
        names = [vote.name for vote in votes]
        summaries = [
            VoteSummary(dict(zip(names, row, strict=True)), lag, lips_move(person))
            for person, row, lag in zip(people, totals.tolist(), lags.tolist(), strict=True)
        ]
        return Assignment(owners, self.costs.confidence(margins), self.speech_activity, summaries, crowded)

    def _clip(self, people: Sequence[Person], chunk: Chunk) -> Clip:
        faces = [person.span(chunk.frames.start, chunk.frames.stop) for person in people]
        return Clip(self.mixture[chunk.samples], faces, chunk.frames.start, [person.voice for person in people])

    def _score(self, vote: Vote, people: Sequence[Person], clip: Clip, chunk: Chunk) -> FrameScores:
        """What a vote saw in the faces holds for the second pass too, as long as they are the same tracks."""
        key = vote.name, chunk.kept.start, tuple(tuple(person.tracks) for person in people)
        if vote.scorer.needs_voices or key not in self._scored:
            evidence = vote.evidence(clip, self.streams.sound[chunk.samples].T)
            ratios = log_likelihood_ratios(evidence, vote.calibration, self.activity[:, chunk.frames])
            # Among many lags some will fit by chance, so a face pays for its lag over the speech that it claims.
            shares = ratios.weights / np.maximum(ratios.weights.max(0).sum(-1, keepdims=True), 1)
            scores = ratios.scores - ratios.lag_costs[:, None] * shares
            self._scored[key] = replace(ratios, scores=vote.weight * scores)
        return self._scored[key]

    def _best_path(self, evidence: Scores, seen: Floats, chunk: Chunk, swap_costs: Scores) -> Path:
        """`evidence` and `seen` are (streams, faces, frames). The owners are those faces, and after them nobody."""
        costs, activity = self.costs, self.activity[:, chunk.frames]
        unseen = np.maximum(activity[:, None] - seen, 0)
        in_overlap = costs.nobody_in_overlap * around(activity.min(0), FRAME_RATE).mean(-1)
        faces = evidence - (costs.nobody_per_frame + in_overlap + costs.unseen_per_frame) * unseen
        nobody = LEANING_TO_NOBODY - (costs.nobody_per_frame + in_overlap) * activity[:, None]
        first, second = np.concatenate([faces, nobody], axis=1).transpose(0, 2, 1)  # Each (frames, owners).
        states = first[:, :, None] + second[:, None, :]
        same = np.arange(faces.shape[1])
        # From a cost where the streams are two voices to a reward where they are one.
        sharing = (costs.shared_per_frame + in_overlap) * (1 - 2 * one_voice(self.streams.sound[chunk.samples]))
        states[:, same, same] -= (sharing * activity.min(0))[:, None]
        return best_path(states, costs.change_costs(activity), swap_costs)

    def _crowded(self, scores: Scores, activity: Floats) -> NDArray[np.bool_]:
        """Where both streams are busy, and more than two faces each fit one of them better than nobody does."""
        both = activity.min(0)
        over_nobody = (scores + self.costs.nobody_per_frame * activity[:, None]) * both * (scores != 0)
        fitting_faces = (around(over_nobody, FRAME_RATE).sum(-1).max(0) > 0).sum(0)
        return (fitting_faces > STREAMS) & (around(both, FRAME_RATE).mean(-1) > BOTH_BUSY)


def _fused(votes: Sequence[FrameScores]) -> Scores:
    return np.sum([vote.scores for vote in votes], axis=0)


def _stillness(people: Sequence[Person], chunk: Chunk, lags: NDArray[np.int64]) -> Floats:
    """(faces, frames), on the frames of the sound."""
    start, stop = chunk.frames.start, chunk.frames.stop
    faces = (person.span(start + lag, stop + lag) for person, lag in zip(people, lags.tolist(), strict=True))
    return np.stack([stillness(face) for face in faces])


def _candidates(people: Sequence[Person], chunk: Chunk) -> list[int]:
    """Those who are seen the most, and then those whose voice is best known."""
    claims = {
        index: (person.frames_seen(chunk.frames.start, chunk.frames.stop), person.voice_samples)
        for index, person in enumerate(people)
    }
    ranked = sorted((index for index, claim in claims.items() if any(claim)), key=claims.__getitem__)
    return sorted(ranked[-MAX_CANDIDATES:])
