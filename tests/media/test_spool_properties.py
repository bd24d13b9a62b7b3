import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from lipsplit.media.spool import Spool

rngs = st.integers(0, 2**32).map(np.random.default_rng)


@given(rngs, st.lists(st.integers(0, 50), max_size=5), st.slices(100))
def test_a_spool_reads_like_the_array_that_was_put_in(rng, lengths, span):
    spool, span = Spool(2), slice(span.start, span.stop)
    blocks = [rng.standard_normal((length, 2), np.float32) for length in [0, *lengths]]
    for block in blocks:
        spool.append(block)
    np.testing.assert_array_equal(spool[span], np.concatenate(blocks)[span])
