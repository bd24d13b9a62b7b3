from itertools import pairwise, permutations, product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from lipsplit.associate.chunks import chunks
from lipsplit.associate.viterbi import best_path
from lipsplit.cli.options import seconds
from lipsplit.media.spool import Spool
from lipsplit.permutation import best_pairing
from lipsplit.results.voices import OwnedSound
from lipsplit.separate.level import match_mixture_level
from lipsplit.separate.windows import Stitcher, Windowing
from lipsplit.timeline import spans_of
from lipsplit.types import SAMPLE_RATE, SAMPLES_PER_FRAME, FaceTrack, frame_count

rngs = st.integers(0, 2**32).map(np.random.default_rng)
windowings = st.builds(lambda length, share: Windowing(length, length * share), st.floats(1, 8), st.floats(0.11, 0.25))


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


@given(st.lists(st.booleans(), max_size=60), st.integers(0, 4), st.integers(1, 5))
def test_spans_start_and_end_on_true_frames_and_are_bridged(frames, bridge, shortest):
    mask = np.array(frames, bool)
    spans = spans_of(mask, bridge)
    assert sum(mask[start:stop].sum() for start, stop in spans) == mask.sum()
    assert all(mask[start] and mask[stop - 1] for start, stop in spans)
    assert all(later[0] - earlier[1] > bridge for earlier, later in pairwise(spans))
    assert spans_of(mask, bridge, shortest) == [(start, stop) for start, stop in spans if stop - start >= shortest]


@given(st.integers(1, 200_000))
def test_passages_keep_every_frame_once(frames):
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


@given(rngs, st.integers(1, 9000), st.integers(0, 9000))
def test_owned_sounds_add_up_to_the_streams_however_they_are_read(rng, samples, cut):
    streams = rng.standard_normal((samples, 2), np.float32)
    owners = rng.integers(-1, 2, (2, frame_count(samples)))
    sounds = [OwnedSound(streams, owners, owner) for owner in (-1, 0, 1)]
    np.testing.assert_allclose(sum(sound[:] for sound in sounds), streams.sum(1), atol=1e-5)
    np.testing.assert_array_equal(np.append(sounds[1][:cut], sounds[1][cut:]), sounds[1][:])


@given(rngs, st.lists(st.integers(0, 50), max_size=5), st.slices(100))
def test_a_spool_reads_like_the_array_that_was_put_in(rng, lengths, span):
    spool, span = Spool(2), slice(span.start, span.stop)
    blocks = [rng.standard_normal((length, 2), np.float32) for length in [0, *lengths]]
    for block in blocks:
        spool.append(block)
    np.testing.assert_array_equal(spool[span], np.concatenate(blocks)[span])


@given(st.integers(0, 20), st.integers(-10, 40), st.integers(0, 30))
def test_a_span_of_a_face_keeps_each_frame_at_its_time(start, first, length):
    times = np.arange(start, start + 10, dtype=np.float32) + 1
    face = FaceTrack(np.tile(times[:, None, None], (1, 68, 2)), np.ones(10, np.float32), start)
    span = face.span(first, first + length)
    expected = [frame + 1 if start <= frame < start + 10 else 0 for frame in range(first, first + length)]
    assert span.landmarks[:, 0, 0].tolist() == expected
    assert (span.quality > 0).tolist() == [bool(value) for value in expected]


@given(st.integers(0, 9), st.integers(0, 59), st.integers(0, 5999))
def test_times_are_read_as_a_clock_shows_them(hours, minutes, hundredths):
    total = 3600 * hours + 60 * minutes + hundredths / 100
    assert seconds(f"{hours}:{minutes:02}:{hundredths / 100:05.2f}") == pytest.approx(total)
    assert seconds(f"{total:.2f}") == pytest.approx(total)


def test_frames_cover_every_sample():
    assert [frame_count(samples) for samples in (1, SAMPLES_PER_FRAME, SAMPLES_PER_FRAME + 1)] == [1, 1, 2]
