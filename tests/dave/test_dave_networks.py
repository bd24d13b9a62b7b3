"""Expected values were recorded from the upstream code, on noise and with the weights of `filled`."""

import hashlib
import zlib
from functools import partial

import numpy as np
import pytest
import torch

from lipsplit.errors import ModelError
from lipsplit.models.fan import FAN
from lipsplit.models.htk_mfcc import MFCC
from lipsplit.models.mossformer import MossFormer
from lipsplit.models.mossformergan import MossFormerGAN
from lipsplit.models.stable_syncnet import StableSyncNet
from lipsplit.models.syncnet import SyncNet
from lipsplit.models.wespeaker import WeSpeakerResNet
from lipsplit.pipeline.released import RELEASES, load_network


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def filled(model):
    for key, tensor in model.state_dict().items():
        z = np.random.RandomState(zlib.crc32(key.encode())).standard_normal(tensor.shape)
        if key.endswith("running_var"):
            tensor.copy_(torch.tensor(1 + 0.1 * z))
        elif key.endswith(("gamma", "beta")) or tensor.ndim == 1:
            tensor.copy_(torch.tensor(0.7 * key.endswith(("gamma", "weight")) + 0.1 * z))
        elif tensor.ndim:
            tensor.copy_(torch.tensor(z / np.sqrt(tensor[0].numel())))
    return model.eval()


def noise(*shape):
    return torch.from_numpy(np.random.RandomState(0).standard_normal(shape).astype(np.float32))


def layout(model):
    """The digest of its keys and shapes, and its number of parameters."""
    lines = [f"{key} {list(x.shape)}" for key, x in sorted(model.state_dict().items()) if "num_batches" not in key]
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:12], sum(x.numel() for x in model.parameters())


def probes(output):
    y = output.flatten().double().numpy()
    return pytest.approx([y[0], y[len(y) // 3], y[-1], np.abs(y).sum()], rel=1e-4, abs=1e-4)


def test_syncnet_matches_upstream():
    model = filled(SyncNet())
    assert layout(model) == ("6421e15faac8", 13_631_616)
    assert probes(model.embed_cepstra(noise(1, 1, 13, 20))) == [0.17090, -0.20919, 0.25189, 131.868]
    assert probes(model.embed_pixels(noise(1, 3, 5, 224, 224))) == [-0.19753, -0.16830, -0.02142, 131.429]
    assert probes(MFCC()(noise(1, 4000) * 3000 / 32768)) == [21.9740, 21.9333, -6.77634, 2639.03]


def test_syncnet_is_given_blue_first_and_the_cepstra_of_its_frames():
    model, wave = filled(SyncNet(width=2)), 0.1 * noise(1, 640 * 12)
    rgb = torch.randint(256, (1, 5, 224, 224, 3), dtype=torch.uint8)
    bgr = torch.stack([rgb[..., 2], rgb[..., 1], rgb[..., 0]], 1).float()
    torch.testing.assert_close(model.see(rgb), model.embed_pixels(bgr))
    expected = model.embed_cepstra(MFCC()(wave)[:, None, 12:32].mT)
    torch.testing.assert_close(model.hear(model.columns(wave), torch.tensor([3]))[0], expected)
    assert model.agreement(expected, expected) > model.agreement(expected, expected + 1)


def test_stable_syncnet_matches_upstream():
    with torch.device("meta"):
        assert layout(StableSyncNet()) == ("7a95fa906c89", 401_306_080)
    model = filled(StableSyncNet(widest=128))
    assert layout(model)[0] == "de9fb2492534"
    assert probes(model.audio_encoder(noise(1, 1, 80, 52))) == [0, 0, 0.09123, 6.81382]
    assert probes(model.visual_encoder(noise(1, 48, 128, 256))) == [0.03848, 0, 0, 6.77762]
    columns = model.columns((noise(12_800) * torch.linspace(0, 0.5, 12_800) ** 3)[None])
    assert probes(columns[..., :52]) == [-4, -1.30235, 0.673026, 8033.27]


def test_stable_syncnet_is_given_frames_outermost_and_the_columns_of_its_frames():
    model = filled(StableSyncNet(widest=16, groups=2))
    rgb = torch.randint(256, (1, 16, 128, 256, 3), dtype=torch.uint8)
    stacked = torch.cat([frame.permute(2, 0, 1) for frame in rgb[0]])[None] / 255 * 2 - 1
    torch.testing.assert_close(model.see(rgb), model.visual_encoder(stacked), atol=1e-4, rtol=0)
    columns = model.columns(0.1 * noise(1, 640 * 19))
    torch.testing.assert_close(model.hear(columns, torch.tensor([3]))[0], model.audio_encoder(columns[None, ..., 9:61]))


def test_fan_matches_upstream():
    model = filled(FAN())
    assert layout(model) == ("a56277e9ad7a", 23_820_176)
    assert probes(model(noise(1, 3, 64, 64))) == [-44.1713, -63.5586, -87.1708, 1211810]


def test_mossformergan_matches_upstream_from_wave_to_wave():
    model, wave = filled(MossFormerGAN()), noise(1250)
    assert layout(model) == ("f65ae95236bf", 3_128_639)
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
    monkeypatch.setattr("lipsplit.pipeline.released.build_model", lambda *_: network())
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
