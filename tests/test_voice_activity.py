from importlib.metadata import distribution

import numpy as np
import pytest

from lipsplit import voice_activity
from lipsplit.demo.speech import talk
from lipsplit.types import SAMPLE_RATE
from lipsplit.voice_activity import speech_probability

SPEECH = talk(6, [(2, 4)], 120, seed=1).wave
TIME = np.arange(len(SPEECH)) / SAMPLE_RATE
CHORDS = sum(0.05 * np.sin(2 * np.pi * hz * 2 ** (TIME // 0.5 % 3 / 6) * TIME) for hz in (220, 277, 330))


@pytest.mark.parametrize("gain", [1e-3, 1, 30])
def test_speech_is_found_at_any_level_and_music_and_silence_are_not(gain):
    speech, music = speech_probability(gain * np.stack([SPEECH, CHORDS], 1))
    assert len(speech) == 150
    assert (speech[55:95] > 0.5).mean() > 0.8
    assert max(speech[:45].max(), speech[115:].max(), np.median(music)) < 0.2


def test_blocks_join_without_a_shift(monkeypatch):
    whole = speech_probability(SPEECH[:-77])
    monkeypatch.setattr(voice_activity, "BLOCK_SAMPLES", 20 * 2560)
    assert ((speech_probability(SPEECH[:-77]) > 0.5) == (whole > 0.5)).mean() > 0.97


def test_the_network_equals_its_makers_onnx_file():
    onnxruntime, torch = pytest.importorskip("onnxruntime"), pytest.importorskip("torch")
    theirs = onnxruntime.InferenceSession(distribution("silero-vad").locate_file("silero_vad/data/silero_vad.onnx"))
    steps = torch.tensor(SPEECH[30_000:46_000]).unfold(0, 576, 512)
    state, expected = np.zeros((2, 1, 128), np.float32), []
    for step in steps.numpy():
        probability, state = theirs.run(None, {"input": step[None], "state": state, "sr": np.array(SAMPLE_RATE)})
        expected.append(probability.item())
    np.testing.assert_allclose(voice_activity._network()(steps[None])[0], expected, atol=1e-4)
