"""Speech on any channel or stream is heard once, and what is not speech stays out."""

import numpy as np
import pytest
from av.stream import Disposition
from scenes import Track, actor, save

from lipsplit.media.audio import read_sound
from lipsplit.media.recording import open_recording
from lipsplit.media.selection import Selection
from lipsplit.metrics.si_sdr import si_sdr

A, B = actor(0, 6, (0.2, 3.4))[1].wave, actor(1, 6, (2.6, 5.8))[1].wave
TIME = np.arange(len(A)) / 16_000
MUSIC = sum(0.03 * np.sin(2 * np.pi * hz * TIME) for hz in (196, 247, 294, 392, 494))
SILENCE = 0 * A


def track(*channels, **labels):
    return Track(np.stack(channels, axis=1), "pcm_f32le", **labels)


def shares(sound, *sources):
    """The gain of each source in the sound."""
    return np.linalg.lstsq(np.stack(sources, axis=1), sound[:][: len(A)])[0]


@pytest.mark.parametrize(
    ("tracks", "used"),
    [
        ([track(A), track(B)], (1, 2)),
        ([track(A + 0.3 * B), track(B + 0.3 * A)], (1, 2)),
        ([track(A, A), track(SILENCE), track(B, B)], (1, 3)),
        ([track(SILENCE), track(A + B)], (2,)),
        ([track(MUSIC), track(A + B)], (2,)),
        ([track(A + B), track(MUSIC)], (1,)),
        ([track(A + B), track(3 * np.roll(A + B, 700))], (1,)),
        ([track(A + B), track(A)], (1,)),
        ([track(A + B), track(A), track(B)], (2, 3)),
        ([track(A), track(A + B), track(B)], (1, 3)),
    ],
)
def test_each_voice_is_heard_once_whatever_streams_it_is_on(tmp_path, tracks, used):
    recording = open_recording(save(tmp_path / "a.mka", *tracks))
    first, second, music = shares(recording.sound, A, B, MUSIC)
    assert recording.audio_streams == used and 0.4 < first / second < 2.5 and first > 0.5 and abs(music) < 0.01
    assert [warning.split()[2] for warning in recording.warnings] == [
        str(number) for number in range(1, len(tracks) + 1) if number not in used
    ]


@pytest.mark.parametrize(
    ("labels", "reason"),
    [
        ({"metadata": {"language": "fra"}}, "another language (fra)"),
        ({"metadata": {"title": "Director's Commentary"}}, "Director's Commentary"),
        ({"disposition": Disposition.comment}, "commentary"),
        ({"disposition": Disposition.visual_impaired}, "description"),
    ],
)
def test_an_alternative_stream_is_named_and_left_out_unless_asked_for(tmp_path, labels, reason):
    path = save(tmp_path / "a.mka", track(A, metadata={"language": "eng"}), track(B, **labels))
    recording = open_recording(path)
    assert si_sdr(recording.sound[:], A) > 40 and reason in recording.warnings[0]
    chosen = open_recording(path, Selection(audio_stream=2))
    assert si_sdr(chosen.sound[:], B) > 40 and not chosen.warnings


@pytest.mark.parametrize("decibels", [-15, -31, -60])
@pytest.mark.parametrize("streams", [False, True])
def test_a_quiet_voice_is_brought_within_reach(tmp_path, decibels, streams):
    quiet = B * 10 ** (decibels / 20)
    sound = read_sound(save(tmp_path / "a.mka", *([track(A), track(quiet)] if streams else [track(quiet, A)])))
    first, second = shares(sound, A, B)
    assert 0.2 < second / first < 0.5 and len(sound.microphones) == 2


@pytest.mark.parametrize("guest_first", [False, True])
def test_a_guest_with_one_sentence_and_the_hosts_bleed_keep_their_microphones(tmp_path, guest_first):
    host, guest = np.tile(A, 12), np.zeros(12 * len(A))
    guest[len(A) : 2 * len(A)] = B * (TIME > 4)
    tracks = [track(host + 0.3 * guest), track(guest + 0.3 * host)]
    sound = read_sound(save(tmp_path / "a.mka", *tracks[:: -1 if guest_first else 1]))
    assert sound.streams == (1, 2) and len(sound.microphones) == 2


def test_hiss_and_crosstalk_in_an_unused_channel_are_not_raised(tmp_path):
    unused = 0.003 * (A + B) + np.random.default_rng(0).normal(0, 3e-4, len(A))
    sound = read_sound(save(tmp_path / "a.wav", track(A + B, unused)))
    assert si_sdr(sound[:], A + B) > 30 and not sound.microphones


@pytest.mark.parametrize(
    "channels",
    [
        (MUSIC, MUSIC, A + B, MUSIC, MUSIC, MUSIC),
        (MUSIC + 0.2 * A, MUSIC + 0.2 * B, A + B, SILENCE, MUSIC, MUSIC),
        (A + B, A + B, SILENCE, SILENCE, MUSIC, MUSIC),
        (MUSIC, MUSIC, A, SILENCE, MUSIC, B),
        (SILENCE, A, SILENCE, B, SILENCE, SILENCE),
        (MUSIC, MUSIC, A, B),
    ],
)
def test_surround_sound_is_taken_from_where_its_dialogue_is(tmp_path, channels):
    assert si_sdr(read_sound(save(tmp_path / "a.wav", track(*channels)))[:], A + B) > 30


@pytest.mark.parametrize("offset", [0.03, -0.3, np.linspace(0.02, 0.03, len(A)), 0.05 * (TIME >= 3)])
def test_a_dc_offset_changes_nothing(tmp_path, offset):
    clean = read_sound(save(tmp_path / "clean.wav", track(A)))[:]
    assert np.std(read_sound(save(tmp_path / "a.wav", track(A + offset)))[:] - clean) < 0.01 * clean.std()


def test_the_original_is_the_same_downmix_at_the_sources_rate(tmp_path):
    high = [np.fft.irfft(np.fft.rfft(wave), 3 * len(A)) * 3 for wave in (A, 0.02 * B)]
    tracks = track(high[0] + 0.1, high[0], rate=48_000), track(high[1], rate=48_000)
    recording = open_recording(save(tmp_path / "a.mka", *tracks))
    mono, rate = recording.original()
    assert rate == 48_000 and si_sdr(mono[:][::3], recording.sound[:]) > 25
    np.testing.assert_allclose(recording.original(mono=False)[0][:][:, 1], sum(high), atol=1e-6)


def test_two_views_of_the_same_voices_are_not_a_microphone_each(tmp_path):
    bright = 3 * np.diff(np.roll(A + B, 90), prepend=0)
    assert not read_sound(save(tmp_path / "a.wav", track(A + B, bright))).microphones
