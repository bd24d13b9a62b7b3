"""Small corpora in the real layouts, and stand-ins that a second process can import too."""

import csv
import json
import os
import pickle
import signal
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import soundfile
import torch
from omegaconf import OmegaConf
from pytorch_lightning import Callback

from lipsplit.checkpoints import read_checkpoint
from lipsplit.training.tasks.separator import SeparatorTask

REPOSITORY = Path(__file__).parents[2]
MINUTE_SEPARATOR = ["model=tfgridnet_tiny", "model.blocks=1", "model.channels=4", "model.hidden=4", "model.fft_size=64"]
MINUTE_SEPARATOR += ["model.hop=32", "data.segment_seconds=0.1"]


def voice(number, samples=3200):
    """A buzz with a pitch of its own, which is the same for the same number."""
    rng, seconds = np.random.default_rng(number), np.arange(samples) / 16000
    buzz = sum(np.sin(2 * np.pi * n * rng.uniform(100, 300) * seconds + rng.uniform(0, 6)) for n in (1, 2, 3))
    return (0.05 * buzz + 0.01 * rng.standard_normal(samples)).astype(np.float32)


def write(path, wave, rate=16000):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, wave, rate)
    return path


def make_libri2mix(root, counts=(("train-360", 8), ("dev", 3)), rate="wav16k"):
    for offset, (split, count) in enumerate(counts):
        for number in range(100 * offset, 100 * offset + count):
            name, folder = f"{number}-1-0001_{number + 50}-1-0002.wav", root / rate / "min" / split
            first, second = voice(number, 2400 + 100 * (number % 5)), voice(number + 50, 2400 + 100 * (number % 5))
            for kind, wave in ("s1", first), ("s2", second), ("mix_clean", first + second):
                write(folder / kind / name, wave)
    metadata = root / rate / "min/metadata/mixture_dev_mix_clean.csv"
    metadata.parent.mkdir()
    metadata.write_text("mixture_ID,mixture_path\n1-1-1_2-2-2,/where/it/was/made/1-1-1_2-2-2.wav\n")
    return root


def make_challenge(root, frames=16):
    """Twelve sources, each in two remixes at two gains. Track 2 repeats track 1's sound."""
    entries = []
    for first in range(12):
        pair, gains = (first, (first + 1) % 12), (1.0, 0.6)
        name = "{:06}_{:06}".format(*pair)
        entries.append({"mix_id": name, "s1_speaker": f"P{pair[0] % 4}", "s2_speaker": f"P{pair[1] % 4}"})
        waves = [gain * voice(number, 640 * frames - 100) for gain, number in zip(gains, pair, strict=True)]
        for track in ("track1", "track2"):
            folder = root / track / "dev/remix" / name
            write(folder / "mix.wav", sum(waves))
            for tag, number, wave in zip(("s1", "s2"), pair, waves, strict=True):
                write(folder / f"{tag}.wav", wave)
                (folder / f"{tag}.txt").write_text("words" * (tag == "s1" and first % 2))
                make_face(folder / tag, number, frames)
    for track in ("track1", "track2"):
        (root / track / "dev/remix_manifest.json").write_text(json.dumps(entries))
    return root


def make_face(stem, number, frames):
    rng = np.random.default_rng(number)
    landmarks = [rng.uniform(8, 40, (68, 2)).astype(np.float32) for _ in range(frames)]
    stem.with_suffix(".pkl").write_bytes(pickle.dumps(landmarks))
    with av.open(str(stem.with_suffix(".mp4")), "w") as container:
        stream = container.add_stream("mpeg4", 25, width=48, height=48)
        for picture in rng.integers(0, 255, (frames, 6, 6, 3), np.uint8).repeat(8, 1).repeat(8, 2):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())


def make_wavlm(folder, seed=0, family="wavlm", norm="layer"):
    """As microsoft/wavlm-large is saved: a PyTorch file, with the older names of weight normalisation."""
    import transformers

    torch.manual_seed(seed)
    shape = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
    shape |= {"conv_dim": [8] * 7, "num_conv_pos_embeddings": 4, "num_conv_pos_embedding_groups": 2}
    config = transformers.AutoConfig.for_model(
        family, feat_extract_norm=norm, do_stable_layer_norm=norm == "layer", **shape
    )
    model = transformers.AutoModel.from_config(config).eval()
    config.save_pretrained(folder)
    old = {"parametrizations.weight.original0": "weight_g", "parametrizations.weight.original1": "weight_v"}
    tensors = model.state_dict()
    for new_name, old_name in old.items():
        tensors = {key.replace(new_name, old_name): tensor for key, tensor in tensors.items()}
    torch.save(tensors, folder / "pytorch_model.bin")
    return model


def start_training(*overrides, **options):
    """`train.py` as a process of its own."""
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join([str(Path(__file__).parent), os.environ.get("PYTHONPATH", "")]),
        "OMP_NUM_THREADS": "1",
    }
    command = [sys.executable, REPOSITORY / "train.py", "trainer.accelerator=cpu", *overrides]
    return subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True, **options)


def saved_state(run):
    return torch.load(Path(run, "last.ckpt"), weights_only=True)


def assert_same_run(first, second, tolerance=0.0):
    states = [saved_state(run) for run in (first, second)]
    for state in states:
        del state["run_state"]["seconds"]
    for part in ("state_dict", "current_model_state", "run_state", "global_step"):
        torch.testing.assert_close(states[0].get(part), states[1].get(part), rtol=tolerance, atol=tolerance)
    best = [read_checkpoint(run).tensors for run in (first, second)]
    torch.testing.assert_close(*best, rtol=tolerance, atol=tolerance)


def setting(run, key):
    return OmegaConf.select(OmegaConf.load(Path(run, "config.yaml")), key)


class TextLoss(torch.nn.Module):
    """A frozen network with dropout, which scores only the sources that have a text."""

    def __init__(self):
        super().__init__()
        self.gain, self.dropout = torch.nn.Parameter(torch.tensor(50.0)), torch.nn.Dropout()

    def forward(self, estimates, references, samples, texts):
        errors = self.dropout(self.gain * (estimates - references)).square().mean(-1)
        if not (labelled := torch.tensor([[text is not None for text in item] for item in texts])).any():
            return estimates.new_zeros(())
        return (errors * labelled.to(errors.device)).mean()


class TwoFilters(torch.nn.Module):
    """A user's own separator."""

    def __init__(self, taps=3):
        super().__init__()
        self.filters = torch.nn.Conv1d(1, 2, taps, padding="same")

    def forward(self, mixtures):
        return self.filters(mixtures[:, None])


class NoisySeparatorTask(SeparatorTask):
    """Draws from torch's own generator, as dropout does."""

    def losses(self, batch):
        return super().losses(batch._replace(mixtures=batch.mixtures + 0.01 * torch.randn_like(batch.mixtures)))


class TerminateSecondRank(Callback):
    """Sends SIGTERM to one rank alone, in the first batch of a step."""

    def __init__(self, step):
        self.step = step

    def on_train_batch_start(self, trainer, *_):
        if (trainer.global_rank, trainer.global_step + 1) == (1, self.step):
            signal.raise_signal(signal.SIGTERM)


def stop_at(step, interrupt=None):
    """A progress callback that interrupts a job at this batch of its own."""
    calls = []

    def progress(stage, *_):
        calls.append(stage)
        if calls.count("Training") == step:
            if not interrupt:
                raise InterruptedError
            interrupt()

    return progress


def logged(run, name):
    """A column of a run's metrics.csv, by step."""
    with Path(run, "metrics.csv").open(newline="") as file:
        return [(int(row["step"]), float(row[name])) for row in csv.DictReader(file) if row[name]]


def curves(run):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    return EventAccumulator(str(Path(run, "tensorboard"))).Reload()
