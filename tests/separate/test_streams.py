import threading
import time

import numpy as np
import pytest
import torch
from scenes import actor, default_pipeline, voices

from lipsplit.errors import ModelError
from lipsplit.metrics.si_sdr import si_sdr
from lipsplit.pipeline.settings import read_settings
from lipsplit.progress import in_background, no_progress
from lipsplit.separate.streams import WindowedSeparator
from lipsplit.separate.windows import Windowing

CPU, SHORT_WINDOWS = torch.device("cpu"), Windowing(1, 0.2)


def by_sign(mixtures):
    return torch.stack([mixtures.clamp_min(0), mixtures.clamp_max(0)], 1)


@pytest.fixture
def three_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    assert torch.get_num_threads() == 3
    torch.set_num_threads(before)


def test_streams_do_not_depend_on_the_other_sounds_or_on_the_workers(three_threads):
    rng, separator = np.random.default_rng(0), WindowedSeparator(by_sign, SHORT_WINDOWS, CPU)
    sounds = [rng.standard_normal(length, np.float32) for length in (900_000, 100, 15_000, 15_000, 40_000)]
    for sound, streams in zip(sounds, separator.separate(sounds), strict=True):
        np.testing.assert_allclose(streams.sound[:], separator.separate([sound])[0].sound[:], atol=1e-6)
        assert np.corrcoef(streams.sound[:][:, 0], sound.clip(0))[0, 1] > 0.999


@pytest.mark.parametrize("name", ["default", "accurate", "fast", "sfa", "dave"])
def test_every_pipeline_separates_15_s_whole_and_an_hour_in_short_windows(name):
    settings = read_settings(name)
    windowing = Windowing(settings.window_seconds, settings.overlap_seconds, settings.whole_seconds)
    assert windowing.spans(15 * 16_000) == [slice(0, 15 * 16_000)]
    assert max(span.stop - span.start for span in windowing.spans(3600 * 16_000)) <= 15 * 16_000


@pytest.mark.parametrize("fitting", [1, 2, 3])
def test_a_batch_that_outgrows_the_gpu_is_taken_in_parts(fitting):
    def cramped(mixtures):
        if len(mixtures) > fitting:
            raise torch.OutOfMemoryError
        return by_sign(mixtures)

    sound = np.random.default_rng(0).standard_normal(100_000, np.float32)
    found, expected = (WindowedSeparator(x, SHORT_WINDOWS, CPU).separate([sound])[0] for x in (cramped, by_sign))
    np.testing.assert_allclose(found.sound[:], expected.sound[:], atol=1e-6)


def test_bf16_costs_the_shipped_separator_under_a_tenth_of_a_decibel():
    truth, model = voices([actor(0, 1, (0, 1)), actor(1, 1, (0, 1))]), default_pipeline().separator.model
    scores = []
    for precision in ("fp32", "bf16"):
        (streams,) = WindowedSeparator(model, SHORT_WINDOWS, CPU, precision).separate([truth.sum(0)])
        scores.append(np.mean([max(si_sdr(stream, voice) for stream in streams.sound[:].T) for voice in truth]))
    assert 0 < abs(scores[0] - scores[1]) < 0.1


@pytest.mark.parametrize("broken", [lambda x: by_sign(x) / 0, lambda x: x[:, None]])
def test_a_broken_separator_is_an_error(broken):
    with pytest.raises(ModelError, match="the separator gives"):
        WindowedSeparator(broken, SHORT_WINDOWS, CPU).separate([np.ones(100, np.float32)])


def test_work_in_the_background_ends_with_the_block():
    def endless(progress):
        for _ in range(10_000):
            progress("", 0, 0)
            time.sleep(0.001)

    threads = threading.active_count()
    with pytest.raises(KeyboardInterrupt), in_background(endless, no_progress) as work:
        raise KeyboardInterrupt
    assert work.exception() and threading.active_count() == threads
