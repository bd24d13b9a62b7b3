"""`lipsplit separate` and `lipsplit demo`, with the shipped models."""

import json
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import onnxruntime
import pytest
import soundfile
import torch
from scenes import Picture, Track, actor, film, save, save_scene, voices

from lipsplit.checkpoints import write_checkpoint
from lipsplit.cli.inputs import plan_outputs
from lipsplit.cli.main import _parser, main
from lipsplit.demo.video import demo_actors
from lipsplit.metrics.si_sdr import si_sdr
from lipsplit.models.registry import build_model
from lipsplit.models.separators.tfgridnet import TFGridNet

BRIEF = [actor(0, 1, (0.1, 0.9))]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Gives the exit status and the lines of standard error."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        try:
            status = main(list(map(str, arguments))) or 0
        except SystemExit as stop:
            status = stop.code
        printed = capsys.readouterr()
        assert not printed.out
        return status, printed.err.splitlines()

    return run


def test_a_full_gpu_is_named_without_a_traceback(run, monkeypatch):
    def full(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr(TFGridNet, "forward", full)
    soundfile.write("talk.wav", voices(BRIEF).sum(0), 16_000)
    status, said = run("separate", "talk.wav", "--out", "out")
    assert status == 1 and "GPU is out of memory" in said[-1] and "--device cpu" in said[-1]


def test_the_demo_gives_each_face_its_voice_without_the_heavy_libraries(tmp_path):
    code = "import sys; from lipsplit.cli.main import main; main(['demo']); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "synthetic" in done.stderr and "lipsplit_demo/index.html" in done.stderr and "Warning" not in done.stderr
    assert not {"pytorch_lightning", "transformers", "scipy"} & set(done.stdout.split())
    for number, person in enumerate(demo_actors(), 1):
        wave, _ = soundfile.read(tmp_path / "lipsplit_demo" / f"face{number}.wav")
        assert si_sdr(wave, person.talk.wave) > 8


def test_ctrl_c_ends_a_long_run_and_leaves_nothing(tmp_path):
    save(tmp_path / "long.wav", Track(np.tile(voices(BRIEF)[0], 1200), "pcm_s16le"))
    command = [sys.executable, "-m", "lipsplit", "separate", "long.wav"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, preexec_fn=hear_ctrl_c) as process:
        assert "Pipeline" in process.stderr.readline()
        time.sleep(2)
        process.send_signal(signal.SIGINT)
        assert process.stderr.read() == "error: interrupted\n"
    assert process.returncode == 130 and not (tmp_path / "separated").exists()


def hear_ctrl_c():
    """A shell starts background jobs with the signal ignored."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def test_help_does_not_import_torch():
    code = "import sys, lipsplit.cli.main as m; m._parser().format_help(); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_every_option_of_the_first_release_is_still_taken():
    released = """separate a.mp4 b --out x --force --start 1:30 --end 99 --audio-stream 2 --channel 1 --enrol A=a.wav
        --turns t.rttm --full-band --video --denoise --denoiser d --loudness -23 --no-page --pipeline sfa --separator s
        --matcher m --fan f --precision bf16 --device cpu"""
    options = _parser().parse_args(released.split())
    assert (options.start, options.loudness, options.page, options.enrol[0][0]) == (90, -23, False, "A")
    assert str(_parser().parse_args(["export", "run", "--out", "a.onnx"]).out) == "a.onnx"


def test_the_demo_keeps_a_video_that_is_not_its_own(run, tmp_path):
    (tmp_path / "synthetic.mp4").write_text("mine")
    status, _ = run("demo", "--out", tmp_path)
    assert status == 1 and (tmp_path / "synthetic.mp4").read_text() == "mine"


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.touch(), "empty"),
        (lambda path: path.write_text("\n<!DOCTYPE html><title>Sign in</title>"), "web page"),
        (lambda path: path.write_bytes(np.random.default_rng(0).bytes(5000)), "not a video"),
        (lambda path: save(path, Picture(list(film(BRIEF)))), "no audio stream"),
        (lambda path: path.write_bytes(save_scene(path, BRIEF).read_bytes()[:9000]), "cut short"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(run, tmp_path, make, cause):
    make(tmp_path / "[bold]talk.mp4")
    status, (line,) = run("separate", "[bold]talk.mp4", "--out", "out")
    assert status == 1 and "[bold]talk.mp4" in line and cause in line
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--out", "talk.mkv/out"], "talk.mkv/out: cannot be written"),
        (["--separator", "nowhere"], "nowhere"),
        (["--separator", "lipsplit:voiceprint"], "separator"),
        (["--pipeline", "nothing"], "nothing"),
        (["--device", "cuda:99"], "cuda:99"),
        (["--start", "2", "--end", "1"], "before the end"),
        (["--enrol", "Host=none.wav"], "none.wav"),
        (["--turns", "none.rttm"], "none.rttm"),
    ],
)
def test_bad_options_get_one_line(run, tmp_path, options, cause):
    save_scene(tmp_path / "talk.mkv", BRIEF)
    status, (line,) = run("separate", "talk.mkv", *options)
    assert status == 1 and cause in line
    assert [path.name for path in tmp_path.iterdir()] == ["talk.mkv"]


def test_sound_alone_gives_unassigned_voices_in_place_of_an_earlier_runs_faces(run, tmp_path):
    run("separate", save_scene(tmp_path / "talk.mkv", BRIEF), "--out", "out")
    assert (tmp_path / "out/face1.wav").exists()
    status, lines = run("separate", save(tmp_path / "talk.flac", Track(voices(BRIEF)[0], "flac")), "--out", "out")
    assert status == 0 and "unassigned" in lines[1]
    assert sorted(path.name for path in (tmp_path / "out").glob("*.wav")) == ["voice1.wav", "voice2.wav"]
    status, lines = run("separate", "out/voice1.wav", "--out", "out")
    assert status == 1 and "its own result" in lines[0]


def test_a_folder_goes_on_past_a_bad_file_and_skips_what_is_done(run, tmp_path):
    (folder := tmp_path / "in").mkdir()
    shutil.copy(save_scene(folder / "b.mkv", BRIEF), folder / "c.MKV")
    (folder / "a.mp4").touch()
    (folder / "notes.txt").touch()
    status, lines = run("separate", "in", "--no-page")
    assert status == 1 and "1 of 3 inputs failed" in lines[-1]

    def skipped(*options):
        return [line.split()[0] for line in run("separate", "in", "--no-page", *options)[1] if "done already" in line]

    (tmp_path / "separated/c/face1.wav").unlink()
    assert skipped() == ["in/b.mkv"]
    save_scene(folder / "b.mkv", [actor(1, 1, (0.1, 0.9))])
    assert skipped() == ["in/c.MKV"]
    assert not skipped("--end", "0.5")
    assert json.loads((tmp_path / "separated/b/result.json").read_text())["input"]["seconds"] == 0.5


def test_export_writes_a_new_file_and_keeps_an_old_one(run, tmp_path):
    arguments = {"architecture": "tfgridnet", "blocks": 1, "channels": 8, "hidden": 4}
    write_checkpoint(tmp_path / "run/best", arguments, build_model(arguments, "separator").state_dict())
    assert run("export", "run")[0] == 0
    session = onnxruntime.InferenceSession(tmp_path / "separator.onnx")
    assert session.run(None, {"mixture": np.ones((1, 777), np.float32)})[0].shape == (1, 2, 777)
    status, (line,) = run("export", "run")
    assert status == 1 and "there already" in line


def test_inputs_of_one_name_get_a_folder_each(tmp_path):
    names = ["a/talk.mp4", "b/talk.mp4", "a/Talk.wav", "a/talk_mp4.mov", "a/...mp4"]
    folders = plan_outputs([tmp_path / name for name in names], tmp_path / "out").values()
    assert len({folder.name.casefold() for folder in folders}) == len(names)
    assert {folder.resolve().parent for folder in folders} == {tmp_path / "out"}


def test_real_faces_get_their_voices(shared, run, tmp_path):
    case = shared / "data/videos/two_faces"
    assert run("separate", case / json.loads((case / "case.json").read_text())["video"], "--out", "out")[0] == 0
    mixture, _ = soundfile.read(case / "mixture.flac")
    for face in ("face1", "face2"):
        truth, written = soundfile.read(case / f"{face}.flac")[0], soundfile.read(tmp_path / f"out/{face}.wav")[0]
        assert si_sdr(written[: len(truth)], truth) > si_sdr(mixture, truth) + 6
