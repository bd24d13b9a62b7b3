import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import soundfile
import torch
from dave_helpers import meeting, talker
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import Track, knowing, save

from lipsplit.checkpoints import load_model
from lipsplit.enhance.chain import Enhancer
from lipsplit.enhance.denoise import denoised
from lipsplit.enhance.level import CappedGain, Levelled
from lipsplit.enhance.loudness import LoudnessGain, measure
from lipsplit.enhance.routing import statistics
from lipsplit.models.enhancers.scene_router import SceneRouter
from lipsplit.types import Clip

CLIP, STREAMS = meeting(talker(0, 2, (0.1, 1.2)), talker(1, 2, (0.8, 1.9)))


def tone(decibels, seconds, rate=48_000, hz=997, phase=0.0):
    angles = 2 * np.pi * hz * np.arange(round(seconds * rate)) / rate + phase
    return (10 ** (decibels / 20) * np.sin(angles)).astype(np.float32)


class Halving(torch.nn.Linear):
    def __init__(self):
        super().__init__(1, 1)
        self.lengths = []

    def forward(self, wave):
        self.lengths.append(len(wave))
        return wave / 2


class Notch(Halving):
    def forward(self, wave):
        kept = (torch.fft.rfftfreq(len(wave), 1 / 16_000) - 5000).abs() > 100
        return torch.fft.irfft(torch.fft.rfft(wave) * kept, len(wave))


def router_that_says(log_odds):
    router = SceneRouter()
    router.linear.load_state_dict({"weight": 0 * router.linear.weight, "bias": torch.tensor([log_odds])})
    return router


@pytest.mark.parametrize(("peak", "expected"), [(0.1, 0.6), (-0.5, 0.99), (1.5, 0.99), (0, 0)])
def test_the_gain_is_six_unless_the_peak_forbids_it(peak, expected):
    sound = np.array([0, peak, peak / 2], np.float32)
    assert np.abs(Levelled(sound, CappedGain(6))[:]).max() == pytest.approx(expected)


@pytest.mark.parametrize("rate", [8000, 16_000, 22_050, 44_100, 48_000, 96_000])
def test_a_full_scale_tone_reads_as_the_standard_says_at_any_rate(rate):
    assert measure(tone(0, 7, rate), rate).lufs == pytest.approx(-3.01, abs=0.01)


@pytest.mark.parametrize(
    "parts",
    [
        [(-36, 2.5), (-23, 15), (-36, 2.5)],
        [(-72, 10), (-36, 2.5), (-23, 15), (-36, 2.5), (-72, 10)],
        [(-26, 20), (-20, 20.1), (-26, 20)],
    ],
)
def test_quiet_stretches_are_gated_out(parts):
    wave = np.concatenate([tone(*part, rate=8000) for part in parts])
    assert measure(np.stack([wave, wave], 1), 8000).lufs == pytest.approx(-23, abs=0.1)


def test_surround_channels_count_for_more_and_the_bass_channel_not_at_all():
    levels = [-28, -28, -24, 0, -30, -30]
    assert measure(np.stack([tone(level, 1) for level in levels], 1), 48_000).lufs == pytest.approx(-23, abs=0.1)


@pytest.mark.parametrize(("hz", "weighting"), [(40, -5.57), (100, -1.13), (5000, 4.01)])
def test_frequencies_are_k_weighted(hz, weighting):
    assert measure(tone(0, 8, 16_000, hz), 16_000).lufs == pytest.approx(-3.01 - 0.691 + weighting, abs=0.03)


def test_a_peak_between_samples_limits_the_gain_and_the_user_is_told(caplog, monkeypatch):
    monkeypatch.setattr("lipsplit.enhance.loudness.log.parent.propagate", True)
    burst = tone(-6, 0.01, hz=12_000, phase=np.pi / 4) * np.hanning(480).astype(np.float32)
    wave = np.concatenate([tone(-30, 5), burst, tone(-30, 5)])
    assert 20 * np.log10(LoudnessGain(-10)(wave, 48_000)) == pytest.approx(5, abs=0.05)
    assert "would clip" in caplog.text


@pytest.mark.parametrize("wave", [np.zeros(48_000, np.float32), tone(-80, 1), tone(-20, 0.39), tone(-20, 0.001)])
def test_what_has_no_loudness_keeps_its_level(wave):
    assert LoudnessGain(-23)(wave, 48_000) == 1


class Endless:
    """Half an hour of which nothing is kept."""

    def __init__(self, *channels):
        self.channels = channels

    def __len__(self):
        return 1800 * 16_000

    def __getitem__(self, span):
        return np.full((len(range(*span.indices(len(self)))), *self.channels), 0.1, np.float32)


def test_a_long_recording_is_enhanced_in_little_memory():
    tracemalloc.start()
    streams, _ = Enhancer(router_that_says(1.0), Halving())(Endless(), Endless(2))
    assert (len(streams), CappedGain(6)(streams, 16_000)) == (len(Endless()), 6)
    assert measure(Endless(), 16_000).true_peak >= 0.1
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6


@settings(max_examples=15)
@given(st.sampled_from([1, 160_000, 160_001, 280_000, 280_001]) | st.integers(1, 600_000))
def test_denoising_in_windows_keeps_length_order_and_level(samples):
    streams, model = np.random.default_rng(0).normal(0, (1, 1e-3), (samples, 2)).astype(np.float32), Halving()
    np.testing.assert_allclose(denoised(model, streams)[:], streams / 2, rtol=1e-5)
    assert max(model.lengths) <= 160_000


@pytest.mark.parametrize("samples", [1, 150, 1234])
def test_the_network_takes_any_length_leaves_silence_and_follows_the_level(samples, stand_ins):
    model = load_model(str(stand_ins / "mossformergan"), "denoiser").model
    wave = np.random.default_rng(0).normal(0, 0.1, samples).astype(np.float32)
    loud, silent, quiet = denoised(model, np.stack([wave, 0 * wave, wave / 64], 1))[:].T
    assert loud.shape == wave.shape and loud.any() and not silent.any()
    np.testing.assert_allclose(quiet, loud / 64, atol=1e-6)


def test_the_routers_statistics_ignore_gain_and_survive_silence():
    router = SceneRouter()
    torch.testing.assert_close(statistics(router, CLIP.mixture), statistics(router, CLIP.mixture / 64))
    assert statistics(router, np.zeros(1, np.float32)).isfinite().all()


def faces_with(enhancer):
    (result,) = replace(knowing(STREAMS), enhancer=enhancer).separate_talkers([CLIP])
    return np.stack([face.audio for face in result.faces]), result.describe().get("enhancement")


def test_a_clip_routed_as_remix_is_bit_identical_and_a_real_one_is_denoised_and_then_raised():
    plain, nothing = faces_with(Enhancer())
    remix, said = faces_with(Enhancer(router_that_says(-1.0), Halving(), CappedGain(3)))
    assert remix.tobytes() == plain.tobytes()
    assert (nothing, said) == (None, {"route": "remix", "denoised": False})

    real, said = faces_with(Enhancer(router_that_says(1.0), Halving(), CappedGain(3)))
    np.testing.assert_allclose(real, 1.5 * plain, atol=1e-6)
    assert said == {"route": "mix", "denoised": True}


def test_a_denoised_voice_does_not_get_the_originals_noise_back_at_full_band(tmp_path):
    whistle = tone(-35, 2, 16_000, hz=5000)
    noisy = STREAMS + np.stack([whistle, 0 * whistle])
    result = replace(knowing(noisy), enhancer=Enhancer(denoiser=Notch())).separate(Clip(noisy.sum(0)))
    result.save(tmp_path, full_band=True, page=False)
    voices = sum(soundfile.read(tmp_path / f"voice{number}.wav")[0] for number in (1, 2))
    assert abs(voices @ whistle) < 0.02 * whistle @ whistle
    np.testing.assert_allclose(voices + soundfile.read(tmp_path / "rest.wav")[0], noisy.sum(0), atol=1e-5)


def test_a_spare_stream_is_not_raised_to_the_level_of_speech():
    streams = STREAMS * np.array([[1], [0.003]], np.float32)
    pipeline = replace(knowing(streams), enhancer=Enhancer(gain=LoudnessGain(-26)))
    result = pipeline.separate(replace(CLIP, mixture=streams.sum(0), faces=[]))
    spare, voice = sorted(measure(voice.audio, 16_000).lufs or -70 for voice in result.voices)
    assert voice == pytest.approx(-26, abs=0.01)
    assert spare < -60


@pytest.fixture
def recording(tmp_path):
    stereo = (STREAMS.T @ [[0.8, 0.3], [0.1, 0.3]]).repeat(3, 0)
    return save(tmp_path / "talk.wav", Track(stereo, "pcm_f32le", 48_000))


def test_loudness_is_that_of_the_files_as_they_are_written(command, recording, tmp_path):
    assert command("separate", recording, "--out", "out", "--loudness", "-27", "--full-band", "--no-page")[0] == 0

    gains = json.loads((tmp_path / "out/result.json").read_text())["enhancement"]["gains"]
    total = soundfile.read("out/rest.wav")[0]
    for name in ("voice1.wav", "voice2.wav"):
        wave, rate = soundfile.read(f"out/{name}", dtype="float32")
        assert (rate, measure(wave, rate).lufs) == (48_000, pytest.approx(-27, abs=0.01))
        total += wave / gains[name]
    np.testing.assert_allclose(total, soundfile.read(recording)[0], atol=1e-4)


@pytest.mark.parametrize("lufs", ["14", "nan", "-90"])
def test_a_loudness_out_of_range_is_refused(lufs, command, recording):
    code, said = command("separate", recording, "--loudness", lufs)
    assert code == 1 and "loudness must be" in said


def test_denoising_stops_if_its_weights_cannot_be_had(command, recording, stand_ins, tmp_path, monkeypatch):
    def unreachable(*_, **__):
        raise OSError("no network")

    monkeypatch.setattr("huggingface_hub.snapshot_download", unreachable)
    for options in (["--denoise"], ["--denoiser", "absent.pt"]):
        code, said = command("separate", recording, "--out", "out", *options)
        assert code == 1 and "last_best_checkpoint.pt from https://huggingface.co/alibabasglab" in said
    assert not (tmp_path / "out").exists()

    options = ["--denoiser", stand_ins / "mossformergan", "--end", "0.5", "--no-page"]
    assert command("separate", recording, "--out", "out", *options)[0] == 0
    assert json.loads((tmp_path / "out/result.json").read_text())["enhancement"]["denoised"]
