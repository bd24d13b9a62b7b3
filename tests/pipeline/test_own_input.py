"""Arrays, given streams, and separators from elsewhere."""

import io

import numpy as np
import pytest
import soundfile
import torch
from dave_helpers import meeting, talker
from scenes import assert_voices
from torchaudio.functional import resample

import lipsplit
from lipsplit.errors import ConfigError, InputError, ModelError
from lipsplit.metrics.si_sdr import si_sdr

CLIP, STREAMS = meeting(talker(0, 2, (0.1, 1.2)), talker(1, 2, (0.8, 1.9)))
TONE = (0.3 * np.sin(2 * np.pi * 440 * np.arange(44_100) / 44_100)).astype(np.float32)


class FirstOnly(torch.nn.Module):
    def __init__(self, gain=1.0):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.tensor(gain))

    def forward(self, mixture):
        return torch.stack([self.gain * mixture, 0 * mixture], 1)


@pytest.fixture(scope="module")
def passing():
    return lipsplit.load(separator=FirstOnly(), device="cpu")


@pytest.fixture(scope="module")
def matching():
    return lipsplit.load(separator=False, device="cpu")


@pytest.mark.parametrize(
    "array",
    [
        TONE,
        TONE.astype(np.float64)[None],
        (TONE * 32768).astype(np.int16),
        torch.tensor(TONE, requires_grad=True),
        np.stack([TONE, TONE]),
        np.stack([TONE, TONE], 1),
    ],
)
def test_an_array_gives_what_the_same_file_gives(passing, array):
    channels = 2 if array.ndim == 2 and 2 in array.shape else 1
    soundfile.write(file := io.BytesIO(), np.stack([TONE] * channels, 1), 44_100, "FLOAT", format="WAV")
    found, expected = passing.separate(array, sample_rate=44_100), passing.separate(file)
    assert len(found.voices[0].audio) == 16_000 and found.voices[0].audio.std() > 0.2
    np.testing.assert_allclose(found.voices[0].audio, expected.voices[0].audio, atol=1e-4)


def test_an_array_is_saved_at_its_own_rate(passing, tmp_path):
    passing.separate(TONE, sample_rate=44_100, start=0.5).save(tmp_path, full_band=True)
    info = soundfile.info(tmp_path / "voice1.wav")
    assert (info.samplerate, info.frames) == (44_100, 22_050)


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        ([0.1, 0.2], {"sample_rate": 16_000}, "not list"),
        (None, {}, "not NoneType"),
        (b"RIFF", {}, "not bytes"),
        (io.StringIO("text"), {}, "not StringIO"),
        (TONE, {}, "needs its sample_rate"),
        (TONE, {"sample_rate": 44.1}, "whole number"),
        (TONE, {"sample_rate": "44100"}, "whole number"),
        ("talk.wav", {"sample_rate": 16_000}, "is for arrays"),
        (TONE[:0], {"sample_rate": 16_000}, "has the shape"),
        (TONE.reshape(210, 210), {"sample_rate": 16_000}, "has the shape"),
        (TONE.reshape(1, 1, -1), {"sample_rate": 16_000}, "has the shape"),
        (TONE.astype(np.complex64), {"sample_rate": 16_000}, "complex64"),
        (TONE * np.nan, {"sample_rate": 16_000}, "not finite"),
        (CLIP, {"enrol": ["a.wav"]}, "enrol must map"),
        (CLIP, {"streams": "ab"}, "list of 2"),
        (CLIP, {"streams": STREAMS[:1], "sample_rate": 16_000}, "list of 2"),
        (CLIP, {"streams": STREAMS[:, :16_000], "sample_rate": 16_000}, "lasts 1.0 s, and the recording 2.0 s"),
    ],
)
def test_anything_else_is_refused_with_its_cause(passing, source, options, cause):
    with pytest.raises(lipsplit.LipsplitError, match=cause):
        passing.separate(source, **options)


def test_given_streams_reach_their_faces_in_any_order_rate_gain_and_sign(matching, tmp_path):
    soundfile.write(tmp_path / "a.wav", -3 * resample(torch.tensor(STREAMS[1]), 16_000, 48_000), 48_000, "FLOAT")
    soundfile.write(tmp_path / "b.wav", 0.1 * STREAMS[0, :-100], 16_000, "FLOAT")
    for files in (["a.wav", "b.wav"], ["b.wav", "a.wav"]):
        result = matching.separate(CLIP, streams=[tmp_path / name for name in files])
        assert_voices(result.faces, STREAMS)
    assert "separator" not in result.models
    assert_voices(matching.separate_talkers([CLIP], [-2 * STREAMS[::-1]])[0].faces, STREAMS)
    with pytest.raises(ConfigError, match="needs the streams"):
        matching.separate(CLIP)


def test_an_excerpt_takes_the_same_excerpt_of_the_streams(matching):
    result = matching.separate(CLIP.mixture, streams=STREAMS, sample_rate=16_000, start=0.5, end=1.5)
    assert_voices(result.voices, STREAMS[:, 8000:24_000])


def test_streams_that_are_out_of_phase_keep_their_level(matching):
    other = np.random.default_rng(0).normal(0, 0.05, STREAMS.shape).astype(np.float32)
    (result,) = matching.separate_talkers([lipsplit.Clip(CLIP.mixture)], [other])
    np.testing.assert_allclose([voice.audio for voice in result.voices], other, atol=1e-6)
    with pytest.raises(InputError, match="for each of the 1 clips"):
        matching.separate_talkers([CLIP], [])


def test_a_module_is_recorded_by_its_class_and_weights(passing):
    assert passing.models["separator"]["architecture"].endswith(".FirstOnly")
    assert not passing.separator.model.training
    assert lipsplit.load(separator=FirstOnly(2.0), device="cpu").fingerprint != passing.fingerprint
    with pytest.raises(ConfigError, match="not function"):
        lipsplit.load(separator=lambda x: x)
    with pytest.raises(ModelError, match=r"gives \(1, 32000\)"):
        lipsplit.load(separator=torch.nn.Identity()).separate(CLIP)


def write_onnx(path, shape, axis):
    """A graph that gives its input twice, along a new `axis`."""
    onnx = pytest.importorskip("onnx", reason="needs the extra 'metrics'")
    sizes = [1, -1]
    sizes.insert(axis, 1)
    graph = onnx.parser.parse_model(f"""
        <ir_version: 9, opset_import: ["" : 18]>
        twice (float[{shape}] wave) => (float[a, b, c] both) {{
            sizes = Constant <value_ints = {sizes}> ()
            one = Reshape (wave, sizes)
            both = Concat <axis = {axis}> (one, one)
        }}""")
    onnx.save(graph, path)
    return path


@pytest.mark.parametrize(("shape", "axis"), [("n, t", 1), ("1, 1, t", 2), ("1, 13000", 1)])
def test_an_onnx_file_separates_whatever_its_layout(tmp_path, shape, axis):
    pipeline = lipsplit.load(separator=write_onnx(tmp_path / "net.onnx", shape, axis), device="cpu")
    (streams,) = pipeline.separator.separate([CLIP.mixture])
    assert si_sdr(streams.sound[:].sum(1), CLIP.mixture) > 40


def test_an_onnx_file_that_is_no_separator_is_refused(tmp_path):
    with pytest.raises(ModelError, match="takes one float input"):
        lipsplit.load(separator=write_onnx(tmp_path / "net.onnx", "n, c, f, t", 1))
    with pytest.raises(ConfigError, match="not in bf16"):
        lipsplit.load(separator=write_onnx(tmp_path / "net.onnx", "n, t", 1), precision="bf16")
    (tmp_path / "net.onnx").write_text("<html>")
    with pytest.raises(ModelError, match="cannot read it"):
        lipsplit.load(separator=tmp_path / "net.onnx")
