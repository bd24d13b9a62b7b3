import numpy as np
import pytest
from corpus_helpers import RATE, voice
from hydra import compose, initialize_config_dir
from hypothesis import given
from hypothesis import strategies as st
from omegaconf import OmegaConf

from lipsplit.data.rendering import NONE, fitted, plain_draws, render
from lipsplit.dave_corpus.drawing import SpeechPool, draw_synthetic, generator
from lipsplit.dave_corpus.settings import DaveCorpusSettings
from lipsplit.errors import InputError
from lipsplit.files import CONFIGS
from lipsplit.progress import no_progress

RANDOM = np.random.default_rng(0)
DECAY = np.exp(-np.arange(800) / 100)
WAVES = voice(1.3, 120), 0.01 * voice(0.4, 200), *RANDOM.normal(size=(2, 800)) * DECAY, RANDOM.normal(size=5000)


@pytest.fixture(scope="module")
def settings():
    with initialize_config_dir(str(CONFIGS)):
        return DaveCorpusSettings(**OmegaConf.to_object(compose("prepare").corpus))


def decibels(first, second):
    return 10 * np.log10(np.square(first).sum() / np.square(second).sum())


@given(st.integers(400, 3000), st.integers(1, 9000), st.floats(0, 1))
def test_a_cut_or_repeated_sound_has_its_length_and_no_click(length, samples, place):
    wave = np.cos(np.arange(length, dtype=np.float32) / 50)
    start = int(place * max(length - samples, 0))
    result = fitted(wave, start, samples)
    assert result.shape == (samples,)
    assert np.abs(np.diff(result)).max(initial=0) < 0.03
    assert result[200:230] == pytest.approx(wave[start : start + samples][200:230])


@given(st.floats(-3, 3), st.floats(12, 30), st.booleans(), st.sampled_from([0.1, 1, 30]))
def test_levels_are_set_after_the_room_and_survive_the_guard_against_clipping(gain_db, snr_db, room, loudness):
    (draw,) = plain_draws(1)
    draw["samples"], draw["voices"], draw["gain_db"], draw["noise"], draw["snr_db"] = RATE, (0, 1), gain_db, 4, snr_db
    draw["responses"] = (2, 3) if room else NONE
    mixture, references = render(draw, lambda number: (loudness * WAVES[number]).astype(np.float32))
    assert mixture.dtype == references.dtype == np.float32
    assert decibels(references[1], references[0]) == pytest.approx(gain_db, abs=0.1)
    noise = mixture - references.sum(0)
    assert decibels(references.sum(0), noise) == pytest.approx(snr_db, abs=0.1)
    assert np.corrcoef(noise, fitted(WAVES[4], 0, RATE))[0, 1] > 0.9999
    heard = np.convolve(WAVES[0], WAVES[2])[:RATE] if room else WAVES[0][:RATE]
    assert np.corrcoef(references[0], heard)[0, 1] > 0.9999
    assert max(np.abs(mixture).max(), np.abs(references).max()) < 0.91


def test_draws_follow_the_papers_ranges_and_do_not_depend_on_their_count(settings):
    angles = np.linspace(0, np.pi, 20)
    embeddings = np.stack([np.cos(angles), np.sin(angles)], 1)
    pool = SpeechPool("pool", np.arange(20), np.arange(20) % 7, embeddings, settings.pairing.most_similar)
    lengths = np.linspace(2 * RATE, 15 * RATE, 30).astype(int)
    draws, few = (
        draw_synthetic("synthetic", count, pool, lengths, range(20, 28), [28, 29], settings, no_progress)
        for count in (2000, 10)
    )
    assert draws[:10].tobytes() == few.tobytes()
    first, second = draws["voices"].T
    assert (first % 7 != second % 7).all() and pool.too_similar > 0
    assert (embeddings[first] * embeddings[second]).sum(1).max() <= 0.5
    for values, low, high in (draws["samples"] / RATE, 4, 8), (draws["gain_db"], -3, 3), (draws["snr_db"], 12, 30):
        assert np.percentile(values, [0, 50, 100]) == pytest.approx(
            [low, (low + high) / 2, high], abs=(high - low) / 25
        )
    in_rooms = draws["responses"][draws["responses"][:, 0] != NONE]
    assert len(in_rooms) == pytest.approx(1000, abs=70)
    assert set(map(tuple, in_rooms)) == {(20, 21), (22, 23), (24, 25), (26, 27)}
    assert (draws["starts"] <= np.maximum(lengths[draws["voices"]] - draws["samples"][:, None], 0)).all()


@pytest.mark.parametrize(("speakers", "cause"), [([5, 5, 5], "has 1 speakers"), ([1, 2, 3], "sound alike")])
def test_a_pool_that_cannot_be_paired_raises(speakers, cause):
    with pytest.raises(InputError, match=cause):
        SpeechPool("pool", np.arange(3), np.array(speakers), np.ones((3, 1)), 0.5).pair(generator(0, "test"))


def test_a_room_has_two_responses_and_one_reverberation_time(settings):
    experimental = pytest.importorskip("pyroomacoustics.experimental", reason="needs pyroomacoustics")
    from lipsplit.dave_corpus.rooms import room_specs

    (spec,) = room_specs(settings.rooms.model_copy(update={"count": 6}), seed=0)
    responses = [sound.wave for sound in spec.make()]
    assert len(responses) == 12
    for first, second in zip(responses[::2], responses[1::2], strict=True):
        assert abs(np.corrcoef(first, second)[0, 1]) < 0.5
        times = [experimental.measure_rt60(response, RATE, decay_db=20) for response in (first, second)]
        assert times[0] == pytest.approx(times[1], rel=0.25)
        assert 0.14 < times[0] < 0.6
