"""Recorded values: bytedance/LatentSync @a229c39, run as by_name.py describes."""

import hashlib

import pytest
import torch
from by_name import filled, noise, probes

from lipsplit.models.matchers.stable_syncnet import StableSyncNet


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def test_stable_syncnet_matches_upstream():
    with torch.device("meta"):
        tensors = StableSyncNet().state_dict()
    listing = "\n".join(f"{key} {list(tensors[key].shape)}" for key in sorted(tensors))
    assert hashlib.sha256(listing.encode()).hexdigest()[:12] == "7a95fa906c89"
    model = filled(StableSyncNet(widest=128), "de9fb2492534")
    assert probes(model.audio_encoder(noise(1, 1, 80, 52))) == [0, 0, 0.09123, 6.81382]
    assert probes(model.visual_encoder(noise(1, 48, 128, 256))) == [0.03848, 0, 0, 6.77762]
    columns = model.audio_features((noise(12_800) * torch.linspace(0, 0.5, 12_800) ** 3)[None])
    assert probes(columns[..., :52]) == [-4, -1.30235, 0.673026, 8033.27]


def test_stable_syncnet_is_given_frames_outermost_and_the_columns_of_its_frames():
    model = filled(StableSyncNet(widest=16, groups=2))
    rgb = torch.randint(256, (1, 16, 128, 256, 3), dtype=torch.uint8)
    stacked = torch.cat([frame.permute(2, 0, 1) for frame in rgb[0]])[None] / 255 * 2 - 1
    torch.testing.assert_close(model.encode_video(rgb), model.visual_encoder(stacked), atol=1e-4, rtol=0)
    columns = model.audio_features(0.1 * noise(1, 640 * 19))
    torch.testing.assert_close(
        model.encode_audio(columns, torch.tensor([3]))[0], model.audio_encoder(columns[None, ..., 9:61])
    )
