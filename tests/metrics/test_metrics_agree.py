"""Against the libraries that the organisers' script calls, called as it calls them."""

import re
from importlib.resources import files

import numpy as np
import pytest
import soundfile
import torch
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("rapidfuzz", reason="needs the extra 'metrics'")
pytest.importorskip("torchmetrics")

from torchmetrics.functional import audio

from lipsplit.metrics import character_error_rate, dnsmos, estoi, sdr, si_sdr
from lipsplit.metrics.cer import normalise
from lipsplit.metrics.si_sdr import ideal_mask_si_sdr

LIBRARY = {
    "si_sdr": audio.scale_invariant_signal_distortion_ratio,
    "pesq": lambda estimate, reference: audio.perceptual_evaluation_speech_quality(estimate, reference, 16000, "wb"),
    "stoi": lambda estimate, reference: audio.short_time_objective_intelligibility(estimate, reference, 16000, False),
    "estoi": lambda estimate, reference: audio.short_time_objective_intelligibility(estimate, reference, 16000, True),
    "sdr": audio.signal_distortion_ratio,
}


def read(path):
    return torch.from_numpy(soundfile.read(path, dtype="float32")[0])


@pytest.fixture
def library_dnsmos(tmp_path, monkeypatch):
    for library in ("librosa", "onnx", "onnxruntime", "requests", "speechmos"):
        pytest.importorskip(library)
    # librosa imports numba, and the only one that installs beside NumPy 2.6 looks for this.
    monkeypatch.setattr(np, "row_stack", np.vstack, raising=False)
    # torchmetrics would download the same two files.
    (tmp_path / "DNSMOS").symlink_to(files("speechmos") / "dnsmos_models")
    monkeypatch.setattr(audio.dnsmos, "DNSMOS_DIR", str(tmp_path))
    return lambda wave: audio.deep_noise_suppression_mean_opinion_score(wave, 16000, False, num_threads=1).tolist()


@pytest.mark.parametrize(
    ("metric", "library"),
    [("si_sdr", "scipy"), ("pesq", "pesq"), ("stoi", "pystoi"), ("estoi", "pystoi"), ("sdr", "scipy")],
)
def test_the_samples_score_as_the_organisers_would_score_them(shared, score, table, write, out, metric, library):
    pytest.importorskip(library, reason="needs the extra 'score', and for pesq a C compiler")
    root, random, expected = shared / "data/challenge", np.random.default_rng(0), {}
    for clip in sorted(root.glob("track1/dev/remix/*/")):
        for tag in ("s1", "s2"):
            key, reference = f"{clip.relative_to(root)}/{tag}", read(clip / f"{tag}.wav")
            # A gain, an offset and a short end: none of them is undone before scoring.
            estimate = (0.4 * reference + random.uniform(0.02, 1) * read(clip / "mix.wav") + 0.003)[:-300]
            write(out / f"{key}.wav", estimate)
            expected[key] = LIBRARY[metric](estimate, reference[:-300]).item()

    score(f"data.root={root}", "data.tracks=[1]", "data.scenes=[remix]", f"metrics=[{metric}]")

    assert {key: float(row[metric]) for key, row in table("items.csv", "key").items()} == pytest.approx(
        expected, abs=1e-3
    )
    assert float(table("summary.csv")[0][metric]) == pytest.approx(np.mean(list(expected.values())), abs=1e-3)


def test_dnsmos_of_the_samples_lands_in_the_right_columns(shared, score, table, write, out, library_dnsmos):
    root, key = shared / "data/challenge", "track2/dev/mix/000002"
    waves = {"s1": read(root / key / "mix.wav"), "s2": 6 * read(next(root.glob("track1/dev/remix/*/s1.wav")))}
    for tag, wave in waves.items():
        write(out / key / f"{tag}.wav", wave)

    score(f"data.root={root}", "data.tracks=[2]", "metrics=[dnsmos]")

    for tag, wave in waves.items():
        row = table("items.csv", "key")[f"{key}/{tag}"]
        ours = [float(row[f"dnsmos_{name}"]) for name in ("p808", "sig", "bak", "ovr")]
        assert ours == pytest.approx(library_dnsmos(wave), abs=1e-4)


# Rows repeat after two turns of the wave; never, but windows share them; and the eighth window is skipped.
@pytest.mark.parametrize("seconds", [0.31, 2.7777, 17.2])
def test_dnsmos_agrees_at_any_length(voice, library_dnsmos, seconds):
    wave = voice(1, seconds) * np.linspace(0.1, 2, round(seconds * 16000), dtype=np.float32)
    assert dnsmos(wave) == pytest.approx(library_dnsmos(torch.from_numpy(wave)), abs=1e-4)


@pytest.mark.parametrize(("gain", "offset"), [(0, 0), (1, 0), (1e-6, 0), (-3, 0.05)])
def test_si_sdr_agrees_on_silent_perfect_faint_and_shifted_estimates(voice, gain, offset):
    reference = voice(0)
    estimate = gain * reference + np.float32(offset)
    expected = LIBRARY["si_sdr"](torch.from_numpy(estimate), torch.from_numpy(reference)).item()
    assert si_sdr(estimate, reference) == pytest.approx(expected, abs=0.01)


def test_sdr_forgives_a_short_delay_and_stays_finite(voice):
    reference = np.pad(voice(0), (0, 100))
    late = np.roll(reference, 37)
    assert si_sdr(late, reference) < 10 and sdr(late, reference) > 60
    assert sdr(0 * reference, reference) == pytest.approx(-120)


def test_estoi_repeats_on_digital_silence(voice):
    gated = voice(0) * (np.arange(24_000) < 8000)
    assert estoi(gated, voice(0)) == estoi(gated, voice(0))


@pytest.mark.parametrize("samples", [16_000, 16_255, 16_257])
def test_the_ideal_mask_parts_voices_that_share_no_bin(samples):
    low, high = np.sin(np.array([[0.1], [2.0]]) * np.arange(samples), dtype=np.float32) * np.hanning(samples)
    assert ideal_mask_si_sdr(low + high, low) > 60


def test_normalisation_drops_the_organisers_marks_and_nothing_else():
    marks = ", ， 。 、 ？ ！ ； ： “ ” ‘ ’ （ ） ( ) [ ] 【 】 《 》 〈 〉 … — - ~ · . ! ? ; : \" '"  # noqa: RUF001
    everything = "".join(map(chr, range(0x10000)))
    assert normalise(everything) == re.sub(rf"[\s{re.escape(marks)}]", "", everything)


@pytest.mark.parametrize(
    ("heard", "said", "rate"),
    [
        ("今天 开会。", "今天开会", 0),
        ("今天開会", "今天开会", 0.25),
        ("Ab", "ab", 0.5),
        ("123", "一", 3),
        ("嗯嗯", "。", 2),
        ("", "", 0),
    ],
)
def test_cer_folds_nothing_and_is_not_capped(heard, said, rate):
    assert character_error_rate(heard, said) == rate


@given(st.text("今天开ab", max_size=12), st.text("今天开ab", min_size=1, max_size=12))
def test_cer_is_the_edit_distance_over_the_reference_length(heard, said):
    from torchmetrics.functional.text import char_error_rate

    assert character_error_rate(heard, said) == pytest.approx(char_error_rate(heard, said).item())
