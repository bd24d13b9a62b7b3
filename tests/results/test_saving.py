"""What a result is saved as, and that saving never costs the user a file."""

import json
import re
import shutil

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from scenes import Picture, Track, actor, assert_voices, film, knowing, save, voices
from scipy.signal import butter, resample_poly, sosfiltfilt

from lipsplit.errors import InputError, OutputError
from lipsplit.media.audio import read_sound
from lipsplit.media.video import VideoFrames
from lipsplit.metrics.si_sdr import si_sdr
from lipsplit.results.rttm import Line, read_rttm, write_rttm

ACTORS = [actor(0, 6, (0.2, 4.0)), actor(1, 6, (2.0, 5.8))]
NAME = '<img src=x onerror="document.title=1"><script>&.mp4'
RATE = 48_000


def with_highs(wave, seed):
    """At 48 kHz, with a hiss from 4 to 14 kHz that follows the voice."""
    wave = resample_poly(wave, 3, 1)
    hiss = np.random.default_rng(seed).normal(size=len(wave))
    hiss = sosfiltfilt(butter(6, (4000, 14_000), "band", fs=RATE, output="sos"), hiss)
    return (wave + 0.2 * hiss * np.convolve(np.abs(wave), np.ones(480) / 480, "same")).astype(np.float32)


@pytest.fixture(scope="module")
def talk(tmp_path_factory):
    """A stereo video, the pipeline that knows its voices, and its result."""
    first, second = (with_highs(wave, seed) for seed, wave in enumerate(voices(ACTORS)))
    parts = np.stack([first[:, None] * (1, 0.6), second[:, None] * (0.6, 1)])
    picture = Picture(list(film(ACTORS)), options={"preset": "veryfast"})
    video = save(tmp_path_factory.mktemp("talk") / NAME, picture, Track(parts.sum(0), "alac", RATE))
    pipeline = knowing(resample_poly(parts.mean(-1), 1, 3, axis=1))
    return video, parts, pipeline, pipeline.separate(video)


@pytest.fixture
def result(talk):
    return talk[-1]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_description_matches_the_files(result, tmp_path):
    result.save(tmp_path)
    described = json.loads((tmp_path / "result.json").read_text())
    assert {"result.json", *described["files"]} == contents(tmp_path).keys()
    assert described["format_version"] == 1 and described["models"]["separator"]["sha256"]
    for entry, face, centre in zip(described["faces"], result.faces, (120, 360), strict=True):
        wave, rate = soundfile.read(tmp_path / entry["file"], dtype="float32")
        assert rate == 16_000 and np.array_equal(wave, face.audio)
        left, _, right, _ = entry["seen"][0]["box"]
        assert left < centre < right and entry["votes"]["lips"] > 0
    turns = [(line.speaker, line.start, line.end) for line in read_rttm(tmp_path / "turns.rttm")]
    assert turns[0][:2] == ("face1", result.faces[0].turns[0].start)


def test_a_rerun_removes_its_own_files_and_no_others(result, tmp_path):
    result.save(tmp_path, video=True)
    (tmp_path / "face7.wav").write_text("mine")
    (tmp_path / "rest.wav").write_text("edited")
    result.save(tmp_path, page=False)
    assert contents(tmp_path).keys() == {"face1.wav", "face2.wav", "face7.wav", "rest.wav", "result.json", "turns.rttm"}


@pytest.mark.parametrize("name", ["face2.wav", "result.json", "turns.rttm"])
def test_a_file_of_the_users_is_never_overwritten(result, tmp_path, name):
    result.save(tmp_path, page=False)
    (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(OutputError, match="in the way"):
        result.save(tmp_path, page=False)
    assert contents(tmp_path) == before


def test_a_description_cannot_name_files_elsewhere_for_removal(result, tmp_path):
    result.save(out := tmp_path / "out", page=False)
    shutil.copy(out / "face1.wav", tmp_path / "kept.wav")
    described = json.loads((out / "result.json").read_text())
    described["files"]["../kept.wav"] = described["files"]["face1.wav"]
    (out / "result.json").write_text(json.dumps(described))
    result.save(out, page=False)
    assert (tmp_path / "kept.wav").exists()


def test_an_interruption_leaves_the_earlier_result_whole(result, tmp_path):
    def interrupt(stage, done, total):
        if done == 2:
            raise KeyboardInterrupt

    result.save(tmp_path / "old", page=False)
    before = contents(tmp_path / "old")
    for folder in ("old", "new"):
        with pytest.raises(KeyboardInterrupt):
            result.save(tmp_path / folder, full_band=True, progress=interrupt)
    assert contents(tmp_path / "old") == before and not (tmp_path / "new").exists()


def test_full_band_tracks_add_up_keep_the_highs_and_pass_solo_speech(talk, tmp_path):
    _, parts, _, result = talk
    result.save(tmp_path, full_band=True, page=False)
    (first, rate), (second, _), (rest, _) = (soundfile.read(tmp_path / f"{x}.wav") for x in ("face1", "face2", "rest"))
    assert rate == RATE
    np.testing.assert_allclose(first + second + rest, parts.sum(0), atol=1e-4)
    solo, both = slice(RATE // 2, RATE * 3 // 2), slice(RATE * 5 // 2, RATE * 7 // 2)
    np.testing.assert_allclose(first[solo], parts[0, solo], atol=1e-3)
    assert np.abs(second[solo]).max() < 1e-3
    highs = butter(6, 9000, "high", fs=RATE, output="sos")
    for track, part in zip((first, second), parts, strict=True):
        assert si_sdr(track[both].ravel(), part[both].ravel()) > 12
        heard, wanted, mixed = (sosfiltfilt(highs, x[both], axis=0).ravel() for x in (track, part, parts.sum(0)))
        assert si_sdr(heard, wanted) > si_sdr(mixed, wanted) + 1.5


def picture_packets(path):
    with av.open(path) as container:
        return [bytes(packet) for packet in container.demux(video=0)]


def test_each_video_has_the_very_picture_and_one_voice(talk, tmp_path):
    video, _, _, result = talk
    result.save(tmp_path, video=True, page=False)
    for face in result.faces:
        assert picture_packets(tmp_path / f"{face.label}.mp4") == picture_packets(video)
        assert si_sdr(read_sound(tmp_path / f"{face.label}.mp4")[:96_000], face.audio) > 15


@pytest.mark.parametrize(
    ("name", "picture", "sound", "end", "written"),
    [
        ("a.mov", {"rotation": 90}, "aac", None, "face1.mov"),
        ("a.webm", {"codec": "libvpx", "options": {"deadline": "realtime", "b": "1M"}}, "libopus", None, "face1.webm"),
        ("a.mkv", {"start": 0.2}, "flac", None, "face1.mkv"),
        ("a.ts", {}, "aac", None, "face1.mp4"),
        ("a.avi", {"codec": "mpeg4"}, "pcm_s16le", None, "face1.mp4"),
        ("a.mp4", {}, "aac", 1.5, "face1.mp4"),
    ],
)
def test_videos_of_any_container_stay_upright_and_in_step(tmp_path, name, picture, sound, end, written):
    lone = [actor(0, 2, (0.1, 1.9))]
    images = [np.rot90(image, -1) if "rotation" in picture else image for image in film(lone)]
    video = save(tmp_path / name, Picture(images, **picture), Track(voices(lone)[0], sound))
    heard = read_sound(video)[:]
    knowing(np.stack([heard, 0 * heard])).separate(video, end=end).save(tmp_path / "out", video=True, page=False)
    assert si_sdr(read_sound(tmp_path / "out" / written)[:24_000], heard[:24_000]) > 12
    copied, original = (np.stack(list(VideoFrames(p).frames())[:37]) for p in (tmp_path / "out" / written, video))
    assert np.abs(copied.astype(int) - original).mean((1, 2, 3)).max() < 3


def test_turns_that_are_left_as_they_are_change_nothing(result, tmp_path):
    result.save(tmp_path, page=False)
    assert_voices(result.corrected(tmp_path / "turns.rttm").tracks, [face.audio for face in result.faces], 40)


def test_corrected_turns_move_the_speech_and_stay_as_typed(result, tmp_path):
    result.save(tmp_path, page=False)
    turns = tmp_path / "turns.rttm"
    typed = re.sub(r"face(\d)", lambda match: f"Face{3 - int(match[1])}", turns.read_text())
    turns.write_text(typed)
    corrected = result.corrected(turns)
    assert_voices(corrected.tracks, [face.audio for face in result.faces][::-1], 25)
    corrected.save(tmp_path, page=False)
    assert turns.read_text() == typed and json.loads((tmp_path / "result.json").read_text())["corrected"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("SPEAKER a 1 0 1 <NA> <NA> face9", "names face9"),
        ("SPEAKER a 1 100 1 <NA> <NA> face1", "lasts 6 s"),
        ("SPEAKER a 1 0:01 1 <NA> <NA> face1", "line 1"),
        ("SPEAKR a 1 0 1 <NA> <NA> face1", "line 1"),
        ("SPEAKER a 1 0 1 <NA> <NA> face1\nSPEAKER b 1 0 1 <NA> <NA> face1", "several recordings"),
        ("hello", "no SPEAKER lines"),
    ],
)
def test_unusable_turns_are_refused_with_the_cause(result, tmp_path, text, cause):
    (tmp_path / "a.rttm").write_text(text)
    with pytest.raises(InputError, match=rf"a\.rttm: .*{cause}"):
        result.corrected(tmp_path / "a.rttm")


@given(
    st.lists(st.tuples(st.sampled_from(["face1", "other"]), st.integers(0, 9999), st.integers(1, 999)), min_size=1),
    st.text(min_size=1),
    st.sampled_from([(" ", "."), ("\t", "."), (",", "."), (";", ","), ("\t", ",")]),
    st.sampled_from(["", "\ufeff", "My turns\r\n\r\n", ";; a comment\n"]),
)
def test_turns_read_the_same_however_they_were_saved(tmp_path_factory, turns, recording, marks, heading):
    path = tmp_path_factory.getbasetemp() / "saved.rttm"
    lines = sorted((Line(who, start / 8, (start + length) / 8) for who, start, length in turns), key=lambda x: x.start)
    write_rttm(path, recording, lines)
    text = path.read_text(encoding="utf-8")
    assert not re.search(r" [=+@-]", text)
    text = text.replace(" ", marks[0]).replace(".", marks[1]).replace("SPEAKER", "Speaker").replace("\n", "\r\n\r\n")
    path.write_text(heading + text, encoding="utf-8")
    assert read_rttm(path) == lines


@pytest.mark.parametrize(
    ("name", "picture"),
    [
        ("a.mov", {"rotation": 90}),
        ("a.mp4", {"pixels": "yuv422p10le"}),
        ("a.avi", {"codec": "mpeg4"}),
        ("a.mp4", {"start": 0.4}),
    ],
)
def test_the_page_shows_any_picture_upright_and_as_long_as_the_tracks(browser, tmp_path, name, picture):
    lone = [actor(0, 2, (0.1, 1.9))]
    images = [np.rot90(image, -1) if "rotation" in picture else image for image in film(lone)]
    heard = read_sound(video := save(tmp_path / name, Picture(images, **picture), Track(voices(lone)[0], "pcm_s16le")))[
        :
    ]
    knowing(np.stack([heard, 0 * heard])).separate(video).save(tmp_path / "out")
    page = browser.new_page()
    page.goto((tmp_path / "out/index.html").as_uri())
    page.wait_for_function("player.readyState == 4")
    assert page.evaluate("[player.videoWidth, player.videoHeight]") == [480, 270]
    assert page.evaluate("player.duration") == pytest.approx(len(heard) / 16_000, abs=0.1)


def test_the_page_plays_one_person_from_a_moved_folder(browser, result, tmp_path):
    result.save(tmp_path / "first")
    folder, page, trouble = (tmp_path / "first").rename(tmp_path / "moved #1"), browser.new_page(), []
    page.on(
        "request", lambda request: request.url.startswith(("data:", folder.as_uri())) or trouble.append(request.url)
    )
    page.on("pageerror", lambda error: trouble.append(error))
    page.goto((folder / "index.html").as_uri())
    assert page.title() == page.inner_text("h1") == NAME
    page.wait_for_function("player.videoWidth == 480")
    assert page.locator(".turn").count() == sum(len(face.turns) for face in result.faces)

    stage = page.locator("#stage").bounding_box()
    page.mouse.click(stage["x"] + 0.75 * stage["width"], stage["y"] + 0.45 * stage["height"])
    page.wait_for_function("voice.currentTime > 0.2 && !voice.paused && player.muted")
    assert page.get_attribute("#voice", "src") == "face2.wav"
    page.click("#everyone")
    page.wait_for_function("voice.paused && !player.muted")
    assert not trouble and page.is_hidden("#problem")
