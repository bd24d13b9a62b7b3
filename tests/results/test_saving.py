"""What a result is saved as, and that saving never costs the user a file."""

import json
import shutil

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from made_results import contents, heard, made_result
from scenes import Picture, Track, actor, film, knowing, save, voices
from scipy.signal import butter, resample_poly, sosfiltfilt

from lipsplit.errors import ConfigError, OutputError
from lipsplit.media.audio import read_sound
from lipsplit.media.video import VideoFrames
from lipsplit.metrics.si_sdr import si_sdr
from lipsplit.results.saved import correct
from lipsplit.results.sounds import MaskedSum
from lipsplit.results.turn_files import read_turns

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


def test_the_description_matches_the_files(result, tmp_path):
    result.save(tmp_path, sample_rate=16_000)
    described = json.loads((tmp_path / "result.json").read_text())
    assert {"result.json", *described["files"]} == {name for name in contents(tmp_path) if name[0] != "."}
    assert described["format_version"] == 1 and described["models"]["separator"]["sha256"]
    for entry, face, centre in zip(described["faces"], result.faces, (120, 360), strict=True):
        wave, rate = soundfile.read(tmp_path / entry["file"], dtype="float32")
        assert rate == 16_000 and np.array_equal(wave, face.audio)
        left, _, right, _ = entry["seen"][0]["box"]
        assert left < centre < right and entry["votes"]["lips"] > 0
    turns = [(line.speaker, line.start, line.end) for line in read_turns(tmp_path / "turns.rttm")[0]]
    assert turns[0][:2] == ("face1", result.faces[0].turns[0].start)


def test_a_rerun_removes_its_own_files_and_no_others(result, tmp_path):
    result.save(tmp_path, video=True)
    (tmp_path / "face7.wav").write_text("mine")
    (tmp_path / "rest.wav").write_text("edited")
    result.save(tmp_path, page=False)
    ours = json.loads((tmp_path / "result.json").read_text())["files"]
    assert contents(tmp_path).keys() == {*ours, "face7.wav", "rest.wav", "result.json"}
    assert not ours.keys() & {"face1.mp4", "index.html", "rest.wav"}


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
        if (stage, done) == ("Writing", 2):
            raise KeyboardInterrupt

    result.save(tmp_path / "old", page=False)
    before = contents(tmp_path / "old")
    for folder in ("old", "new"):
        with pytest.raises(KeyboardInterrupt):
            result.save(tmp_path / folder, full_band=True, progress=interrupt)
    assert contents(tmp_path / "old") == before and not (tmp_path / "new").exists()


def test_tracks_are_mono_at_the_sources_rate_with_their_highs_and_solos_as_they_went_in(talk, tmp_path):
    _, parts, _, result = talk
    result.save(tmp_path, page=False)
    (first, rate), (second, _) = (soundfile.read(tmp_path / face.file) for face in result.faces)
    assert rate == RATE == json.loads((tmp_path / "result.json").read_text())["sample_rate"]
    assert first.shape == (parts.shape[1],) and len(result.faces[0].audio) == len(first) // 3
    solo, both = slice(RATE // 2, RATE * 3 // 2), slice(RATE * 5 // 2, RATE * 7 // 2)
    assert si_sdr(first[solo], parts[0, solo, 0]) > 50 and np.abs(second[solo]).max() < 1e-3
    highs = butter(6, 9000, "high", fs=RATE, output="sos")
    for track, part in zip((first, second), parts.mean(-1), strict=True):
        got, wanted, mixed = (sosfiltfilt(highs, x[both]) for x in (track, part, parts.mean(-1).sum(0)))
        assert si_sdr(track[both], part[both]) > 12 and si_sdr(got, wanted) > si_sdr(mixed, wanted) + 1.5


@pytest.mark.parametrize("rate", [8000, 11_025, 44_100])
def test_a_lone_voice_that_was_split_between_the_streams_comes_through_whole(tmp_path, rate):
    result = made_result([(0, 0, 0, 3, 0.99), (1, 0, 0, 3, 0.99)], seconds=3, people=1)
    result.streams[:] *= 0.9  # What the separator lost.
    result.save(tmp_path, sample_rate=rate, page=False)
    np.testing.assert_allclose(heard(tmp_path, "face1.wav"), result.recording.original(rate)[0][:], atol=1e-5)


def test_a_quiet_voice_stays_out_of_the_loud_ones_track(tmp_path):
    result = made_result([(0, 0, 0, 3, 0.99), (1, 1, 0, 3, 0.99)], seconds=3)
    result.streams[:, 1] *= 0.05
    result.recording.sound[:] = result.streams.sum(1)
    result.save(tmp_path, page=False)
    for face in result.faces:
        np.testing.assert_allclose(heard(tmp_path, face.file), face.audio, atol=1e-5)


def test_a_rate_that_makes_no_sense_is_refused(result, tmp_path):
    with pytest.raises(ConfigError, match=r"sample rate .* not 48"):
        result.save(tmp_path, sample_rate=48)


@given(st.integers(0, 999), st.integers(1, 3000), st.integers(0, 3000), st.sampled_from([16_000, 11_025]))
def test_tracks_add_up_to_the_streams_however_they_are_read(seed, samples, cut, rate):
    rng = np.random.default_rng(seed)
    streams, owners = rng.standard_normal((2, samples), np.float32), rng.integers(-1, 2, (2, -(-samples * 25 // rate)))
    sounds = [MaskedSum(list(streams), owners == owner, rate) for owner in (-1, 0, 1)]
    np.testing.assert_allclose(sum(sound[:] for sound in sounds), streams.sum(0), atol=1e-5)
    np.testing.assert_array_equal(np.append(sounds[1][:cut], sounds[1][cut:]), sounds[1][:])


def test_a_notebook_shows_a_player_for_the_mixture_and_each_voice(result):
    html = result.named({"face1": "<b>Anna"})._repr_html_()
    assert html.count("<audio") == 3 and "&lt;b&gt;Anna" in html and "<img" not in html and "<b>" not in html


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
        got, wanted, mixed = (sosfiltfilt(highs, x[both], axis=0).ravel() for x in (track, part, parts.sum(0)))
        assert si_sdr(got, wanted) > si_sdr(mixed, wanted) + 1.5


def picture_packets(path):
    with av.open(path) as container:
        return [bytes(packet) for packet in container.demux(video=0)]


def test_each_video_has_the_very_picture_and_one_voice(talk, tmp_path):
    video, _, _, result = talk
    result.save(tmp_path, video=True, page=False)
    for face in result.faces:
        assert picture_packets(tmp_path / f"{face.label}.mp4") == picture_packets(video)
        assert si_sdr(read_sound(tmp_path / f"{face.label}.mp4")[:96_000], face.audio) > 15


def test_videos_and_the_rest_follow_a_correction_and_a_name(talk, tmp_path):
    video, parts, _, result = talk
    result.save(tmp_path, video=True, page=False)
    start, end = result.faces[1].turns[0].start, result.faces[1].turns[-1].end
    (tmp_path / "mine.txt").write_text(f"{start}\t{end}\tface1\n")
    correct(tmp_path, tmp_path / "mine.txt", names={"face1": "Anna"})
    assert picture_packets(tmp_path / "Anna.mp4") == picture_packets(video) and not (tmp_path / "face1.mp4").exists()
    assert si_sdr(read_sound(tmp_path / "Anna.mp4")[:96_000], result.faces[1].audio) > 12
    with av.open(tmp_path / "Anna.mp4") as container:
        assert container.metadata["title"] == "Anna"
    tracks = [heard(tmp_path, f"{stem}.wav") for stem in ("Anna", "face2", "other", "rest")]
    np.testing.assert_allclose(sum(tracks), parts.sum(0), atol=1e-4)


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
    wave = read_sound(video)[:]
    knowing(np.stack([wave, 0 * wave])).separate(video, end=end).save(tmp_path / "out", video=True, page=False)
    assert si_sdr(read_sound(tmp_path / "out" / written)[:24_000], wave[:24_000]) > 12
    copied, original = (np.stack(list(VideoFrames(p).frames())[:37]) for p in (tmp_path / "out" / written, video))
    assert np.abs(copied.astype(int) - original).mean((1, 2, 3)).max() < 3


def test_the_command_names_tracks_and_keeps_them_when_a_name_fits_no_one(command, tmp_path):
    soundfile.write("talk.wav", resample_poly(voices(ACTORS).sum(0)[:16_000], 2, 1), 32_000)
    assert command("separate", "talk.wav", "--name", "Anna=voice1")[0] == 1
    names = "--name", "voice1=Anna", "--name", "face3=Bo"
    status, said = command("separate", "talk.wav", "--out", "out", "--no-page", "--sample-rate", 16_000, *names)
    assert status == 0 and "no face3" in said and soundfile.info(tmp_path / "out/Anna.wav").samplerate == 16_000
    assert "no face3" in json.loads((tmp_path / "out/result.json").read_text())["warnings"][0]
