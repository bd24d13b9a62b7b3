"""Owners from turns that a person has corrected, in place of the votes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from lipsplit.associate.assignment import NOBODY, TALKING, Assignment
from lipsplit.associate.chunks import chunks
from lipsplit.associate.viterbi import best_path
from lipsplit.timeline import Span

# In nats. The turns outweigh a stream's continuity within a few frames, and both outweigh the earlier owners.
OUT_OF_TURN, UNLISTED_SPEECH, TURN_WITHOUT_VOICE, AS_BEFORE = 1.5, 0.75, 0.5, 0.0005
CHANGE_IN_SILENCE, CHANGE_IN_SPEECH = 0.1, 2.0


def follow_turns(earlier: Assignment, turns: Mapping[int, Sequence[Span]]) -> Assignment:
    """Speech goes to whoever has a turn then, and to nobody if no one has.

    Turns do not say which of two voices at once is whose. That follows from where each starts and stops, and
    failing that stays as it was.
    """
    frames = np.arange(earlier.owners.shape[1])
    # Where the earlier path repaired a swap, the voices continue across the streams.
    swaps = (earlier.owners[:, 1:] == earlier.owners[::-1, :-1]).all(0) & (np.diff(earlier.owners) != 0).all(0)
    order = np.arange(2)[:, None] ^ (np.cumsum(np.append(False, swaps)) % 2)
    before, activity = earlier.owners[order, frames], earlier.activity[order, frames]
    owners, earlier_turns = before.copy(), cache(earlier.turns)
    for chunk in chunks(len(frames)):
        span = chunk.frames
        listed = {owner: _mask(spans, span) for owner, spans in turns.items()}
        named = {owner for owner, mask in listed.items() if mask.any()}
        candidates = np.array(sorted({NOBODY, 0, *named, *np.unique(before[:, span]).tolist()}))
        in_turn = np.stack([listed.get(owner, _mask([], span)) for owner in candidates], axis=1)
        talking = np.where(activity[:, span] >= TALKING, 1.0, 0.0)
        price = np.where(candidates == NOBODY, UNLISTED_SPEECH, OUT_OF_TURN)
        same_owner = before[:, span, None] == candidates
        # A sound too short to have been listed was not the corrector's to move.
        unlisted = same_owner & ~np.stack([_mask(earlier_turns(owner), span) for owner in candidates], axis=1)
        first, second = AS_BEFORE * same_owner - talking[..., None] * ~(in_turn | unlisted) * price
        voiced = TURN_WITHOUT_VOICE * talking[..., None] * in_turn
        scores = (first + voiced[0])[:, :, None] + (second + voiced[1])[:, None, :]
        same = np.arange(len(candidates))
        scores[:, same, same] -= voiced.min(0)
        changed = np.diff(before[:, span], prepend=before[:, span][:, :1]) != 0
        costs = (CHANGE_IN_SILENCE + CHANGE_IN_SPEECH * talking) * ~changed
        path = best_path(scores, costs, costs.sum(0))
        owners[:, chunk.kept] = candidates[path.owners[:, chunk.kept_within]]
    return replace(earlier, owners=owners[order, frames], confidence=np.ones(owners.shape))


def _mask(spans: Sequence[Span], within: slice) -> np.ndarray:
    mask = np.zeros(within.stop - within.start, bool)
    for start, stop in spans:
        mask[max(start - within.start, 0) : max(stop - within.start, 0)] = True
    return mask
