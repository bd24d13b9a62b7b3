"""Work is never mixed up or lost: folders of recordings, several runs at once, and a disk that fills."""

import errno
import io
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from threading import Barrier

import numpy as np
import pytest
import soundfile
import torch
from scenes import Picture, Track, actor, default_pipeline, save, voices

from lipsplit.cli.main import main
from lipsplit.media import wav
from lipsplit.media.recording import open_recording
from lipsplit.pipeline.pipeline import Pipeline
from lipsplit.results.folder import LOCK_FILE, is_complete, locked

VOICE = voices([actor(0, 1, (0.1, 0.9))])[0]
GREY = np.full((32, 48, 3), 128, np.uint8)


@pytest.fixture(autouse=True)
def separated(monkeypatch):
    """The names of the inputs that were separated, by a network that costs nothing."""
    names, separate = [], Pipeline.separate
    free = replace(default_pipeline().separator, model=lambda mixtures: torch.stack([mixtures, 0 * mixtures], 1))
    monkeypatch.setattr("lipsplit.pipeline.loading.load", lambda *_, **__: replace(default_pipeline(), separator=free))

    def noted(self, source, **options):
        names.append(source.name)
        if source.stem == "fatal":
            raise ZeroDivisionError("nobody expected this")
        return separate(self, source, **options)

    monkeypatch.setattr(Pipeline, "separate", noted)
    return names


def folder_of(path, *names):
    path.mkdir()
    for name in names:
        with (path / name).open("wb") as file:
            soundfile.write(file, VOICE, 16_000, format="WAV")
    return path


def described(folder):
    return json.loads(Path(folder, "result.json").read_text(encoding="utf-8"))


def test_no_file_or_name_stops_a_batch_and_what_is_left_out_is_named(command, tmp_path):
    latin = os.fsdecode(b"r\xe9union")
    folder = folder_of(tmp_path / "in", "fatal.wav", f"{latin}.wav", "z.vob", "take.xyz")
    (folder / "more").mkdir()
    (folder / "gone.mp4").symlink_to("nowhere")
    status, said = command("separate", folder_of(tmp_path / "empty"), "in")
    assert status == 1 and "3 of 5 inputs failed" in said and "more/, take.xyz" in said
    assert "fatal.wav: failed with ZeroDivisionError" in said and "gone.mp4: cannot be read" in said
    assert described(f"separated/{latin}")["input"]["name"] == "r\\xe9union.wav" and is_complete(Path("separated/z"))


@pytest.mark.parametrize("options", [[], ["--force"]])
def test_copies_of_a_command_share_a_folder(tmp_path, separated, options):
    folder, together = folder_of(tmp_path / "in", "a.wav", "b.wav", "c.wav", "d.wav"), Barrier(3)

    def copy(_):
        together.wait()
        main(["separate", str(folder), "--out", str(tmp_path / "out"), "--no-page", *options])
        return all(is_complete(tmp_path / "out" / name) for name in "abcd")

    with ThreadPoolExecutor(3) as pool:
        assert all(pool.map(copy, range(3)))
    assert sorted(separated) == ["a.wav", "b.wav", "c.wav", "d.wav"] and not list(tmp_path.rglob(LOCK_FILE))


def test_a_folder_that_another_run_holds_is_refused_until_that_run_dies(command, tmp_path):
    folder_of(tmp_path / "in", "a.wav")
    hold = "import pathlib; from lipsplit.results.folder import locked\nwith locked(pathlib.Path('out')): input('held')"
    with subprocess.Popen([sys.executable, "-c", hold], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        assert other.stdout.read(4) == b"held"
        status, said = command("separate", "in/a.wav", "--out", "out")
        other.kill()
    assert status == 1 and "another run is writing" in said
    assert command("separate", "in/a.wav", "--out", "out")[0] == 0
    with locked(Path("out")), locked(Path("out")):
        assert is_complete(Path("out"))


class FullDisk(io.BytesIO):
    def write(self, _):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def fill_disk_for(monkeypatch, name):
    real = Path.open

    def opened(path, mode="r", *arguments, **options):
        return FullDisk() if path.name == name and "w" in mode else real(path, mode, *arguments, **options)

    monkeypatch.setattr(Path, "open", opened)


def test_a_full_disk_is_named_and_keeps_the_earlier_result(command, tmp_path, monkeypatch):
    folder_of(tmp_path / "in", "a.wav")
    command("separate", "in/a.wav", "--out", "out")
    fill_disk_for(monkeypatch, "voice1.wav")
    status, said = command("separate", "in/a.wav", "--out", "out", "--end", "0.5")
    assert status == 1 and "out/voice1.wav: cannot be written (No space left on device)" in said
    assert is_complete(Path("out")) and described("out")["input"]["seconds"] == 1
    monkeypatch.setattr("tempfile.TemporaryFile", lambda **_: FullDisk())
    status, said = command("separate", "in/a.wav", "--out", "out")
    assert status == 1 and "No space left on device" in said and "TMPDIR" in said


def test_a_failure_in_an_optional_output_keeps_the_tracks_and_is_tried_again(command, tmp_path, monkeypatch):
    save(tmp_path / "talk.mkv", Picture([GREY] * 25), Track(VOICE, "flac"))
    with monkeypatch.context() as disk:
        fill_disk_for(disk, "voice1.mkv")
        status, said = command("separate", "talk.mkv", "--video")
    assert status == 1 and "voice1.mkv is missing" in said and "No space left" in said
    assert is_complete(Path("separated/talk")) and "voice1.mkv" in described("separated/talk")["warnings"][0]
    assert soundfile.read("separated/talk/voice1.wav")[0].any()
    assert command("separate", "talk.mkv", "--video")[0] == 0 and Path("separated/talk/voice1.mkv").exists()


def test_a_spliced_and_unfinished_file_gives_whole_videos_and_its_warning(command, tmp_path):
    path, larger = tmp_path / "talk.mkv", GREY.repeat(2, 0).repeat(2, 1)
    first = save(path, Picture([GREY] * 25), Track(VOICE, "flac")).read_bytes()
    second = save(path, Picture([larger] * 100), Track(np.tile(VOICE, 4), "pcm_s16le")).read_bytes()
    path.write_bytes(first + second[: len(second) // 2])
    status, said = command("separate", "talk.mkv", "--video", "--out", "out")
    assert status == 0 and "cut short" in said and "cut short" in described("out")["warnings"][0]
    video = open_recording("out/voice1.mp4")
    assert 2.5 < described("out")["input"]["seconds"] < 3.2 and video.sound[32_000:40_000].any()
    assert abs(len(list(video.picture.frames())) / 25 - described("out")["input"]["seconds"]) < 0.05


@pytest.mark.parametrize("limit", [wav.WAV_LIMIT_BYTES, 0])
def test_a_wav_of_any_size_reads_back_as_written(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(wav, "WAV_LIMIT_BYTES", limit)
    monkeypatch.setattr(wav, "BLOCK_SAMPLES", 1000)
    sound = np.stack([VOICE, -3 * VOICE], axis=1)
    sound[14_000:] = 0
    wav.write_wav(tmp_path / "a.wav", sound, 44_100)
    read, rate = soundfile.read(tmp_path / "a.wav", dtype="float32")
    np.testing.assert_array_equal(read, sound)
    assert rate == 44_100 and soundfile.info(tmp_path / "a.wav").format == ("WAV" if limit else "RF64")
    assert not open_recording(tmp_path / "a.wav").warnings
