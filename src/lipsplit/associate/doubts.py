"""What the Viterbi margins alone would overstate or leave unsaid."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from lipsplit.associate.assignment import NOBODY, TALKING, Assignment
from lipsplit.types import FRAME_RATE, Floats, Person

# What is left of the confidence, by the estimated SI-SDR in dB: a poor stream holds other sound, or lacks the voice.
POOR_TO_GOOD_DB, POOR_TO_GOOD = (2.0, 9.5), (0.6, 1.0)
FAINT_CONFIDENCE = 0.5
NOTICEABLE_LAG_FRAMES = 6


def no_surer_than_lips(assignment: Assignment, by_lips: Assignment, people: Sequence[Person]) -> Assignment:
    """A voice that was sampled by a face's lips is that face's only as surely as those lips ever were."""
    talking, limits = assignment.activity >= TALKING, np.ones(assignment.owners.shape)
    given_to_a_face, least = by_lips.confidence * (by_lips.owners != NOBODY), 1.0
    for index, person in enumerate(people):
        owned = assignment.owners == index
        if person.tracks and (surest := given_to_a_face[owned & talking].max(initial=0)):
            limits[owned], least = surest, min(least, surest)
    # If a face has the wrong voice, its own may be among nobody's.
    limits = np.where(assignment.owners == NOBODY, np.maximum(by_lips.confidence, least), limits)
    return replace(assignment, confidence=np.minimum(assignment.confidence, limits))


def with_separation_quality(assignment: Assignment, si_sdr: Floats) -> Assignment:
    """Lowers the confidence in poor streams. `si_sdr` is (2, frames)."""
    first, second = assignment.owners
    # A voice that the separator split is whole again, however poor its parts are.
    factors = np.where((first == second) & (first != NOBODY), 1, np.interp(si_sdr, POOR_TO_GOOD_DB, POOR_TO_GOOD))
    return replace(assignment, confidence=assignment.confidence * factors)


def with_faint_talkers(assignment: Assignment, speech: NDArray[np.bool_]) -> Assignment:
    """Speech far under the other stream is usually leakage, and no turn.

    It is a doubtful one if it went to a face that is seen to talk and would otherwise never be heard.
    """
    activity, confidence = assignment.activity.copy(), assignment.confidence.copy()
    for index, summary in enumerate(assignment.summaries):
        if summary.lips_move and sum(summary.votes.values()) > 0 and not assignment.turns(index):
            faint = (assignment.owners == index) & speech
            activity[faint], confidence[faint] = 1, np.minimum(confidence[faint], FAINT_CONFIDENCE)
    return replace(assignment, activity=activity, confidence=confidence)


def offset_warnings(assignment: Assignment) -> list[str]:
    """Says so if the sound is out of step with the face of whoever talks the most."""
    talk = [sum(stop - start for start, stop in assignment.turns(index)) for index in range(len(assignment.summaries))]
    lag = assignment.summaries[int(np.argmax(talk))].lag_frames
    if not max(talk) or abs(lag) < NOTICEABLE_LAG_FRAMES:
        return []
    offset = f"{abs(lag) / FRAME_RATE:.2f} s {'ahead of' if lag > 0 else 'behind'}"
    return [f"the sound runs about {offset} the picture. Matching allowed for that, and the tracks are not moved"]
