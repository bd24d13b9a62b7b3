"""AV-CLIP from its checkpoints and corpora to a vote."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from training_helpers import assert_same_run, curves, make_wavlm, saved_state, stop_at

import lipsplit
from lipsplit.associate.fusion import mean_fusion
from lipsplit.associate.votes.lips import LipScorer
from lipsplit.checkpoints import ModelUnavailable, load_model, locate, read_checkpoint, write_checkpoint
from lipsplit.data.augment.rng import Rng
from lipsplit.data.datasets.av_examples import AVBatch, PieceCrops, PiecePairs, stack_rows
from lipsplit.errors import ConfigError, InputError, ModelError
from lipsplit.faces.crop import LipCrop
from lipsplit.models.matchers.lip_resnet import LipResNet
from lipsplit.models.registry import build_model
from lipsplit.training.contrastive import share_right
from lipsplit.training.tasks.avclip import embed_crops
from lipsplit.types import FaceTrack


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkpoints")
    make_wavlm(folder)
    torch.save(LipResNet(channels=2).state_dict(), folder / "resnet18.pth")
    separator = {"architecture": "tfgridnet", "blocks": 0, "channels": 2}
    write_checkpoint(folder / "separator", separator, build_model(separator, "separator").state_dict())
    return folder


@pytest.fixture
def settings(files, challenge):
    """SFA's AV-CLIP, but narrow, on the synthetic remix."""
    return [
        *("experiment=avclip_lrs3", "data=challenge_dev", f"data.root={challenge}", f"data.cache={files / 'cache'}"),
        *(f"model.{side}.pretrained={files}" for side in ("audio", "video")),
        *("model.audio.width=16", "model.video.channels=2", "model.video.crop.size=24"),
        *("model.video.transformer.layers=1", "model.video.transformer.feed_forward=8"),
        *(f"data.separator={files / 'separator'}", "data.batch_size=4", "optimizer.lr=0.01", "trainer.max_epochs=2"),
    ]


def test_only_the_heads_learn_and_the_run_needs_the_checkpoints_no_more(train, settings, files):
    task = train(*settings, "out=run")
    model, wave = task.model.train(), (torch.randn(1, 3200), torch.ones(1, 5, dtype=torch.bool))

    torch.testing.assert_close(model.video.backbone.state_dict(), torch.load(files / "resnet18.pth", weights_only=True))
    assert torch.equal(model.audio.extract(*wave), model.audio.extract(*wave))
    assert all(state["exp_avg"].isfinite().all() for state in task.trainer.optimizers[0].state.values())
    # DDP fails on a parameter that waits for a gradient in vain.
    assert len(task.trainer.optimizers[0].state) == sum(parameter.requires_grad for parameter in model.parameters())
    (decay,) = (
        g["weight_decay"]
        for g in task.trainer.optimizers[0].param_groups
        if any(p is model.log_sharpness for p in g["params"])
    )
    assert decay == 0
    assert str(files) not in Path("run/best/config.json").read_text()
    assert "example1/similarity" in curves("run").Tags()["images"]


def test_whisper_can_be_the_frozen_audio_backbone(train, settings):
    try:
        locate("openai/whisper-tiny", "whisper", "model")
    except ModelUnavailable as error:
        pytest.skip(f"needs a download: {error}")

    train(
        *settings,
        "model.audio.pretrained=openai/whisper-tiny",
        "model.audio.layers=2",
        "trainer.max_steps=1",
        "out=run",
    )

    best = read_checkpoint("run")
    assert best.model["audio"]["architecture"] == "whisper_encoder"
    assert "- openai/whisper-tiny" in Path("run/best/README.md").read_text()


def test_cached_features_match_live_ones_and_a_stale_cache_is_refused(train, settings, tmp_path):
    task = train(*settings, "data.features=features", "out=cached").eval()
    live, cached = (
        task.embed(stack_rows([PieceCrops(task.faces.pieces, reader, 6)(n, Rng(n)) for n in range(8)]))
        for reader in (replace(task.reader, cache=None), task.reader)
    )
    torch.testing.assert_close(cached, live, atol=5e-3, rtol=0)

    make_wavlm(tmp_path / "other", seed=1)
    for change, cause in [
        (f"model.audio.pretrained={tmp_path / 'other'}", "audio weights"),
        ("model.audio.layers=1", "audio settings"),
        ("model.video.crop.scale=0.5", "video settings"),
    ]:
        with pytest.raises(ConfigError, match=f"features: holds features made with other {cause}"):
            train(*settings, "data.features=features", change, "out=new")
    with pytest.raises(ConfigError, match=r"data\.features=null"):
        train(*settings, "data.features=features", "data.degrade_probability=0.5", "out=new")


@pytest.mark.parametrize("centre_frames", [0, 4])
def test_inference_sees_what_training_saw(train, settings, centre_frames):
    task = train(*settings, f"+model.centre_frames={centre_frames}", "trainer.max_epochs=1", "out=run").eval()
    pair = task.faces.pairs[0]
    video, audio, _ = task.embed(stack_rows([PiecePairs([pair], task.reader, 100)(0, Rng(0))]))

    clips = [piece.clip.read(with_pixels=True) for piece in pair]
    both = replace(clips[0], faces=[clip.faces[0] for clip in clips])
    evidence = LipScorer(load_model("run", "matcher")[0]).score(both, np.stack([clip.mixture for clip in clips]))

    np.testing.assert_allclose(evidence.values[:, :, 0], torch.einsum("stw,ftw->sft", audio, video).detach(), atol=1e-5)


@pytest.mark.second_device
def test_remix_trains_on_each_source_once_in_sync_and_validates_on_separated_speech(train, settings):
    task = train(*settings, "trainer.max_steps=1")

    def sources(pieces):
        videos = [piece.clip.video for piece in pieces]
        assert all("track1" in path.parts for path in videos)
        return sorted(int(path.parent.name.split("_")[path.stem == "s2"]) for path in videos)

    assert sorted(sources(task.faces.pieces) + sources(task.faces.pairs[0])) == list(range(12))
    heard = task.validation_batches(task.validation_batches.validation_indices(1)[0]).audio[0]
    separated = task.separated[task.faces.pairs[0][0].clip.video]
    np.testing.assert_array_equal(heard[: len(separated)], separated)
    with pytest.raises(ModelError, match=r"data\.separator=RUN"):
        train(*settings, "data.separator=runs/separator_remix", "out=other")


@pytest.mark.second_device
def test_a_run_with_dropout_and_degraded_videos_resumes_exactly(train, settings):
    settings = [*settings, "data.degrade_probability=0.8", "model.video.frozen=false"]
    train(*settings, "out=unbroken")
    train(*settings, "data.degrade_probability=0", "out=clean")
    with pytest.raises(InterruptedError):
        train(*settings, "save_every_minutes=0", "out=broken", progress=stop_at(2))
    train(*settings, "out=broken")

    weights = [saved_state(run)["state_dict"] for run in ("unbroken", "broken", "clean")]
    torch.testing.assert_close(weights[0], weights[1], rtol=0, atol=0)
    assert not torch.equal(*(tensors["model.audio.projection.weight"] for tensors in weights[1:]))


def test_the_crop_lies_at_any_place_in_a_longer_sound(train, settings):
    task = train(*settings, "trainer.fast_dev_run=true")
    batch = stack_rows([PieceCrops(task.faces.pieces, task.reader, 100)(0, Rng(seed)) for seed in range(20)])

    assert batch.frames.max() < batch.heard.shape[1] and len(batch.audio_start.unique()) > 3


def test_the_shipped_matcher_can_be_fine_tuned_on_remix(train, challenge, files):
    settings = ["experiment=avclip_remix", f"data.root={challenge}", f"data.separator={files / 'separator'}"]
    train(*settings, "init_from=lipsplit:avclip_landmarks", "data.batch_size=4", "trainer.max_steps=1")

    before, after = (read_checkpoint(source) for source in ("lipsplit:avclip_landmarks", "runs/avclip_remix"))
    assert after.model == before.model
    assert 0 < (after.tensors["audio.stack.exit.weight"] - before.tensors["audio.stack.exit.weight"]).abs().max() < 1e-4


def test_the_sfa_pipeline_names_its_recipe_and_takes_any_runs(train, settings, files):
    with pytest.raises(ModelError, match=r"runs/separator_remix: no such.*recipes/sfa/run\.py"):
        lipsplit.load("sfa")
    train(*settings, "trainer.max_steps=1", "out=runs/avclip_remix")

    (vote,) = lipsplit.load("sfa", separator=files / "separator").votes
    assert vote.fusion is mean_fusion and vote.scorer.max_lag_frames == 0


def test_the_length_of_an_embedding_changes_nothing():
    features, valid, start = torch.randn(2, 6, 4), torch.ones(2, 6, dtype=torch.bool), torch.tensor([0, 2])
    batch = AVBatch(features, valid, start, features.flip(2), valid, start, torch.tensor([4, 3]))

    scaled = embed_crops(lambda x, _: 30 * x, lambda x, _: x / 7, batch)

    torch.testing.assert_close(scaled, embed_crops(lambda x, _: x, lambda x, _: x, batch))
    assert scaled.valid.sum(1).tolist() == [4, 3]


def test_a_tie_is_half_right():
    assert share_right(torch.tensor([0.0, 0.0, 1.0, -1.0])) == 0.5


def test_the_crop_follows_the_face_whatever_its_place_and_size():
    class Still:
        def __init__(self, image):
            self.image = image

        def frames(self, start=0):
            return iter([self.image] * (3 - start))

    image = np.add.outer(np.arange(64), 2 * np.arange(64)).astype(np.uint8)[..., None].repeat(3, 2)
    points = np.random.default_rng(0).uniform(16, 48, (68, 2)).astype(np.float32)
    larger = np.pad(image.repeat(3, 0).repeat(3, 1), ((10, 0), (40, 0), (0, 0)))
    crop = LipCrop(size=16, scale=0.9, drop=0.12, smoothing_frames=13)

    pictures, seen = crop(FaceTrack.from_landmarks([points, None, points], Still(image)))
    moved, _ = crop(FaceTrack.from_landmarks([3 * points + [41, 11]], Still(larger)))

    assert seen.tolist() == [True, False, True] and not pictures[1].any()
    np.testing.assert_allclose(moved[0].astype(int), pictures[0], atol=2)


@pytest.fixture(scope="module")
def lrs3(shared, tmp_path_factory):
    root = tmp_path_factory.mktemp("lrs3")
    for number, clip in enumerate(sorted((shared / "data/grid/test").glob("*/*.mp4"))[:4]):
        (root / f"trainval/talk{number}").mkdir(parents=True)
        shutil.copy(clip, root / f"trainval/talk{number}")
    return root


def test_real_faces_train_from_the_default_place_and_a_bad_video_is_named(train, settings, lrs3):
    shutil.copytree(lrs3, "data/lrs3")
    Path("data/lrs3/trainval/talk0/empty.mp4").touch()
    settings = [s for s in settings if not s.startswith(("data=", "data.root"))] + ["trainer.max_steps=1"]

    with pytest.raises(InputError, match=r"1 of 5 videos(.|\n)*empty\.mp4"):
        train(*settings)
    assert train(*settings, "data.skip_bad=true").sizes == [2, 2]


def test_a_trained_matcher_beats_chance_only_with_a_faces_own_voice(train, lrs3):
    settings = ["experiment=avclip_landmarks", f"data.root={lrs3}", "data.augment=false", "data.validation_passes=8"]
    settings += ["model=inherited", "init_from=lipsplit:avclip_landmarks"]
    train(*settings, "optimizer.lr=0", "trainer.max_steps=1", "out=run")

    own, chance, wrong = (
        curves("run").Scalars(f"val/loss{n}")[0].value for n in ("", "_by_chance", "_with_wrong_voice")
    )
    assert own < chance - 1 and wrong > chance


def test_the_shipped_light_models_experiments_are_repeatable(train, lrs3, shared):
    matcher = ["experiment=avclip_landmarks", f"data.root={lrs3}", "data.validation_passes=2"]
    voices = ["experiment=voiceprint", f"data.root={shared / 'data/speech/dev'}", "data.validation_passes=4"]
    for settings, shipped in (matcher, "avclip_landmarks"), (voices, "voiceprint"):
        for out in ("first", "second"):
            train(*settings, "data.batch_size=4", "trainer.max_steps=2", f"out={shipped}/{out}")

        assert_same_run(f"{shipped}/first", f"{shipped}/second")
