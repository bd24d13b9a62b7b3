"""Run folders, resuming, and several processes."""

import os
import shutil
import signal
import threading
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
import pytorch_lightning as pl
import torch
from filelock import FileLock
from training_helpers import (
    MINUTE_SEPARATOR,
    assert_same_run,
    curves,
    logged,
    saved_state,
    setting,
    start_training,
    stop_at,
)

from lipsplit.checkpoints import load_model, read_checkpoint
from lipsplit.errors import ConfigError, InputError, ModelError, OutputError
from lipsplit.progress import no_progress
from lipsplit.training import job
from lipsplit.training.batches import Batches
from lipsplit.training.task import Task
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


def terminate():
    if threading.current_thread() is not threading.main_thread():
        pytest.skip("only the main thread gets signals")
    signal.raise_signal(signal.SIGTERM)


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.01)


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
    assert train(*separator_settings, *STATEFUL, "out=unbroken").state.lr_reductions

    for _ in range(7):
        with pytest.raises(InterruptedError):
            train(*separator_settings, *STATEFUL, "out=broken", progress=stop_at(2))
    train(*separator_settings, *STATEFUL, "out=broken")

    assert_same_run("unbroken", "broken")
    assert [point.step for point in curves("broken").Scalars("val/si_snr")] == [3, 6, 8]
    assert logged("broken", "val/si_snr") == logged("unbroken", "val/si_snr")


def test_workers_last_for_the_job_and_neither_signal_loses_the_run_or_leaves_any_behind(train, separator_settings):
    settings = [*separator_settings, *STATEFUL, "trainer.max_epochs=30", "trainer.accumulate_grad_batches=2"]
    settings += ["trainer.val_check_interval=10"]

    def started(after):
        process = start_training(*settings, "data.workers=1", "out=broken", start_new_session=True)
        wait_for(lambda: Path("broken/last.ckpt").exists() and saved_state("broken")["global_step"] > after, process)
        return process

    with started(after=5) as process:
        os.killpg(process.pid, signal.SIGTERM)  # To every process, as SLURM does.
        messages = process.communicate()[1]
    step = saved_state("broken")["global_step"]
    assert process.returncode == 143 and f"interrupted at step {step};" in messages and "Traceback" not in messages
    with started(after=step) as process:
        process.kill()
        process.communicate()  # The pipe stays open for as long as any worker lives.
    assert saved_state("broken")["global_step"] < 60

    train(*settings, "out=unbroken")
    train(*settings, "out=broken")

    assert_same_run("unbroken", "broken")


def test_sigterm_at_any_batch_of_an_accumulation_saves_that_step(train, separator_settings):
    settings = [*separator_settings, *STATEFUL, "save_every_minutes=10", "data.passes=3"]
    settings += ["trainer.accumulate_grad_batches=3", "trainer.val_check_interval=6"]
    train(*settings, "out=unbroken")

    for batch in (1, 2, 3):
        with pytest.raises(SystemExit) as stop:
            train(*settings, "out=broken", progress=stop_at(batch, terminate))
        assert stop.value.code == 143 and saved_state("broken")["global_step"] == batch
    train(*settings, "out=broken")

    assert_same_run("unbroken", "broken")


def test_sigterm_in_any_validation_saves_and_the_next_job_validates(train, separator_settings, monkeypatch):
    settings, measure, ended = [*separator_settings, *STATEFUL, "save_every_minutes=10"], SeparatorTask.measure, []
    train(*settings, "out=unbroken")

    def interrupted(task, batch):
        if task.state.step not in ended:
            ended.append(task.state.step)
            terminate()
        return measure(task, batch)

    monkeypatch.setattr(SeparatorTask, "measure", interrupted)
    for step in (3, 6, 8):
        with pytest.raises(SystemExit):
            train(*settings, "out=broken")
        assert saved_state("broken")["global_step"] == step
    train(*settings, "out=broken")

    assert_same_run("unbroken", "broken")
    assert logged("broken", "val/si_snr") == logged("unbroken", "val/si_snr")


def test_the_released_run_carries_on_from_its_step(train, shared, caplog):
    shutil.copytree(shared / "released/e8866b3/run", "run", copy_function=shutil.copyfile)
    for folder in ("run", "run/best"):
        Path(folder).chmod(0o755)
    settings = "model=tfgridnet_tiny data=speakers data.segment_seconds=0.5 data.validation_share=0.34 out=run"
    settings += " trainer.max_steps=15 trainer.val_check_interval=5 trainer.limit_val_batches=2"

    with caplog.at_level("INFO", "lipsplit"):
        task = train(*settings.split(), f"data.root={shared / 'data/speech/dev'}")

    assert "at step 13" in caplog.text and task.trainer.global_step == 15
    assert {int(state["step"]) for state in task.trainer.optimizers[0].state.values()} == {15}
    # What commit e8866b3 printed when it carried on from the same folder.
    assert task.summary["si_snr"] == pytest.approx(-7.148, abs=2e-3)


@pytest.mark.filterwarnings("ignore:Be aware that when using `ckpt_path`")
def test_lightnings_loggers_and_callbacks_work_across_jobs(train, separator_settings):
    stopper = "{_target_:pytorch_lightning.callbacks.EarlyStopping,monitor:val/si_snr,mode:max,patience:2,min_delta:99}"
    keeper = "{_target_:pytorch_lightning.callbacks.ModelCheckpoint,dirpath:kept,save_top_k:-1}"
    settings = [*separator_settings, "trainer.max_epochs=9", f"trainer.callbacks=[{stopper},{keeper}]", "out=run"]
    settings += ["+trainer.logger={_target_:pytorch_lightning.loggers.CSVLogger,save_dir:logs}"]
    with pytest.raises(SystemExit):
        train(*settings, progress=stop_at(6, terminate))

    assert train(*settings).state.step == train(*settings).state.step == 12
    assert sorted(path.stem for path in Path("kept").iterdir()) == [f"epoch={n}-step={4 * n + 4}" for n in range(3)]
    assert [step for step, _ in logged("run", "val/si_snr")] == [4, 8, 12]
    assert logged("logs/lightning_logs/version_1", "val/si_snr") == logged("run", "val/si_snr")[1:]
    assert train(*separator_settings, "trainer.max_epochs=4", "out=run").state.step == 16


@pytest.mark.filterwarnings("ignore:.*(LeafSpec|many workers)")
def test_a_task_trains_under_a_plain_trainer(configure, separator_settings):
    task = SeparatorTask(configure(*separator_settings, "data.workers=0"))
    trainer = pl.Trainer(accelerator="cpu", max_epochs=2, logger=False, enable_checkpointing=False)

    trainer.fit(task)

    assert trainer.global_step == 8 and trainer.callback_metrics["val/si_snr"].isfinite()


def test_a_checkpoint_runs_no_code(train, separator_settings):
    train(*separator_settings, "trainer.max_steps=1", "out=run")
    state = saved_state("run")

    torch.save(state | {"model": {"_target_": "training_helpers.TextLoss"}}, "run/last.ckpt")
    with pytest.raises(ModelError, match="only if you allow it"):
        train(*separator_settings, "out=run")
    torch.save(state | {"callbacks": SimpleNamespace()}, "run/last.ckpt")
    with pytest.raises(ModelError, match="more than tensors"):
        train(*separator_settings, "out=run")


def test_a_network_of_ones_own_trains_resumes_and_is_fine_tuned_only_if_allowed(train, libri2mix):
    settings = [f"data.root={libri2mix}", "data.segment_seconds=0.1", "model=inherited"]
    own = [*settings, "+model._target_=training_helpers.TwoFilters", "+model.taps=5", "out=run"]
    train(*own, "trainer.max_steps=1")
    train(*own, "trainer.max_steps=2")
    tuned = [*settings, "init_from=run", "trainer.max_steps=1", "out=tuned"]

    with pytest.raises(ModelError, match="only if you allow it"):
        train(*tuned)
    assert train(*tuned, "allow_imports=[training_helpers]").model.filters.kernel_size == (5,)
    assert "--allow-import training_helpers" in Path("tuned/best/README.md").read_text()
    with pytest.raises(ConfigError, match=r"must give \(batch, sources, samples\)"):
        train(*settings, "+model._target_=torch.nn.PReLU", "out=other")


def test_auto_takes_the_cpu_where_torch_cannot_run_the_gpu(train, separator_settings, monkeypatch, caplog):
    monkeypatch.setenv("PYTORCH_NVML_BASED_CUDA_CHECK", "1")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr("lipsplit.devices.device_fault", lambda _: "no kernel image")

    task = train(*separator_settings, "trainer.accelerator=auto", "trainer.fast_dev_run=true")

    assert task.trainer.strategy.root_device.type == "cpu" and "no kernel image" in caplog.text


def test_two_processes_equal_one_and_both_save_on_a_sigterm_to_either(train, challenge):
    """One rank often has no text, and the ranks cannot share the validation mixtures evenly."""
    loss = "+losses.text={_target_:training_helpers.TextLoss,gradient_share:0.1}"
    settings = ["data=challenge_dev", f"data.root={challenge}", *MINUTE_SEPARATOR, "data.segment_seconds=1", loss]
    # Adam would blow the rounding of a gradient that is all but zero up to a whole step.
    settings += ["optimizer._target_=torch.optim.SGD", "optimizer.lr=0.01", "data.workers=0"]
    settings += ["trainer.accumulate_grad_batches=2", "trainer.max_epochs=3"]
    stop = "trainer.callbacks={_target_:training_helpers.TerminateSecondRank,step:5}"

    with start_training(*settings, "trainer.devices=2", stop, "out=two") as process:
        messages = process.communicate()[1]
    assert process.returncode == 143 and saved_state("two")["global_step"] == 5, messages
    train(*settings, "out=two")
    one = train(*settings, "out=one")

    assert one.sizes[1] % 2 and one.loss_weights.isfinite().all()
    assert messages.count("Step 4, ") == 1
    assert_same_run("one", "two", tolerance=2e-3)


def test_accumulated_batches_equal_one_large_batch(train, separator_settings):
    settings = [*separator_settings, "optimizer._target_=torch.optim.SGD", "optimizer.lr=0.01"]
    settings += ["scheduler.warmup_share=0.5", "scheduler.decay=cosine"]
    train(*settings, "data.batch_size=4", "out=large")
    train(*settings, "data.batch_size=2", "trainer.accumulate_grad_batches=2", "out=accumulated")

    assert_same_run("large", "accumulated", tolerance=1e-3)


def test_a_run_can_be_made_longer_or_cut_into_jobs(train, separator_settings):
    settings = [*separator_settings, *STATEFUL]
    train(*settings, "out=unbroken")

    assert train(*settings, "trainer.max_steps=2", "out=extended").state.step == 2
    assert train(*settings, "trainer.max_time=00:00:00:00", "out=extended").state.step == 3
    train(*settings, "out=extended")

    torch.testing.assert_close(
        saved_state("extended")["state_dict"], saved_state("unbroken")["state_dict"], rtol=0, atol=0
    )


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
    with pytest.raises(InputError, match=r"8 training.*now has 7 training"):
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
    assert {int(state["step"]) for state in tuned.trainer.optimizers[0].state.values()} == {2}
    with pytest.raises(ModelError, match=r"runs/separator_libri2mix: no such.*init_from=RUN"):
        train(*settings, "out=other")
    with pytest.raises(ModelError, match="do not fit"):
        train(*separator_settings, "init_from=still", "model.hidden=6", "out=other")


def test_steps_that_are_not_finite_leave_the_weights_intact(train, separator_settings, monkeypatch):
    losses, calls = SeparatorTask.losses, []

    def degraded(task, batch):
        calls.append(None)
        return {"loss": losses(task, batch)["loss"] * (1 if len(calls) <= 2 else torch.nan)}

    train(*separator_settings, "trainer.max_steps=2", "out=sound")
    monkeypatch.setattr(SeparatorTask, "losses", degraded)

    assert train(*separator_settings, "out=run").state.skipped_steps == 6
    torch.testing.assert_close(saved_state("run")["state_dict"], saved_state("sound")["state_dict"], rtol=0, atol=0)
    with pytest.raises(ModelError, match="4 steps in a row were not finite"):
        train(*separator_settings, "max_skipped_steps=3", "out=hopeless")


def test_mixed_precision_trains(train, separator_settings):
    full, mixed = (train(*separator_settings, f"trainer.precision={p}", f"out={p}") for p in ("32-true", "bf16-mixed"))

    assert not mixed.state.skipped_steps
    assert 0 < abs(mixed.state.best_score - full.state.best_score) < 1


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
    for module in ("callbacks", "task"):
        monkeypatch.setattr(f"lipsplit.training.{module}.time", SimpleNamespace(monotonic=lambda: clock.now))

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

    assert train(*separator_settings, "out=run").state.best_step == 4
    assert read_checkpoint("run").sha256 == best


def test_a_folder_that_is_not_this_runs_is_never_written_over(train, separator_settings):
    train(*separator_settings, "out=run")

    with FileLock("run/.lock"), pytest.raises(OutputError, match="another run is training"):
        train(*separator_settings, "trainer.max_epochs=3", "out=run")
    torch.save(saved_state("run") | {"format_version": 3}, "run/last.ckpt")
    with pytest.raises(ModelError, match="format version 3"):
        train(*separator_settings, "out=run")
    Path("run/last.ckpt").write_bytes(b"cut short")
    with pytest.raises(ModelError, match=r"last\.ckpt: is damaged"):
        train(*separator_settings, "out=run")
    Path("run/last.ckpt").unlink()
    for out in ("run", "run/best"):
        with pytest.raises(OutputError, match="holds weights"):
            train(*separator_settings, f"out={out}")


def test_a_trial_run_saves_nothing(train, separator_settings):
    assert train(*separator_settings, "trainer.fast_dev_run=true", "out=run").state.step == 1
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
        "+data.segment_second=3",
        "+scheduler.warmup=3",
        "+temperature=1",
        "+data.noise=noise",
    ],
)
def test_a_wrong_setting_is_named(train, separator_settings, override):
    with pytest.raises(ConfigError, match=override.lstrip("+").partition("=")[0].removesuffix("._target_")):
        train(*separator_settings, override)


class OwnTask(Task):
    """As the manual describes one, with a setting of its own."""

    role, score = "separator", "closeness"

    def read_data(self, progress):
        tones = Batches(lambda items, rngs: torch.stack([rng.normal(self.config.samples) for rng in rngs]), items=4)
        return tones, tones

    def losses(self, batch):
        return {"loss": -self.measure(batch)["closeness"].mean()}

    def measure(self, batch):
        return {"closeness": -(self.model(batch).sum(1) - batch).square().mean(1)}


def test_a_task_and_a_fit_of_ones_own_run(train, configure, monkeypatch):
    monkeypatch.setattr("training_helpers.OwnTask", OwnTask, raising=False)
    monkeypatch.setattr(OwnTask, "__module__", "training_helpers")
    monkeypatch.setattr("training_helpers.fit", lambda config, progress: config.seed, raising=False)

    task = train("task=training_helpers.OwnTask", "+samples=400", *MINUTE_SEPARATOR, "trainer.max_epochs=2", "out=run")

    assert task.state.step == 4 and read_checkpoint("run").provenance["score"] == task.state.best_score
    assert job.run(configure("fit=training_helpers.fit", "seed=7"), no_progress) == 7


def test_metrics_that_a_spreadsheet_has_changed_are_not_lost(train, separator_settings):
    train(*separator_settings, "trainer.max_steps=1", "out=run")
    Path("run/metrics.csv").write_text(changed := Path("run/metrics.csv").read_text().replace(",", ";"))

    with pytest.raises(InputError, match=r"metrics\.csv: is not as"):
        train(*separator_settings, "out=run")
    assert Path("run/metrics.csv").read_text() == changed
