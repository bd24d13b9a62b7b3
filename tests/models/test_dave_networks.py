"""Expected values were recorded from the upstream code, on noise and with the weights of `fill_by_name`."""

import hashlib
from functools import partial

import pytest
import torch
from by_name import fill_by_name, landmarks_of, noise

from lipsplit.checkpoints.releases import RELEASES, load_network
from lipsplit.errors import ModelError
from lipsplit.models.enhancers.mossformer import MossFormer
from lipsplit.models.enhancers.mossformergan import MossFormerGAN
from lipsplit.models.fan import FAN
from lipsplit.models.frontends.htk_mfcc import MFCC
from lipsplit.models.matchers.stable_syncnet import StableSyncNet
from lipsplit.models.matchers.syncnet import SyncNet
from lipsplit.models.speakers.wespeaker import WeSpeakerResNet


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def filled(model, digest=None, parameters=None):
    assert digest in (fill_by_name(model), None)
    assert parameters in (sum(x.numel() for x in model.parameters()), None)
    return model.eval()


def probes(output):
    return pytest.approx(landmarks_of(output), rel=1e-4, abs=1e-4)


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


def test_fan_matches_upstream():
    model = filled(FAN(), "a56277e9ad7a", 23_820_176)
    assert probes(model(noise(1, 3, 64, 64))) == [-44.1713, -63.5586, -87.1708, 1211810]


def test_mossformergan_matches_upstream_from_wave_to_wave():
    model, wave = filled(MossFormerGAN(), "f65ae95236bf", 3_128_639), noise(1250)
    assert probes(model(wave / wave.square().mean().sqrt())) == [-0.202311, -0.0334113, -0.167866, 129.381]


def test_mossformer_matches_upstream_on_long_rows():
    assert probes(filled(MossFormer(64))(noise(3, 600, 64))) == [1.64707, 0.0391634, 0.652414, 106154.0]


@pytest.mark.parametrize(
    ("role", "network", "as_released"),
    [
        ("speaker embedding", WeSpeakerResNet, lambda tensors: tensors | {"projection.weight": torch.ones(9, 256)}),
        ("syncnet", SyncNet, lambda tensors: {key: x for key, x in tensors.items() if "num_batches" not in key}),
        ("stable syncnet", partial(StableSyncNet, 32), lambda tensors: {"state_dict": tensors, "global_step": 7}),
        ("denoiser", MossFormerGAN, lambda tensors: {"model": {f"module.{key}": x for key, x in tensors.items()}}),
        ("landmarks", partial(FAN, 16), dict),
    ],
)
def test_a_released_file_loads_whole_or_not_at_all(role, network, as_released, tmp_path, monkeypatch):
    monkeypatch.setattr("lipsplit.checkpoints.releases.build_model", lambda *_: network())
    tensors, file = dict(network().state_dict()), tmp_path / RELEASES[role].file
    file.parent.mkdir(exist_ok=True)
    torch.save(as_released(tensors), file)

    model = load_network(str(tmp_path), role).model

    torch.testing.assert_close(dict(model.state_dict()), tensors)
    assert not model.training
    del tensors[next(iter(tensors))]
    torch.save(as_released(tensors), file)
    with pytest.raises(ModelError, match="do not fit"):
        load_network(str(file), role)
    file.unlink()
    with pytest.raises(ModelError, match=f"Download {RELEASES[role].file} from https"):
        load_network(str(tmp_path), role)
