"""Recorded values: joonson/syncnet_python @6efbb1c and python_speech_features 0.6, run as by_name.py describes."""

import pytest
import torch
from by_name import filled, noise, probes

from lipsplit.models.frontends.htk_mfcc import MFCC
from lipsplit.models.matchers.syncnet import SyncNet


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def test_syncnet_matches_upstream():
    model = filled(SyncNet(), "6421e15faac8", 13_631_616)
    assert probes(model.embed_cepstra(noise(1, 1, 13, 20))) == [0.17090, -0.20919, 0.25189, 131.868]
    assert probes(model.embed_pixels(noise(1, 3, 5, 224, 224))) == [-0.19753, -0.16830, -0.02142, 131.429]
    assert probes(MFCC()(noise(1, 4000) * 3000 / 32768)) == [21.9740, 21.9333, -6.77634, 2639.03]


def test_syncnet_is_given_blue_first_and_the_cepstra_of_its_frames():
    model, wave = filled(SyncNet(width=2)), 0.1 * noise(1, 640 * 12)
    rgb = torch.randint(256, (1, 5, 224, 224, 3), dtype=torch.uint8)
    bgr = torch.stack([rgb[..., 2], rgb[..., 1], rgb[..., 0]], 1).float()
    torch.testing.assert_close(model.encode_video(rgb), model.embed_pixels(bgr))
    expected = model.embed_cepstra(MFCC()(wave)[:, None, 12:32].mT)
    torch.testing.assert_close(model.encode_audio(model.audio_features(wave), torch.tensor([3]))[0], expected)
    assert model.agreement(expected, expected) > model.agreement(expected, expected + 1)
