"""Joining sightings into people, through cuts, exits and returns."""

from collections.abc import Sequence

import numpy as np

from lipsplit.faces.appearance import differs_by_light
from lipsplit.faces.likeness import face_descriptor, face_distances
from lipsplit.faces.tracker import Sighting
from lipsplit.types import FRAME_RATE, FaceTrack, Floats, Person

# Distances of descriptors. Strict, since a wrong join puts two voices in one file; the voices can join more later.
SAME_LOOK, SAME_LOOK_IN_SAME_PLACE, GLIMPSE_IN_SAME_PLACE = 0.42, 0.65, 0.95
GLIMPSE_FRAMES = 12  # A shorter sighting is often blurred or half turned away.
LOST_FOR_FRAMES = FRAME_RATE
MIN_CONFIRMED = 0.3  # The mesh will follow a hand or a pattern; the detector does not keep agreeing.
MIN_SEEN_FRAMES, PASSER_BY_FRAMES = 8, 2 * FRAME_RATE
ONLOOKER_SHARE = 0.05
DESCRIBED_SIGHTINGS = 4


def join_people(sightings: Sequence[Sighting], frames: int) -> list[Person]:
    """Left to right by where each is first seen. Two faces that are seen at once are never one person."""
    if not sightings:
        return []
    looks, people = np.stack([face_descriptor(sighting.portrait) for sighting in sightings]), []
    for group in _cluster(sightings, looks):
        members = [sightings[index] for index in group]
        lengths = np.array([len(sighting.track.quality) for sighting in members])
        confirmed = np.average([sighting.confirmed for sighting in members], weights=lengths)
        if lengths.sum() >= min(MIN_SEEN_FRAMES, frames / 2) and confirmed >= MIN_CONFIRMED:
            tracks = sorted((sighting.track for sighting in members), key=lambda track: track.start)
            longest = (members[index] for index in np.argsort(-lengths, kind="stable")[:DESCRIBED_SIGHTINGS])
            people.append(Person(tracks, np.stack([face_descriptor(view) for x in longest for view in x.views])))
    return left_to_right(people)


def is_passer_by(person: Person, frames: int) -> bool:
    """An hour of television shows hundreds of onlookers, and a silent file for each would fill the disk."""
    return 0 < person.frames_seen() < max(min(PASSER_BY_FRAMES, frames / 4), ONLOOKER_SHARE * frames)


def left_to_right(people: Sequence[Person]) -> list[Person]:
    return sorted(people, key=lambda person: float(person.tracks[0].landmarks[0, :, 0].mean()))


def _cluster(sightings: Sequence[Sighting], looks: Floats) -> list[list[int]]:
    """Longest sightings first, each to the person it is most like."""
    tracks = [sighting.track for sighting in sightings]
    starts, stops = np.array([[track.start, track.stop] for track in tracks]).T
    portraits = [sighting.portrait for sighting in sightings]
    person_of = np.full(len(tracks), -1)
    for index in np.argsort(starts - stops, kind="stable").tolist():
        placed = np.flatnonzero(person_of >= 0)
        distance = face_distances(looks[index : index + 1], looks)[0, placed] / SAME_LOOK
        gaps = np.maximum(starts[placed] - stops[index], starts[index] - stops[placed])
        for near in np.flatnonzero((gaps >= 0) & (gaps <= LOST_FOR_FRAMES)):
            if _continues(*sorted([tracks[index], tracks[placed[near]]], key=lambda track: track.start)):
                if differs_by_light(portraits[index], portraits[placed[near]]):
                    distance[near] = 0
                elif stops[index] - starts[index] < GLIMPSE_FRAMES:
                    distance[near] *= SAME_LOOK / GLIMPSE_IN_SAME_PLACE
                elif gaps[near] or not sightings[min(index, placed[near], key=starts.item)].ends_at_cut:
                    distance[near] *= SAME_LOOK / SAME_LOOK_IN_SAME_PLACE
        distance[np.isin(person_of[placed], person_of[placed[gaps < 0]])] = np.inf
        known = len(placed) and distance.min() < 1
        person_of[index] = person_of[placed[distance.argmin()]] if known else person_of.max() + 1
    return [np.flatnonzero(person_of == person).tolist() for person in range(person_of.max() + 1)]


def _continues(earlier: FaceTrack, later: FaceTrack) -> bool:
    last, first = earlier.landmarks[-1], later.landmarks[0]
    size = np.ptp(last, axis=0).max()
    return bool(np.linalg.norm(last - first, axis=1).mean() < 0.35 * size)
