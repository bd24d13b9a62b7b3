from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from lipsplit.separate.level import match_mixture_level
from lipsplit.separate.windows import Stitcher, Windowing
from lipsplit.types import SAMPLE_RATE

rngs = st.integers(0, 2**32).map(np.random.default_rng)
windowings = st.builds(lambda length, share: Windowing(length, length * share), st.floats(1, 8), st.floats(0.11, 0.25))


@given(windowings, st.integers(1, 100 * SAMPLE_RATE))
def test_windows_cover_the_sound_and_overlap_enough(windowing, samples):
    spans = windowing.spans(samples)
    assert (spans[0].start, spans[-1].stop) == (0, samples)
    assert len({span.stop - span.start for span in spans}) == 1
    assert spans[0].stop <= (windowing.seconds + 0.25) * SAMPLE_RATE
    for earlier, later in pairwise(spans):
        assert earlier.start < later.start <= earlier.stop - windowing.overlap_seconds * SAMPLE_RATE + 2


@given(rngs, windowings, st.integers(1, 20 * SAMPLE_RATE))
def test_stitching_undoes_the_order_of_each_window(rng, windowing, samples):
    voices, spans = rng.standard_normal((2, samples), np.float32), windowing.spans(samples)
    stitcher, orders = Stitcher(spans), [rng.permutation(2) for _ in spans]
    joined = np.hstack([stitcher.add(voices[order, span]) for order, span in zip(orders, spans, strict=True)])
    np.testing.assert_allclose(joined, voices[orders[0]], atol=1e-5)
    assert all(boundary.agreement > 0.6 for boundary in stitcher.boundaries)


def test_windows_that_share_only_silence_do_not_agree():
    spans = Windowing(4, 0.8).spans(7 * SAMPLE_RATE)
    voices, stitcher = np.random.default_rng(0).standard_normal((2, 7 * SAMPLE_RATE), np.float32), Stitcher(spans)
    voices[:, spans[1].start : spans[0].stop] *= 1e-3
    for span in spans:
        stitcher.add(voices[:, span])
    assert stitcher.boundaries[0].agreement < 0.01


@pytest.mark.parametrize("gains", [(0.01, 1), (-1, 300), (1, 1)])
def test_streams_regain_their_level_and_sign(gains):
    voices = torch.sin(2 * torch.pi * torch.tensor([[220.0], [330.0]]) * torch.arange(16_000) / 16_000)[None]
    restored = match_mixture_level(torch.tensor(gains)[:, None] * voices, voices.sum(1))
    torch.testing.assert_close(restored, voices, atol=0.1, rtol=0)


def test_silent_streams_stay_silent():
    assert not match_mixture_level(torch.zeros(1, 2, 100), torch.ones(1, 100)).any()
