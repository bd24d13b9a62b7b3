"""Who is who: learning each person's voice, joining people who are one, and naming those who were enrolled."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from lipsplit.associate.assignment import TALKING, Assignment
from lipsplit.associate.fusion import Vote
from lipsplit.associate.votes.base import EmbedsSpeakers
from lipsplit.faces.appearance import likeness_distances
from lipsplit.faces.people import left_to_right
from lipsplit.timeline import spans_of
from lipsplit.types import FRAME_RATE, SAMPLES_PER_FRAME, Floats, Person, Sound

SURE = 0.7582
SHORTEST_PIECE_FRAMES, LONGEST_PIECE_FRAMES = FRAME_RATE // 2, 3 * FRAME_RATE
LEAST_VOICE_FRAMES, MOST_VOICE_FRAMES = FRAME_RATE, 30 * FRAME_RATE
# How unlike two may look, in CIELAB units, and still be one person.
LOOK_IF_ONE_IS_SILENT, LOOK_IF_VOICES_AGREE = 13.0, 24.0
SAME_VOICE = 0.7  # Cosine between two speaker embeddings from one recording.


def speaker_vote(votes: Sequence[Vote]) -> Vote | None:
    """The first vote that gives speaker embeddings."""
    return next((vote for vote in votes if isinstance(vote.scorer, EmbedsSpeakers)), None)


def _similarities(vote: Vote, first: Sequence[Floats], second: Sequence[Floats]) -> Floats:
    assert isinstance(vote.scorer, EmbedsSpeakers)
    return vote.scorer.embed_speakers(first) @ vote.scorer.embed_speakers(second).T


def with_voices(people: Sequence[Person], assignment: Assignment, streams: Sound) -> list[Person]:
    """Gives each person who has none a sample of the speech that their lips leave no doubt about, cleanest first."""
    sure = (assignment.confidence >= SURE) & (assignment.activity >= TALKING)
    learnt = []
    for index, person in enumerate(people):
        seen = np.zeros(sure.shape[1], bool)
        for track in person.tracks:
            seen[track.start : track.stop] = track.quality[: len(seen) - track.start] > 0
        pieces = []
        for stream, row in enumerate(sure & (assignment.owners == index) & seen):
            for start, stop in spans_of(row, bridge=4, shortest=SHORTEST_PIECE_FRAMES):
                for first in range(start, stop - SHORTEST_PIECE_FRAMES + 1, LONGEST_PIECE_FRAMES):
                    last = min(first + LONGEST_PIECE_FRAMES, stop)
                    overlap = assignment.activity[1 - stream, first:last].mean().round(1)
                    pieces.append((overlap, first - last, stream, first, last))
        # Among pieces that are as good, a spread over the whole recording covers more of a voice's moods.
        np.random.default_rng(0).shuffle(pieces)
        waves, frames = [], 0
        for _, _, stream, first, last in sorted(pieces, key=lambda piece: piece[:2]):
            if frames < MOST_VOICE_FRAMES:
                waves.append(streams[first * SAMPLES_PER_FRAME : last * SAMPLES_PER_FRAME][:, stream])
                frames += last - first
        wanted = person.voice is None and frames >= LEAST_VOICE_FRAMES
        learnt.append(replace(person, voice=np.concatenate(waves)) if wanted else person)
    return learnt


def joined_by_voice(people: Sequence[Person], vote: Vote) -> list[Person]:
    """Colours alone cannot tell one person in two shots from two who look alike; their voices can.

    Someone who never talks is joined more readily, as a mistake there puts no voice in the wrong file.
    """
    if len(people) < 2 or any(person.portrait is None for person in people):
        return list(people)
    portraits = np.array([person.portrait for person in people])
    looks = np.stack([likeness_distances(portrait, portraits) for portrait in portraits])
    voiced = [index for index, person in enumerate(people) if person.voice is not None]
    allowed = np.full(looks.shape, LOOK_IF_ONE_IS_SILENT)
    if samples := [person.voice for person in people if person.voice is not None]:
        allowed[np.ix_(voiced, voiced)] = LOOK_IF_VOICES_AGREE * (_similarities(vote, samples, samples) >= SAME_VOICE)
    group_of, groups = np.arange(len(people)), dict(enumerate(people))
    for first, second in sorted(np.argwhere(np.triu(looks < allowed, 1)).tolist(), key=lambda pair: looks[*pair]):
        kept, gone = group_of[first], group_of[second]
        between = allowed[np.ix_(group_of == kept, group_of == gone)]
        if kept != gone and between.all() and not groups[kept].overlaps(groups[gone]):
            groups[kept] = _joined(groups[kept], groups.pop(gone))
            group_of[group_of == gone] = kept
    return left_to_right(list(groups.values()))


def _joined(first: Person, second: Person) -> Person:
    samples = [person.voice for person in (first, second) if person.voice is not None]
    voice = np.concatenate(samples)[: MOST_VOICE_FRAMES * SAMPLES_PER_FRAME] if samples else None
    return replace(first, tracks=sorted([*first.tracks, *second.tracks], key=lambda track: track.start), voice=voice)


def with_names(people: Sequence[Person], enrolments: Mapping[str, Floats], vote: Vote) -> list[Person]:
    """Each name goes to the face that sounds most like its sample, or else to one more person, who is never seen."""
    named, unmatched = list(people), dict(enrolments)
    voices = {index: person.voice for index, person in enumerate(people) if person.voice is not None}
    if voices and enrolments:
        names, indices = list(enrolments), list(voices)
        similarity = _similarities(vote, list(enrolments.values()), list(voices.values()))
        while similarity.max() >= vote.calibration.threshold:
            row, column = np.unravel_index(similarity.argmax(), similarity.shape)
            index, name = indices[column], names[row]
            named[index] = replace(named[index], name=name, voice=np.concatenate([voices[index], unmatched.pop(name)]))
            similarity[row], similarity[:, column] = -np.inf, -np.inf
    return named + [Person([], voice=sample, name=name) for name, sample in unmatched.items()]
