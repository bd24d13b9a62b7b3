from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from lipsplit.timeline import spans_of
from lipsplit.types import SAMPLES_PER_FRAME, FaceTrack, frame_count


@given(st.lists(st.booleans(), max_size=60), st.integers(0, 4), st.integers(1, 5))
def test_spans_start_and_end_on_true_frames_and_are_bridged(frames, bridge, shortest):
    mask = np.array(frames, bool)
    spans = spans_of(mask, bridge)
    assert sum(mask[start:stop].sum() for start, stop in spans) == mask.sum()
    assert all(mask[start] and mask[stop - 1] for start, stop in spans)
    assert all(later[0] - earlier[1] > bridge for earlier, later in pairwise(spans))
    assert spans_of(mask, bridge, shortest) == [(start, stop) for start, stop in spans if stop - start >= shortest]


@given(st.integers(0, 20), st.integers(-10, 40), st.integers(0, 30))
def test_a_span_of_a_face_keeps_each_frame_at_its_time(start, first, length):
    times = np.arange(start, start + 10, dtype=np.float32) + 1
    face = FaceTrack(np.tile(times[:, None, None], (1, 68, 2)), np.ones(10, np.float32), start)
    span = face.span(first, first + length)
    expected = [frame + 1 if start <= frame < start + 10 else 0 for frame in range(first, first + length)]
    assert span.landmarks[:, 0, 0].tolist() == expected
    assert (span.quality > 0).tolist() == [bool(value) for value in expected]


def test_frames_cover_every_sample():
    assert [frame_count(samples) for samples in (1, SAMPLES_PER_FRAME, SAMPLES_PER_FRAME + 1)] == [1, 1, 2]
