"""The default separator's scenes, loss, optimiser and recipe."""

import math
import subprocess
import sys

import numpy as np
import pytest
import torch
from training_helpers import MINUTE_SEPARATOR, REPOSITORY, assert_same_run, saved_state, stop_at, voice, write

from lipsplit.checkpoints import read_checkpoint
from lipsplit.data.augment.rng import Rng
from lipsplit.data.augment.scenes import Scenes
from lipsplit.data.datasets.dry_speech import SpeakerPairs
from lipsplit.errors import InputError
from lipsplit.losses.log_error import log_error
from lipsplit.training.muon import Muon

PLAIN = dict.fromkeys(Scenes.model_fields, 0) | {"rt60_seconds": (0.1, 0.1), "direct_db": (0, 0), "snr_db": (200, 200)}


def noise(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def decibels(waves, against):
    return 10 * torch.log10(waves.square().sum(-1) / against.square().sum(-1))


def made(batch=8, samples=4000, **changes):
    scenes = Scenes(**PLAIN | changes)
    return scenes(noise(batch, 2, scenes.dry_samples(samples)), noise(batch, samples, seed=1), Rng(0))


def test_a_mixture_is_its_references_and_noise_at_the_ratio_asked_for():
    mixtures, references = made(room_share=1, narrow_share=0.5, speed_change=0.1, snr_db=(12, 12))
    speech = references.sum(1)
    torch.testing.assert_close(decibels(speech, mixtures - speech), torch.full((8,), 12.0), atol=0.1, rtol=0)


def test_one_talker_leaves_a_silent_reference_and_voices_can_stop_together():
    assert not made(alone_share=1)[1][:, 1].any()
    talking = made(together_share=1)[1].unflatten(-1, (10, -1)).std(-1) > 0.05
    assert (talking[:, 0] == talking[:, 1]).float().mean() > 0.95 and not talking.all(-1).any()


@pytest.mark.parametrize("rt60", [0.3, 0.8])
def test_both_voices_die_away_as_the_room_does(rt60):
    clicks = torch.zeros(8, 2, 16002).index_fill(2, torch.tensor(200), 1)
    responses = Scenes(**PLAIN | {"room_share": 1, "rt60_seconds": (rt60, rt60)})(clicks, noise(8, 16000), Rng(0))[1]

    def low_band(start):
        return torch.fft.rfft(responses[..., start : start + 1600] * torch.hann_window(1600))[..., :120].abs()

    slopes = decibels(low_band(1200), low_band(2800)).mean(0) / 0.1
    torch.testing.assert_close(60 / slopes, torch.full((2,), rt60), atol=0, rtol=0.15)


def test_the_codec_adds_a_moderate_error_and_a_narrow_band_has_no_top():
    mixtures, references = made(codec_share=1)
    assert all(8 < ratio < 35 for ratio in decibels(references.sum(1), mixtures - references.sum(1)))
    spectra = torch.fft.rfft(made(narrow_share=1, snr_db=(5, 5))[0] * torch.hann_window(4000)).abs()
    assert (decibels(spectra[:, -20:], spectra[:, 100:120]) < -30).all()


def test_scenes_are_made_wherever_the_speech_is(configure):
    scenes = Scenes(**configure("experiment=starter").scenes)
    speech, background = torch.zeros(2, 2, scenes.dry_samples(4000), device="meta"), torch.zeros(2, 4000, device="meta")
    assert [(x.device.type, x.shape[-1]) for x in scenes(speech, background, Rng(0))] == [("meta", 4000)] * 2


def test_similar_voices_are_paired_and_nobody_with_themselves():
    speakers = [np.full(100, number, np.float32) for number in range(1, 7)]

    def embed(wave):
        return torch.eye(3)[int(wave[0, 0] - 1) // 2][None, None]

    def pairs(alike_share):
        examples = SpeakerPairs(speakers, 50, alike_share, embed)
        return {frozenset(examples(0, Rng(seed)).references[:, 0].tolist()) for seed in range(150)}

    assert pairs(1) == {frozenset({n, n + 1}) for n in (1, 3, 5)}
    assert len(pairs(0)) == 15 and all(len(pair) == 2 for pair in pairs(0))


def test_the_loss_wants_silence_for_a_missing_talker_in_either_order():
    references = noise(1, 2, 800) * torch.tensor([[1], [0]])
    mixture = references.sum(1)

    assert log_error(references.flip(1), references, mixture).item() == pytest.approx(-30)
    assert log_error(100 * references, 100 * references, 100 * mixture).item() == pytest.approx(-30)
    split = (mixture[:, None].repeat(1, 2, 1) * torch.tensor([[0.7], [0.3]])).requires_grad_()
    (loss := log_error(split, references, mixture)).backward()
    assert loss > -11 and (split.grad[0, 1] * mixture).sum() > 0


def test_muon_moves_matrices_as_torchs_does_and_the_rest_as_adamw():
    ours, theirs = ([torch.nn.Parameter(noise(*shape)) for shape in [(6, 9), (6, 9), (9, 4), (5,)]] for _ in range(2))
    settings = {"lr": 0.1, "weight_decay": 0.1}
    optimizers = [Muon(ours, **settings), torch.optim.AdamW(theirs[3:], **settings)]
    optimizers.append(torch.optim.Muon(theirs[:3], adjust_lr_fn="match_rms_adamw", **settings))

    for step in range(3):
        for number, (one, other) in enumerate(zip(ours, theirs, strict=True)):
            one.grad, other.grad = (noise(*one.shape, seed=10 * step + number + 1) for _ in range(2))
        for optimizer in optimizers:
            optimizer.step()

    torch.testing.assert_close(ours, theirs, atol=0, rtol=0)


def test_the_average_is_of_the_steps_taken(train, separator_settings):
    weights = []
    for step in (1, 2):
        train(*separator_settings, "average_decay=0.5", "optimizer.lr=0.1", f"trainer.max_steps={step}", "out=run")
        weights.append(saved_state("run")["current_model_state"])

    expected = {key: (0.5 * weights[0][key] + weights[1][key]) / 1.5 for key in weights[0]}
    torch.testing.assert_close(saved_state("run")["state_dict"], expected)


def test_scenes_augment_a_corpus_of_given_mixtures(train, separator_settings):
    settings = [*separator_settings, "+scenes=default", "scenes.alone_share=1", "score=snr", "data.segment_seconds=0.2"]
    task = train(*settings, "trainer.max_steps=1")

    batch = task.on_after_batch_transfer(task.training_batches(task.training_batches.indices(0, 0, range(2))), 0)
    assert task.sizes == [8, 3] and batch.references.shape == (2, 2, 3200)
    assert batch.references[:, 0].any() and not batch.references[:, 1].any()


@pytest.fixture
def starter(tmp_path):
    """On LibriSpeech's layout."""
    for part, speakers in ("train-clean-100", (1, 2, 3)), ("train-other-500", (4, 5)), ("test-clean", (6,)):
        for speaker in speakers:
            write(tmp_path / f"LibriSpeech/{part}/{speaker}/7/{speaker}-7-0000.flac", voice(speaker, 8000))
    settings = [
        f"data.root={tmp_path / 'LibriSpeech'}",
        f"data.noise={write(tmp_path / 'noise/hum.wav', voice(9)).parent}",
    ]
    return ["experiment=starter", *settings, "data.batch_size=2", "data.segment_seconds=0.1"]


@pytest.mark.second_device
def test_it_resumes_exactly_and_names_missing_noise(train, starter):
    settings = [*starter, *MINUTE_SEPARATOR, "init_from=null", "trainer.max_steps=4", "save_every_minutes=0"]
    settings += ["scheduler.budget_minutes=null", "scheduler.warmup_steps=0"]
    train(*settings, "out=unbroken")
    with pytest.raises(InterruptedError):
        train(*settings, "out=broken", progress=stop_at(3))
    train(*settings, "out=broken")

    assert_same_run("unbroken", "broken")
    with pytest.raises(InputError, match="no recordings of noise"):
        train(*settings, "data.noise=nowhere")


def test_the_budget_ends_the_run_and_worse_weights_never_replace_the_shipped_ones(train, starter, configure):
    task = train(*starter, "scheduler.budget_minutes=0.0001", "optimizer.lr=30", "data.validation_items=4")

    shipped, best = read_checkpoint("lipsplit:small_gridnet"), read_checkpoint("runs/starter")
    assert task.finished and task.schedule.steps == math.inf and task.state.step > task.state.best_step == 0
    torch.testing.assert_close(best.tensors, shipped.tensors, check_dtype=False, rtol=0, atol=0)
    assert configure("model=tfgridnet_small").model == shipped.model | {"recompute": False}


def test_the_small_mode_runs_every_stage_and_the_separator_needs_no_video_or_room_library(shared, tmp_path):
    script = f"""
import runpy, sys
def recipe(*stages):
    sys.argv = [{str(REPOSITORY / "recipes/starter/run.py")!r}, "--small", {str(shared)!r}, *stages]
    runpy.run_path(sys.argv[0], run_name="__main__")
recipe("separator")
assert not sys.modules.keys() & {{"av", "pyroomacoustics"}}
recipe()
"""
    finished = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)

    assert finished.returncode == 0, finished.stderr
    weights = tmp_path / "runs/starter_small/starter_weights"
    assert sorted(path.name for path in weights.iterdir()) == ["avclip_landmarks", "small_gridnet", "voiceprint"]
    assert {tensor.dtype for tensor in read_checkpoint(weights / "small_gridnet").tensors.values()} == {torch.float16}
    assert "present" in (tmp_path / "runs/starter_small/starter_scores/new/comparison.csv").read_text()
