"""Association over a whole recording, in which people come, go and keep quiet."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from lipsplit.associate.activity import stream_activity
from lipsplit.associate.evidence import Ballot, Vote, total
from lipsplit.associate.ownership import NOBODY, Ownership, Verdict
from lipsplit.associate.path import Path, best_path
from lipsplit.associate.rules import Rules
from lipsplit.progress import Progress, no_progress
from lipsplit.separate.streams import Streams
from lipsplit.types import FRAME_RATE, SAMPLES_PER_FRAME, STREAMS, Clip, Floats, Person, Sound

PASSAGE_FRAMES, CONTEXT_FRAMES = 60 * FRAME_RATE, 10 * FRAME_RATE
MAX_CANDIDATES = 16
LEANING_TO_NOBODY = 1e-4  # Per frame. A stream that nothing speaks for is given to no one.


@dataclass(frozen=True)
class Passage:
    """Frames that are decided together. Only `kept` of them count; the rest are context."""

    frames: slice
    kept: slice

    @property
    def samples(self) -> slice:
        return slice(self.frames.start * SAMPLES_PER_FRAME, self.frames.stop * SAMPLES_PER_FRAME)

    @property
    def kept_within(self) -> slice:
        return slice(self.kept.start - self.frames.start, self.kept.stop - self.frames.start)


def passages(frames: int) -> Iterator[Passage]:
    edges = np.linspace(0, frames, -(-frames // PASSAGE_FRAMES) + 1, dtype=int).tolist()
    for start, stop in zip(edges, edges[1:], strict=False):
        yield Passage(slice(max(start - CONTEXT_FRAMES, 0), min(stop + CONTEXT_FRAMES, frames)), slice(start, stop))


def assign_people(
    mixture: Sound,
    streams: Streams,
    people: Sequence[Person],
    votes: Sequence[Vote],
    rules: Rules,
    progress: Progress = no_progress,
) -> Ownership:
    """Gives each stream, at each moment, to a person or to nobody. Time and memory grow as the length does."""
    activity = stream_activity(streams.sound, mixture)
    frames = activity.shape[1]
    swap_costs = rules.swap_costs(streams.seams, frames)
    owners, margins = np.full((STREAMS, frames), NOBODY), np.full((STREAMS, frames), np.inf)
    tallies = np.zeros((len(people), len(votes)))
    lags: list[list[tuple[float, int]]] = [[(0, 0)] for _ in people]
    for passage in passages(frames):
        progress("Matching voices to faces", passage.kept.start, frames)
        candidates = _candidates(people, passage)
        if not candidates:
            continue
        faces = [people[index].span(passage.frames.start, passage.frames.stop) for index in candidates]
        clip = Clip(mixture[passage.samples], faces, passage.frames.start)
        active = activity[:, passage.frames]
        ballots = [vote.cast(clip, streams.sound[passage.samples].T, active) for vote in votes]
        path = _best_owners(ballots, active, swap_costs[passage.frames], rules)
        kept = passage.kept_within
        owners[:, passage.kept] = np.array([*candidates, NOBODY])[path.owners[:, kept]]
        margins[:, passage.kept] = path.margins[:, kept]
        for column, index in enumerate(candidates):
            owned = path.owners[:, kept] == column
            support = [ballot.scores[:, column, kept][owned].sum() for ballot in ballots]
            tallies[index] += support
            lags[index].append((support[0], int(ballots[0].lags[column])))
    progress("Matching voices to faces", frames, frames)
    names = [vote.name for vote in votes]
    verdicts = [
        Verdict(dict(zip(names, row, strict=True)), max(lag)[1])
        for row, lag in zip(tallies.tolist(), lags, strict=True)
    ]
    return Ownership(owners, margins, activity, verdicts)


def _candidates(people: Sequence[Person], passage: Passage) -> list[int]:
    seen = [person.frames_seen(passage.frames.start, passage.frames.stop) for person in people]
    return sorted(index for index in np.argsort(seen)[::-1][:MAX_CANDIDATES].tolist() if seen[index])


def _best_owners(ballots: Sequence[Ballot], activity: Floats, swap_costs: np.ndarray, rules: Rules) -> Path:
    """The owners are the ballots' faces, and after them nobody."""
    unseen = np.maximum(activity[:, None] - np.max([ballot.weights for ballot in ballots], axis=0), 0)
    faces = total(ballots) - (rules.nobody_per_frame + rules.unseen_per_frame) * unseen
    nobody = LEANING_TO_NOBODY - rules.nobody_per_frame * activity[:, None]
    first, second = np.concatenate([faces, nobody], axis=1).transpose(0, 2, 1)
    scores = first[:, :, None] + second[:, None, :]
    same = np.arange(faces.shape[1])
    scores[:, same, same] -= rules.shared_per_frame * activity.min(0)[:, None]
    return best_path(scores, rules.change_costs(activity), swap_costs)
