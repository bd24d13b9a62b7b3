"""Files as they really come give the same sound and picture as a clean one, or a message with the cause."""

import io
from fractions import Fraction

import av
import numpy as np
import pytest
import soundfile
from av.stream import Disposition
from scenes import Picture, Track, save

from lipsplit.errors import InputError
from lipsplit.media import container
from lipsplit.media.audio import read_sound
from lipsplit.media.recording import check_recording, open_recording
from lipsplit.media.selection import Selection
from lipsplit.media.video import VideoFrames
from lipsplit.metrics.si_sdr import si_sdr


def chirp(rate=16_000, seconds=2.0):
    """No shift in time leaves it like itself."""
    time = np.arange(round(rate * seconds)) / rate
    return (0.3 * np.sin(2 * np.pi * (200 * time + 250 * time**2))).astype(np.float32)


def clock(times, size=(64, 96)):
    """Pictures whose brightness tells their time, with a red corner at the top left."""
    images = [np.full((*size, 3), round(20 + 100 * time), np.uint8) for time in times]
    for image in images:
        image[:16, :16] = (255, 0, 0)
    return images


def times_of(frames):
    return np.array([(image[-8:, -8:].mean() - 20) / 100 for image in frames])


TWO_SECONDS = np.arange(50) / 25


@pytest.mark.parametrize(
    ("name", "picture", "sound", "rate"),
    [
        ("a.mp4", {}, "aac", 44_100),
        ("a.mp4", {"rate": 60}, "aac", 48_000),
        ("a.mov", {"rate": 15}, "pcm_s16le", 8_000),
        ("a.mp4", {"codec": "libx265", "pixels": "yuv420p10le"}, "aac", 16_000),
        ("a.webm", {"codec": "libvpx-vp9"}, "libopus", 48_000),
        ("a.mkv", {"rate": 30}, "flac", 22_050),
        ("a.avi", {"codec": "mpeg4"}, "pcm_s16le", 32_000),
        ("a.avi", {"options": {"bf": "2"}}, "pcm_s16le", 16_000),
        ("take:2 [final].MP4", {"times": np.cumsum([0] + [0.02, 0.05, 0.05] * 17).tolist()}, "aac", 16_000),
    ],
)
def test_codec_and_rate_make_no_difference(tmp_path, name, picture, sound, rate):
    times = picture.get("times") or np.arange(2 * picture.get("rate", 25)) / picture.get("rate", 25)
    path = save(tmp_path / name, Picture(clock(times), **picture), Track(chirp(rate), sound, rate))
    recording = open_recording(path)
    assert abs(len(recording.sound) - 32_000) < 1500
    assert si_sdr(recording.sound[:31_000], chirp()[:31_000]) > 20
    np.testing.assert_allclose(times_of(recording.picture.frames())[:48], TWO_SECONDS[:48], atol=0.055)


@pytest.mark.parametrize("name", ["a.mkv", "a.mov"])
def test_late_sound_stays_late(tmp_path, name):
    sound = read_sound(save(tmp_path / name, Picture(clock(TWO_SECONDS)), Track(chirp(), "pcm_s16le", start=0.4)))
    assert not sound[:6400].any()
    assert si_sdr(sound[6400:], chirp()) > 40


def test_a_late_picture_stays_late(tmp_path):
    path = save(tmp_path / "a.mkv", Picture(clock(TWO_SECONDS), start=0.4), Track(chirp(), "flac"))
    frames = list(VideoFrames(path).frames())
    assert not np.any(frames[:10]) and len(read_sound(path)) == 38_400
    np.testing.assert_allclose(times_of(frames[10:]), TWO_SECONDS, atol=0.03)


def test_a_broadcast_that_starts_at_any_time_keeps_sound_and_picture_together(tmp_path):
    streams = Picture(clock(TWO_SECONDS), start=1000), Track(chirp(48_000), "mp2", 48_000, start=1000)
    recording = open_recording(save(tmp_path / "a.ts", *streams))
    lag = np.correlate(recording.sound[:9000], chirp()[:8000]).argmax()
    assert lag < 320
    np.testing.assert_allclose(times_of(recording.picture.frames())[1:48], TWO_SECONDS[1:48], atol=0.05)


def test_a_gap_in_the_timestamps_is_silence(tmp_path):
    sound = read_sound(save(tmp_path / "a.mka", Track(chirp(), "pcm_s16le", missing=(0.5, 1.0))))
    expected = chirp()
    expected[8000:16_000] = 0
    np.testing.assert_allclose(sound[:], expected, atol=1e-4)


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_phone_held_any_way_gives_an_upright_picture(tmp_path, turns):
    lying = [np.rot90(image, -turns) for image in clock([0])]
    (image,) = VideoFrames(save(tmp_path / "a.mp4", Picture(lying, rotation=90 * turns))).frames()
    assert image.shape == (64, 96, 3) and image[4, 4, 0] > 200


def test_pixels_are_made_square(tmp_path):
    (image,) = VideoFrames(save(tmp_path / "a.mp4", Picture(clock([0]), pixel_shape=Fraction(4, 3)))).frames()
    assert image.shape == (64, 128, 3)


def test_interlacing_leaves_no_comb(tmp_path):
    combed = np.zeros((64, 96, 3), np.uint8)
    combed[::2] = 200
    path = save(tmp_path / "a.mp4", Picture([combed] * 2, options={"flags": "+ildct", "crf": "10"}))
    assert all(image.std() < 10 for image in VideoFrames(path).frames())


@pytest.mark.parametrize("gains", [(1, 0), (0, 1), (1, -1), (1, 1), (0, 0, 1, 0, 0, 0)])
def test_dead_inverted_and_surround_channels_keep_the_voice(tmp_path, gains):
    sound = read_sound(save(tmp_path / "a.wav", Track(chirp()[:, None] * gains, "pcm_f32le")))[:]
    assert si_sdr(sound, chirp()) > 60
    assert 0.99 < sound @ chirp() / (chirp() @ chirp()) < 1.2


def test_stream_and_channel_can_be_chosen(tmp_path):
    stereo = np.stack([chirp()[::-1], chirp()], axis=1)
    path = save(tmp_path / "a.mka", Track(0 * chirp(), "flac"), Track(stereo, "flac"))
    assert not read_sound(path, Selection(audio_stream=1))[:].any()
    assert si_sdr(read_sound(path, Selection(audio_stream=2, channel=2))[:], chirp()) > 60
    with pytest.raises(InputError, match="no audio stream 3, only 2"):
        check_recording(path, Selection(audio_stream=3))
    with pytest.raises(InputError, match="no channel 2, only 1"):
        check_recording(path, Selection(channel=2))


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_an_excerpt_is_that_part_of_the_whole(tmp_path, name):
    codec = "aac" if name == "a.mp4" else "pcm_s16le"
    path = save(tmp_path / name, Picture(clock(TWO_SECONDS), options={"g": "10", "bf": "0"}), Track(chirp(), codec))
    excerpt = open_recording(path, Selection(1.2, 1.8))
    assert si_sdr(excerpt.sound[:], read_sound(path)[19_200:28_800]) > 30
    np.testing.assert_allclose(times_of(excerpt.picture.frames())[:15], TWO_SECONDS[30:45], atol=0.03)
    with pytest.raises(InputError, match="from 9 s on"):
        read_sound(path, Selection(9))


def test_cover_art_is_not_a_picture(tmp_path):
    with av.open(tmp_path / "a.mp3", "w") as file:
        sound, art = file.add_stream("libmp3lame", 16_000, layout="mono"), file.add_stream("mjpeg")
        art.cctx.width, art.cctx.height, art.cctx.pix_fmt, art.disposition = (
            96,
            64,
            "yuvj420p",
            Disposition.attached_pic,
        )
        frame = av.AudioFrame.from_ndarray(chirp()[None], "flt", "mono")
        frame.sample_rate, frame.pts, frame.time_base = 16_000, 0, Fraction(1, 16_000)
        file.mux([*art.encode(av.VideoFrame.from_ndarray(clock([0])[0], "rgb24")), *art.encode(None)])
        file.mux([*sound.encode(frame), *sound.encode(None)])
    with av.open(tmp_path / "a.mp3") as file:
        assert len(file.streams.video) == 1
    recording = open_recording(tmp_path / "a.mp3")
    assert recording.picture is None and abs(len(recording.sound) - 32_000) < 1500
    assert np.correlate(recording.sound[:], chirp()[2000:30_000]).max() > 0.9 * np.square(chirp()[2000:30_000]).sum()


def test_a_file_object_reads_like_its_file(tmp_path):
    path = save(tmp_path / "a.mp4", Picture(clock(TWO_SECONDS)), Track(chirp()))
    recording = open_recording(io.BytesIO(path.read_bytes()))
    np.testing.assert_array_equal(recording.sound[:], read_sound(path)[:])
    assert len(list(recording.picture.frames())) == 50


def test_tags_in_another_encoding_do_no_harm(tmp_path):
    with soundfile.SoundFile(tmp_path / "a.wav", "w", 16_000, 1) as file:
        file.title = "cafe?"
        file.write(chirp())
    (tmp_path / "a.wav").write_bytes((tmp_path / "a.wav").read_bytes().replace(b"cafe?", b"caf\xe9\xff"))
    assert len(read_sound(tmp_path / "a.wav")) == 32_000


def test_samples_that_are_not_numbers_are_refused(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.concatenate([chirp(), [np.nan]]), 16_000, "FLOAT")
    with pytest.raises(InputError, match="not finite"):
        read_sound(tmp_path / "a.wav")


def test_a_playlist_opens_no_other_file(tmp_path):
    save(tmp_path / "private.wav", Track(chirp(), "pcm_s16le"))
    (tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile private.wav\n")
    with pytest.raises(InputError, match=r"a\.mp4"):
        read_sound(tmp_path / "a.mp4")


def test_the_limits_are_held_from_the_headers(tmp_path, monkeypatch):
    wide = save(tmp_path / "wide.mkv", Picture(clock([0], (16, 8200))), Track(chirp(), "flac"))
    with pytest.raises(InputError, match="8200x16, over the limit"):
        check_recording(wide)
    monkeypatch.setattr(container, "MAX_SECONDS", 1)
    with pytest.raises(InputError, match="longer than the limit"):
        check_recording(long := save(tmp_path / "long.flac", Track(chirp(), "flac")))
    assert len(read_sound(long, Selection(0.5, 1.25))) == 12_000
