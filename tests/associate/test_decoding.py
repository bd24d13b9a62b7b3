from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lipsplit.associate.chunks import chunks
from lipsplit.associate.viterbi import best_path

rngs = st.integers(0, 2**32).map(np.random.default_rng)


@given(st.integers(1, 200_000))
def test_chunks_keep_every_frame_once(frames):
    numbers = np.arange(frames)
    kept = [numbers[chunk.frames][chunk.kept_within] for chunk in chunks(frames)]
    np.testing.assert_array_equal(np.concatenate(kept), numbers)


@given(rngs, st.integers(1, 3))
def test_the_path_and_its_margins_equal_those_of_a_full_search(rng, frames):
    scores, changes, swaps = rng.normal(size=(frames, 3, 3)), rng.random((2, frames)), rng.random(frames)

    def worth(states):
        total = sum(scores[frame][state] for frame, state in enumerate(states))
        for frame, (before, after) in enumerate(pairwise(states), 1):
            changing = changes[:, frame] @ np.not_equal(before, after)
            total -= min(changing, swaps[frame]) if after == before[::-1] else changing
        return total

    every = {states: worth(states) for states in product(product(range(3), repeat=2), repeat=frames)}
    best, path = max(every, key=every.get), best_path(scores, changes, swaps)
    assert tuple(map(tuple, path.owners.T)) == best
    for frame, stream in product(range(frames), range(2)):
        rival = max(total for states, total in every.items() if states[frame][stream] != best[frame][stream])
        assert path.margins[stream, frame] == pytest.approx(every[best] - rival, abs=1e-6)
