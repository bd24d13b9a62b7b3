"""Joined, spliced, damaged and unfinished files give all of their sound, in step with the picture."""

import struct
from itertools import pairwise

import av
import numpy as np
import pytest
import soundfile
from hypothesis import assume, given
from hypothesis import strategies as st
from scenes import Picture, Track, save

from lipsplit.media.audio import read_sound
from lipsplit.media.clock import Run, close_jumps
from lipsplit.media.encode import suffix_for_copy
from lipsplit.media.recording import open_recording
from lipsplit.media.selection import Selection
from lipsplit.metrics.si_sdr import si_sdr

CODECS = {
    ".ts": ("libx264", "aac"),
    ".m2ts": ("libx264", "ac3"),
    ".vob": ("mpeg2video", "ac3"),
    ".mpg": ("mpeg1video", "mp2"),
    ".flv": ("libx264", "aac"),
    ".mkv": ("libx264", "flac"),
    ".webm": ("libvpx", "libopus"),
    ".mp4": ("libx264", "aac"),
    ".avi": ("mpeg4", "pcm_s16le"),
    ".wmv": ("wmv2", "pcm_s16le"),
    ".ogg": (None, "libopus"),
    ".oga": (None, "flac"),
    ".mp3": (None, "libmp3lame"),
    ".aac": (None, "aac"),
    ".wav": (None, "pcm_s16le"),
    ".aiff": (None, "pcm_s16be"),
}


def tone(hz, seconds=2.0, rate=16_000):
    return (0.3 * np.sin(2 * np.pi * hz * np.arange(round(seconds * rate)) / rate)).astype(np.float32)


def piece(path, number, start=0.0, size=(64, 96), sound=None, rate=48_000, seconds=2.0, picture_seconds=2, **options):
    """The bytes of a file whose pitch and brightness both tell its number."""
    video, audio = CODECS[path.suffix]
    images = [np.full((*size, 3), 60 * number, np.uint8)] * (25 * picture_seconds)
    picture = [Picture(images, video, start=start)] if video else []
    return save(
        path, *picture, Track(tone(400 * number, seconds, rate), sound or audio, rate, start), **options
    ).read_bytes()


def assert_pieces(recording, count, seconds=2.0):
    frames = recording.sound[: len(recording.sound) // 640 * 640].reshape(-1, 640)
    heard = np.round(np.abs(np.fft.rfft(frames)).argmax(1) * 25 / 400) * (frames.std(1) > 0.1)
    assert abs(len(frames) / 25 - count * seconds) < 0.1 * count
    for number in range(1, count + 1):
        assert abs((heard == number).sum() / 25 - seconds) < 0.09
    if recording.picture:
        images = list(recording.picture.frames())
        assert len({image.shape for image in images}) == 1
        seen = np.array([round(image[len(image) // 2, image.shape[1] // 2].mean() / 60) for image in images])
        for number in range(2, count + 1):
            assert abs((seen == number).argmax() - (heard == number).argmax()) <= 2


@pytest.mark.parametrize("suffix", CODECS)
def test_joined_files_are_read_whole(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    path.write_bytes(b"".join(piece(path, number) for number in (1, 2, 3)))
    assert_pieces(recording := open_recording(path), 3)
    assert not [warning for warning in recording.warnings if "cut short" in warning]
    excerpt = open_recording(path, Selection(4.5, 5.5))
    assert np.abs(np.fft.rfft(excerpt.sound[:])).argmax() == 1200
    assert not excerpt.picture or round(next(excerpt.picture.frames()).mean() / 60) == 3


@pytest.mark.parametrize("suffix", [".ts", ".vob", ".mkv"])
@pytest.mark.parametrize("start", [0, 99, 101.2, 101.72, 30_000])
def test_a_clock_that_jumps_loses_and_adds_nothing(tmp_path, suffix, start):
    path = tmp_path / f"a{suffix}"
    path.write_bytes(piece(path, 1, 100) + piece(path, 2, start))
    assert_pieces(open_recording(path), 2)
    assert suffix_for_copy(path) is None


@pytest.mark.parametrize(
    ("suffix", "change"),
    [
        (".ts", {"mpegts_start_pid": "512"}),
        (".ts", {"mpegts_start_pid": "512", "start": 2, "sound": "mp2"}),
        (".ts", {"sound": "mp2"}),
        (".ts", {"rate": 16_000}),
        (".ts", {"size": (128, 128), "start": 2}),
        (".vob", {"sound": "mp2"}),
        (".mkv", {"size": (96, 160), "sound": "libopus"}),
        (".ogg", {"sound": "flac", "rate": 22_050}),
        (".wav", {"sound": "pcm_f32le", "rate": 8_000}),
    ],
)
def test_ids_codecs_and_sizes_may_change_midway(tmp_path, suffix, change):
    path = tmp_path / f"a{suffix}"
    path.write_bytes(piece(path, 1) + piece(path, 2, **change))
    assert_pieces(recording := open_recording(path), 2)
    assert not recording.warnings and suffix_for_copy(path) is None


def test_new_ids_are_found_long_after_the_start(tmp_path):
    path, long = tmp_path / "a.ts", {"seconds": 12, "picture_seconds": 12, "muxrate": "5000000"}
    path.write_bytes(piece(path, 1, **long) + piece(path, 2, mpegts_start_pid="512", **long))
    assert_pieces(open_recording(path), 2, 12)


def test_sound_that_outlasts_its_picture_is_kept_at_a_join(tmp_path):
    path = tmp_path / "a.ts"
    path.write_bytes(piece(path, 1, picture_seconds=1) + piece(path, 2))
    assert_pieces(open_recording(path), 2)


def test_a_long_hole_in_the_sound_alone_stays_a_hole(tmp_path):
    picture = Picture([np.zeros((16, 16, 3), np.uint8)] * 500)
    sound = read_sound(save(tmp_path / "a.mkv", picture, Track(tone(400, 20), "pcm_s16le", missing=(2, 18))))
    assert len(sound) == 320_000 and not sound[40_000:280_000].any() and sound[290_000:].std() > 0.2


@given(st.lists(st.tuples(st.integers(0, 10**5), st.integers(11, 99), st.integers(11, 99)), min_size=1, max_size=6))
def test_closed_jumps_keep_the_streams_together_and_never_overlap(pieces):
    pairs = [[Run(stream, 0, start, start + lengths[stream]) for stream in (0, 1)] for start, *lengths in pieces]
    for earlier, later in pairwise(pairs):
        assume(not min(run.end for run in earlier) <= later[0].start <= max(run.end for run in earlier) + 10)
    close_jumps([run for pair in pairs for run in pair], 10)
    for earlier, later in pairwise(pairs):
        assert all(b.start + b.shift >= a.end + a.shift for a, b in zip(earlier, later, strict=True))
        assert later[0].shift == later[1].shift


@pytest.mark.parametrize(
    ("kind", "subtype"),
    [("WAV", "PCM_16"), ("WAV", "PCM_24"), ("RF64", "FLOAT"), ("AIFF", "PCM_16"), ("W64", "PCM_16"), ("CAF", "PCM_16")],
)
def test_a_header_that_was_never_brought_up_to_date_hides_nothing(tmp_path, kind, subtype):
    stereo, path = np.stack([tone(400, 3), tone(400, 3)], axis=1), tmp_path / f"a.{kind}"
    soundfile.write(path, stereo, 16_000, subtype, format=kind)
    whole, expected = path.read_bytes(), read_sound(path)[:]
    soundfile.write(path, stereo[:8000], 16_000, subtype, format=kind)
    path.write_bytes(path.read_bytes() + whole[path.stat().st_size :])
    np.testing.assert_allclose(read_sound(path)[:], expected, atol=1e-6)


def test_sound_past_a_stale_header_that_cannot_be_read_is_named(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", tone(400), 16_000, "MS_ADPCM")
    path.write_bytes(path.read_bytes() + path.read_bytes()[-4096:])
    assert "goes on after 2.0 s" in open_recording(path).warnings[0]


def test_what_follows_the_sound_of_a_wav_is_not_taken_for_more(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", tone(400), 16_000)
    path.write_bytes(path.read_bytes() + b"iXML" + struct.pack("<I", 5000) + b"x" * 5000)
    recording = open_recording(path)
    assert len(recording.sound) == 32_000 and not recording.warnings


@pytest.mark.parametrize(
    ("suffix", "options"),
    [
        (".mkv", {}),
        (".webm", {}),
        (".mp4", {"movflags": "frag_keyframe+empty_moov", "frag_duration": "3000000"}),
        (".avi", {}),
        (".flv", {}),
        (".wav", {}),
        (".aiff", {}),
        (".mp3", {}),
    ],
)
def test_a_file_that_was_cut_short_gives_what_it_has_and_a_warning(tmp_path, suffix, options):
    path = tmp_path / f"a{suffix}"
    whole = piece(path, 1, seconds=6, picture_seconds=6, **options)
    assert not open_recording(path).warnings
    path.write_bytes(whole[: len(whole) * 2 // 3])
    recording = open_recording(path)
    assert 2.9 < len(recording.sound) / 16_000 < 5.5 and recording.sound[8000:44_000].std() > 0.2
    assert "cut short" in recording.warnings[0]


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_a_damaged_packet_moves_nothing_after_it(tmp_path, suffix):
    wave = np.random.default_rng(0).normal(0, 0.1, 96_000)
    path = save(tmp_path / f"a{suffix}", Track(np.convolve(wave, np.hanning(9))[:96_000], "aac", 48_000))
    clean, data = read_sound(path)[:], bytearray(path.read_bytes())
    with av.open(path) as container:
        packet = bytes(list(container.demux())[20])
    start = data.index(packet)
    data[start : start + len(packet)] = b"\xff" * len(packet)
    path.write_bytes(data)
    recording = open_recording(path)
    assert si_sdr(recording.sound[16_000:], clean[16_000:]) > 15 and "damaged" in recording.warnings[0]


def test_a_second_picture_is_named(tmp_path):
    picture = Picture([np.zeros((16, 16, 3), np.uint8)] * 5)
    (warning,) = open_recording(save(tmp_path / "a.mkv", picture, picture, Track(tone(400), "flac"))).warnings
    assert "several video streams" in warning
