from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lipsplit.permutation import best_pairing

rngs = st.integers(0, 2**32).map(np.random.default_rng)


@given(rngs, st.integers(1, 4), st.integers(0, 2))
def test_the_best_pairing_follows_its_rows_and_beats_every_other(rng, columns, spare):
    scores, order = rng.normal(size=(columns + spare, columns)), rng.permutation(columns + spare)
    pairing = best_pairing(scores)
    assert tuple(order[list(best_pairing(scores[order]).rows)]) == pairing.rows
    totals = sorted(scores[rows, range(columns)].sum() for rows in permutations(range(len(scores)), columns))
    assert scores[pairing.rows, range(columns)].sum() == totals[-1]
    assert len(totals) == 1 or pairing.margin == pytest.approx(totals[-1] - totals[-2])


def test_a_tie_keeps_the_order():
    assert best_pairing(np.ones((2, 2))) == ((0, 1), 0)
