"""Run folders, resuming, and several processes."""

import shutil
import signal
import threading
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from filelock import FileLock
from training_helpers import MINUTE_SEPARATOR, assert_same_run, curves, saved_state, setting, start_training, stop_at

from lipsplit.checkpoints.folder import read_checkpoint
from lipsplit.errors import ConfigError, InputError, ModelError, OutputError
from lipsplit.models.registry import load_model
from lipsplit.training import pace, run_folder
from lipsplit.training.batches import Batches
from lipsplit.training.tasks.separator import SeparatorTask

# Everything that carries state from one step to the next.
STATEFUL = [
    "task=training_helpers.NoisySeparatorTask",
    "data.dynamic_mixing=true",
    "scheduler.warmup_steps=2",
    "scheduler.patience=0",
    "optimizer.lr=0.3",
    "average_decay=0.5",
    "trainer.val_check_interval=3",
    "save_every_minutes=0",
]


def outlast_a_second(stage, *_):
    time.sleep(stage == "Training")


def test_the_default_command_trains_on_data_in_its_default_place(train, libri2mix):
    shutil.copytree(libri2mix, "data/libri2mix")

    train("experiment=separator_libri2mix", *MINUTE_SEPARATOR, "trainer.max_epochs=2")

    run = Path("runs/separator_libri2mix")
    assert load_model(run, "separator")[0](torch.randn(1, 500)).shape == (1, 2, 500)
    assert (setting(run, "format_version"), setting(run, "out")) == (1, str(run))
    first, second = curves(run).Scalars("val/si_snr")
    assert (first.step, second.step) == (4, 8) and second.value > first.value
    assert {"train/loss", "train/learning_rate"} <= set(curves(run).Tags()["scalars"])
    assert {"example1/mixture", "example3/estimate2"} <= set(curves(run).Tags()["audio"])


@pytest.mark.parametrize("experiment", ["separator_libri2mix", "avclip_lrs3"])
def test_missing_data_says_how_to_get_it_and_how_to_try_without(train, experiment):
    with pytest.raises(InputError, match=r"data/l.*https://.*--small"):
        train(f"experiment={experiment}")
    assert not Path("runs").exists()


def test_a_run_that_is_stopped_at_every_step_equals_an_unbroken_one(train, separator_settings, monkeypatch):
    summarise = SeparatorTask.summarise
    monkeypatch.setattr(SeparatorTask, "summarise", lambda *given: {"si_snr": -summarise(*given)["si_snr"]})
    assert train(*separator_settings, *STATEFUL, "out=unbroken").standing.cuts

    for _ in range(7):
        with pytest.raises(InterruptedError):
            train(*separator_settings, *STATEFUL, "out=broken", progress=stop_at(2))
    train(*separator_settings, *STATEFUL, "out=broken")

    assert_same_run("unbroken", "broken")
    assert [point.step for point in curves("broken").Scalars("val/si_snr")] == [3, 6, 8]


def test_a_killed_run_with_workers_resumes_exactly(train, separator_settings, tmp_path):
    settings = [*separator_settings, *STATEFUL, "trainer.max_epochs=5"]
    with start_training(*settings, "data.workers=1", f"out={tmp_path / 'killed'}") as process:
        while not Path("killed/best").exists():
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.01)
        process.kill()
    assert saved_state("killed")["standing"]["step"] < 20

    train(*settings, "out=unbroken")
    train(*settings, "out=killed")

    assert_same_run("unbroken", "killed")


def test_a_request_to_end_saves_the_step_and_is_no_success(train, separator_settings):
    def terminate(stage, *_):
        if stage == "Training":
            signal.raise_signal(signal.SIGTERM)

    if threading.current_thread() is not threading.main_thread():
        pytest.skip("only the main thread gets signals")
    with pytest.raises(SystemExit) as stop:
        train(*separator_settings, "out=run", progress=terminate)

    assert stop.value.code == 143 and saved_state("run")["standing"]["step"] == 1


def test_two_processes_equal_one(train, challenge, tmp_path):
    """One rank often has no text, and the ranks cannot share the validation mixtures evenly."""
    critic = "+losses.text={_target_:training_helpers.TextCritic,gradient_share:0.1}"
    settings = ["data=challenge_dev", f"data.root={challenge}", *MINUTE_SEPARATOR, "data.segment_seconds=1", critic]
    # Adam would blow the rounding of a gradient that is all but zero up to a whole step.
    settings += ["trainer.max_epochs=2", "optimizer._target_=torch.optim.SGD", "optimizer.lr=0.01", "data.workers=0"]

    with start_training(*settings, "trainer.devices=2", f"out={tmp_path / 'two'}") as process:
        messages = process.communicate()[1]
    one = train(*settings, "out=one")

    assert process.returncode == 0, messages
    assert one.sizes[1] % 2 and one.task.weights.isfinite().all()
    assert messages.count("The best weights") == 1
    assert_same_run("one", "two", tolerance=2e-3)


def test_accumulated_batches_equal_one_large_batch(train, separator_settings):
    settings = [*separator_settings, "optimizer._target_=torch.optim.SGD", "optimizer.lr=0.01"]
    settings += ["scheduler.warmup_share=0.5", "scheduler.decay=cosine"]
    train(*settings, "data.batch_size=4", "out=large")
    train(*settings, "data.batch_size=2", "trainer.accumulate_grad_batches=2", "out=accumulated")

    assert_same_run("large", "accumulated", tolerance=1e-3)


def test_a_run_can_be_made_longer_or_cut_into_sittings(train, separator_settings):
    settings = [*separator_settings, *STATEFUL]
    train(*settings, "out=unbroken")

    assert train(*settings, "trainer.max_steps=2", "out=extended").standing.step == 2
    assert (
        train(*settings, "trainer.max_time='00:00:00:01'", "out=extended", progress=outlast_a_second).standing.step < 8
    )
    train(*settings, "out=extended")

    torch.testing.assert_close(saved_state("extended")["weights"], saved_state("unbroken")["weights"], rtol=0, atol=0)


def test_a_finished_run_is_left_alone(train, separator_settings):
    train(*separator_settings, "out=run")
    before = {path: path.stat().st_mtime_ns for path in Path("run").rglob("*")}

    train(*separator_settings, "out=run")

    assert {path: path.stat().st_mtime_ns for path in Path("run").rglob("*")} == before


def test_changed_settings_or_data_are_refused_but_moved_data_is_not(train, separator_settings, libri2mix):
    settings = [*separator_settings, "scheduler.decay=cosine", "out=run"]
    train(*settings)
    moved = shutil.copytree(libri2mix, Path("moved"))

    assert train(*settings, "data.root=moved").finished
    with pytest.raises(ConfigError, match=r"optimizer.lr=0.0005, not 0.001"):
        train(*settings, "optimizer.lr=1e-3")
    with pytest.raises(ConfigError, match=r"trainer.max_epochs=2, not 3"):
        train(*settings, "trainer.max_epochs=3")
    next(moved.glob("*/*/train-360/mix_clean/*")).unlink()
    with pytest.raises(InputError, match=r"8 training.*now has 7"):
        train(*settings, "data.root=moved")


def test_fine_tuning_starts_fresh_and_its_rerun_continues(train, separator_settings, challenge):
    train(*separator_settings)
    settings = ["experiment=separator_remix", f"data.root={challenge}", "data.segment_seconds=0.1"]

    train(*settings, "trainer.max_steps=1", "optimizer.lr=0", "out=still")
    train(*settings, "trainer.max_steps=1")
    start = read_checkpoint("runs/separator_libri2mix").tensors
    shutil.rmtree("runs/separator_libri2mix")
    tuned = train(*settings, "trainer.max_steps=2")

    torch.testing.assert_close(read_checkpoint("still").tensors, start, rtol=0, atol=0)
    assert {int(state["step"]) for state in tuned.optimizer.state.values()} == {2}
    with pytest.raises(ModelError, match=r"runs/separator_libri2mix: no such.*init_from=RUN"):
        train(*settings, "out=other")
    with pytest.raises(ModelError, match="do not fit"):
        train(*separator_settings, "init_from=still", "model.hidden=6", "out=other")


def test_steps_that_are_not_finite_leave_the_weights_intact(train, separator_settings, monkeypatch):
    losses, calls = SeparatorTask.losses, []

    def spoilt(task, batch):
        calls.append(None)
        return {"loss": losses(task, batch)["loss"] * (1 if len(calls) <= 2 else torch.nan)}

    train(*separator_settings, "trainer.max_steps=2", "out=sound")
    monkeypatch.setattr(SeparatorTask, "losses", spoilt)

    assert train(*separator_settings, "out=run").standing.skipped_steps == 6
    torch.testing.assert_close(saved_state("run")["weights"], saved_state("sound")["weights"], rtol=0, atol=0)
    with pytest.raises(ModelError, match="4 steps in a row were not finite"):
        train(*separator_settings, "max_skipped_steps=3", "out=hopeless")


def test_mixed_precision_trains(train, separator_settings):
    full, mixed = (train(*separator_settings, f"trainer.precision={p}", f"out={p}") for p in ("32-true", "bf16-mixed"))

    assert not mixed.standing.skipped_steps
    assert 0 < abs(mixed.standing.best_score - full.standing.best_score) < 1


def test_a_compiled_run_equals_a_plain_one_and_validates_without_compiling(train, separator_settings, monkeypatch):
    grad_modes = []

    def backend(graph, _):
        grad_modes.append(torch.is_grad_enabled())
        return graph.forward

    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend))
    train(*separator_settings, "out=plain")
    train(*separator_settings, "out=compiled", "trainer.max_epochs=1")
    train(*separator_settings, "out=compiled", "compile=true")

    assert grad_modes and all(grad_modes)
    assert_same_run("plain", "compiled", 1e-3)


def test_the_wait_for_data_is_told_from_the_work(train, separator_settings, monkeypatch, caplog):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(pace, "time", SimpleNamespace(monotonic=lambda: clock.now))

    def taking(seconds, work):
        def timed(*arguments):
            clock.now += seconds
            return work(*arguments)

        return timed

    monkeypatch.setattr(Batches, "__call__", taking(1, Batches.__call__))
    monkeypatch.setattr(SeparatorTask, "losses", taking(3, SeparatorTask.losses))
    with caplog.at_level("INFO", "lipsplit"):
        train(*separator_settings, "trainer.accumulate_grad_batches=2")

    assert caplog.text.count("; 4,000 ms a batch, 25.0% of it waiting for data") == 2


def test_the_best_weights_outlast_worse_ones(train, separator_settings, monkeypatch):
    train(*separator_settings, "trainer.max_epochs=1", "out=run")
    best = read_checkpoint("run").sha256
    monkeypatch.setattr(SeparatorTask, "summarise", lambda *_: {"si_snr": -99.0})

    assert train(*separator_settings, "out=run").standing.best_step == 4
    assert read_checkpoint("run").sha256 == best


def test_a_folder_that_is_not_this_runs_is_never_written_over(train, separator_settings, monkeypatch):
    train(*separator_settings, "out=run")
    monkeypatch.setattr(run_folder, "LOCK_SECONDS", 0)

    with FileLock("run/.lock"), pytest.raises(OutputError, match="another run is training"):
        train(*separator_settings, "trainer.max_epochs=3", "out=run")
    torch.save(saved_state("run") | {"format_version": 2}, "run/last.ckpt")
    with pytest.raises(ModelError, match="format version 2"):
        train(*separator_settings, "out=run")
    Path("run/last.ckpt").write_bytes(b"cut short")
    with pytest.raises(ModelError, match=r"last\.ckpt: is damaged"):
        train(*separator_settings, "out=run")
    Path("run/last.ckpt").unlink()
    for out in ("run", "run/best"):
        with pytest.raises(OutputError, match="holds weights"):
            train(*separator_settings, f"out={out}")


def test_a_trial_run_saves_nothing(train, separator_settings):
    assert train(*separator_settings, "trainer.fast_dev_run=true", "out=run").standing.step == 1
    assert not Path("run").exists()


@pytest.mark.parametrize(
    "override",
    [
        "data.batch_size=0",
        "data.segment_seconds=long",
        "trainer.max_epochs=0",
        "trainer.limit_val_batches=0",
        "trainer.val_check_interval=1.5",
        "scheduler.decay=quick",
        "scheduler.patience=never",
        "scheduler.budget_minutes=0",
        "optimizer._target_=torch.optim.Nothing",
    ],
)
def test_a_wrong_setting_is_named(train, separator_settings, override):
    with pytest.raises(ConfigError, match=override.partition("=")[0].removesuffix("._target_")):
        train(*separator_settings, override)
