"""Who is who: sampling each person's voice, joining people who are one, and naming those who were enrolled."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations, product

import numpy as np

from lipsplit.associate.assignment import TALKING, Assignment
from lipsplit.associate.fusion import Vote
from lipsplit.associate.motion import opening_change
from lipsplit.associate.viterbi import Scores
from lipsplit.associate.votes.base import EmbedsSpeakers
from lipsplit.faces.likeness import face_distances
from lipsplit.faces.people import left_to_right
from lipsplit.timeline import spans_of
from lipsplit.types import FRAME_RATE, SAMPLES_PER_FRAME, FaceTrack, Floats, Person, Sound

SURE = 0.75
SHORTEST_PIECE_FRAMES, LONGEST_PIECE_FRAMES = FRAME_RATE // 2, 3 * FRAME_RATE
LEAST_VOICE_FRAMES, MOST_VOICE_FRAMES = FRAME_RATE, 30 * FRAME_RATE
# Log-likelihood ratios that two people are one, by the distance of their faces and the cosine of their voices.
FACE_DISTANCES, FACE_RATIOS = (0.35, 0.68, 0.9, 1.1), (8.0, 0.0, -2.5, -4.0)
VOICE_COSINES, VOICE_RATIOS = (0.15, 0.5, 0.85), (-6.0, 0.0, 5.0)
RELIABLE_VOICE_FRAMES = 3 * FRAME_RATE
# Two people in one file is the worse mistake, so a join needs these odds. A voice cannot give them
# against a quite unlike face, as a listener may have been given a sample of the talker's.
JOINING_ODDS = 2.0
SAME_MOTION, SCREEN_DELAY_FRAMES, LONGEST_COMPARED_FRAMES = 0.85, 4, 60 * FRAME_RATE


def speaker_vote(votes: Sequence[Vote]) -> Vote | None:
    """The first vote that gives speaker embeddings."""
    return next((vote for vote in votes if isinstance(vote.scorer, EmbedsSpeakers)), None)


def with_voices(people: Sequence[Person], assignment: Assignment, streams: Sound) -> list[Person]:
    """Gives each person who has none a sample of the speech that their lips leave no doubt about, cleanest first."""
    sure = (assignment.confidence >= SURE) & (assignment.activity >= TALKING)
    sampled = []
    for index, person in enumerate(people):
        seen = np.zeros(sure.shape[1], bool)
        for track in person.tracks:
            frames = track.start + np.flatnonzero(track.quality) - assignment.summaries[index].lag_frames
            seen[frames[(frames >= 0) & (frames < len(seen))]] = True
        voice = person.voice
        if voice is None:
            voice = _voice_sample(sure & (assignment.owners == index) & seen, assignment.activity, streams)
        sampled.append(replace(person, voice=voice))
    return sampled


def _voice_sample(usable: np.ndarray, activity: Floats, streams: Sound) -> Floats | None:
    """`usable` is (streams, frames). Long pieces in which the other stream is quiet come first."""
    pieces = []
    for stream, row in enumerate(usable):
        for start, stop in spans_of(row, bridge=4, shortest=SHORTEST_PIECE_FRAMES):
            for first in range(start, stop - SHORTEST_PIECE_FRAMES + 1, LONGEST_PIECE_FRAMES):
                last = min(first + LONGEST_PIECE_FRAMES, stop)
                pieces.append((activity[1 - stream, first:last].mean().round(1), first - last, stream, first, last))
    # Among pieces that are as good, a spread over the whole recording covers more of a voice's moods.
    np.random.default_rng(0).shuffle(pieces)
    waves, frames = [], 0
    for _, _, stream, first, last in sorted(pieces, key=lambda piece: piece[:2]):
        if frames < MOST_VOICE_FRAMES:
            waves.append(streams[first * SAMPLES_PER_FRAME : last * SAMPLES_PER_FRAME][:, stream])
            frames += last - first
    return np.concatenate(waves) if frames >= LEAST_VOICE_FRAMES else None


def without_reflections(people: Sequence[Person]) -> list[Person]:
    """Joins a person with their image in a mirror or on a screen: a like face whose lips move with theirs."""
    kept = dict(enumerate(sorted(people, key=Person.frames_seen, reverse=True)))
    alike = _face_ratios(list(kept.values())) > 0
    for first, second in combinations(list(kept), 2):
        if alike[first, second] and first in kept and second in kept and _move_together(kept[first], kept[second]):
            image = kept.pop(second)
            alone = [track for track in image.tracks if not kept[first].overlaps(Person([track]))]
            kept[first] = _joined(kept[first], replace(image, tracks=alone))
    return left_to_right(list(kept.values()))


def joined_by_face_and_voice(people: Sequence[Person], vote: Vote) -> list[Person]:
    """Joins people whom faces and voices together show to be one, surest first."""
    if len(people) < 2 or any(person.looks is None for person in people):
        return list(people)
    voice_ratios = _voice_ratios(people, vote)
    ratios = _face_ratios(people) + voice_ratios
    group_of, groups = np.arange(len(people)), dict(enumerate(people))
    for first, second in sorted(np.argwhere(np.triu(ratios > JOINING_ODDS, 1)).tolist(), key=lambda x: -ratios[*x]):
        kept, gone = int(group_of[first]), int(group_of[second])
        between = np.ix_(group_of == kept, group_of == gone)
        # A silent face that is like two people must not join those two.
        at_odds = ((voice_ratios[between] < 0) & (ratios[between] < JOINING_ODDS)).any()
        if kept != gone and not at_odds and not groups[kept].overlaps(groups[gone]):
            groups[kept] = _joined(groups[kept], groups.pop(gone))
            group_of[group_of == gone] = kept
    return left_to_right(list(groups.values()))


def with_names(people: Sequence[Person], enrolments: Mapping[str, Floats], vote: Vote) -> list[Person]:
    """Each name goes to the face that sounds most like its sample, or else to one more person, who is never seen."""
    named, unmatched = list(people), dict(enrolments)
    voices = {index: person.voice for index, person in enumerate(people) if person.voice is not None}
    if voices and enrolments:
        names, indices = list(enrolments), list(voices)
        cosines = _embedded(list(enrolments.values()), vote) @ _embedded(list(voices.values()), vote).T
        while cosines.max() >= vote.calibration.threshold:
            row, column = np.unravel_index(cosines.argmax(), cosines.shape)
            index, name = indices[column], names[row]
            named[index] = replace(named[index], name=name, voice=np.concatenate([voices[index], unmatched.pop(name)]))
            cosines[row], cosines[:, column] = -np.inf, -np.inf
    return named + [Person([], voice=sample, name=name) for name, sample in unmatched.items()]


def _face_ratios(people: Sequence[Person]) -> Scores:
    """(people, people), by the two views that are most alike."""
    looks = [person.looks for person in people if person.looks is not None]
    if not looks:
        return np.zeros((len(people), len(people)))
    starts, views = np.cumsum([0, *map(len, looks[:-1])]), np.concatenate(looks)
    nearest = np.minimum.reduceat(np.minimum.reduceat(face_distances(views, views), starts, 0), starts, 1)
    return np.interp(nearest, FACE_DISTANCES, FACE_RATIOS)


def _voice_ratios(people: Sequence[Person], vote: Vote) -> Scores:
    """(people, people), and 0 where either has no sample."""
    ratios = np.zeros((len(people), len(people)))
    if samples := {index: person.voice for index, person in enumerate(people) if person.voice is not None}:
        embeddings = _embedded(list(samples.values()), vote)
        reliability = np.minimum([len(x) / SAMPLES_PER_FRAME / RELIABLE_VOICE_FRAMES for x in samples.values()], 1)
        full = np.interp(embeddings @ embeddings.T, VOICE_COSINES, VOICE_RATIOS)
        ratios[np.ix_(list(samples), list(samples))] = full * np.minimum.outer(reliability, reliability)
    return ratios


def _embedded(samples: Sequence[Floats], vote: Vote) -> Floats:
    assert isinstance(vote.scorer, EmbedsSpeakers)
    return vote.scorer.embed_speakers(samples)


def _move_together(first: Person, second: Person) -> bool:
    def shared_frames(pair: tuple[FaceTrack, FaceTrack]) -> range:
        return range(max(track.start for track in pair), min(track.stop for track in pair))

    if not first.overlaps(second):
        return False
    frames = max(map(shared_frames, product(first.tracks, second.tracks)), key=len)[:LONGEST_COMPARED_FRAMES]
    own, known = opening_change(first.span(frames.start, frames.stop))
    for delay in range(-SCREEN_DELAY_FRAMES, SCREEN_DELAY_FRAMES + 1):
        image, also_known = opening_change(second.span(frames.start + delay, frames.stop + delay))
        one, other = own[known & also_known], image[known & also_known]
        if len(one) >= FRAME_RATE and one @ other > SAME_MOTION * np.linalg.norm(one) * np.linalg.norm(other):
            return True
    return False


def _joined(first: Person, second: Person) -> Person:
    samples = [person.voice for person in (first, second) if person.voice is not None]
    voice = np.concatenate(samples)[: MOST_VOICE_FRAMES * SAMPLES_PER_FRAME] if samples else None
    return replace(first, tracks=sorted([*first.tracks, *second.tracks], key=lambda track: track.start), voice=voice)
