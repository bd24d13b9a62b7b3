"""With a microphone each, a voice is at least as clean as in its own microphone."""

from dataclasses import replace

import numpy as np
import pytest
import soundfile
import torch
from scenes import KnownSeparator, Picture, Track, actor, default_pipeline, film, save

from lipsplit.media.recording import open_recording
from lipsplit.metrics.si_sdr import si_sdr
from lipsplit.separate import microphones
from lipsplit.separate.bleed import without_bleed
from lipsplit.separate.windows import Windowing

A, B = actor(0, 6, (0.2, 4.0))[1].wave, actor(1, 6, (1.6, 5.8))[1].wave
BLEED = 10 ** (-10 / 20)


def one_voice(mixtures):
    return torch.stack([mixtures, 0 * mixtures], 1)


def streams_of(path, *channels, network=one_voice):
    recording = open_recording(save(path, Track(np.stack(channels, axis=1), "pcm_f32le")))
    streams = microphones.microphone_streams(recording, replace(default_pipeline().separator, model=network))
    return streams and streams.sound[:].T


def across_a_room(wave, seed):
    response = np.random.default_rng(seed).normal(0, 0.02, 2400) * np.exp(-np.arange(2400) / 500)
    response[:50], response[50 + seed] = 0, 1
    return BLEED * np.convolve(wave, response / np.linalg.norm(response))[: len(wave)]


@pytest.mark.parametrize(("path", "least_db"), [(lambda wave, _: BLEED * wave, 25), (across_a_room, 18)])
@pytest.mark.parametrize("gain", [1, 0.1])
def test_bleed_is_cancelled_through_every_block(tmp_path, monkeypatch, path, least_db, gain):
    monkeypatch.setattr(microphones, "BLOCKS", Windowing(4, 0.5))
    streams = streams_of(tmp_path / "a.wav", A + path(B, 1), gain * (B + path(A, 2)))
    for voice in (A, B):
        assert max(si_sdr(stream, voice) for stream in streams) > least_db


def test_microphones_without_bleed_and_a_lone_talker_pass_unchanged():
    np.testing.assert_array_equal(without_bleed(np.stack([A, B])), [A, B])
    host, guest = without_bleed(np.stack([A, across_a_room(A, 1)], dtype=np.float32))
    assert si_sdr(host, A) > 60 and guest.std() < 0.01 * A.std()


def test_three_microphones_share_the_two_streams_turn_by_turn(tmp_path):
    turns = (0.2, 2.2), (1.4, 4.4), (3.4, 5.8)
    voices = np.stack([actor(number, 6, turn)[1].wave for number, turn in enumerate(turns)])
    streams = streams_of(tmp_path / "a.wav", *(voices + 0.2 * (voices.sum(0) - voices)))
    for voice, (start, end) in zip(voices, turns, strict=True):
        turn = slice(round(start * 16_000), round(end * 16_000))
        assert max(si_sdr(stream[turn], voice[turn]) for stream in streams) > 18


def test_channels_that_people_share_are_left_to_the_separator(tmp_path):
    first, second = actor(0, 8, (0.2, 4.0))[1].wave, actor(1, 8, (0.8, 3.8))[1].wave
    third, middle = actor(2, 8, (4.5, 7.8))[1].wave, actor(1, 8, (4.1, 5.6))[1].wave
    known = KnownSeparator(np.stack([first + third, second]))
    assert streams_of(tmp_path / "two_on_the_left.wav", first + second, third, network=known) is None
    late = actor(2, 8, (5.8, 7.8))[1].wave
    assert streams_of(tmp_path / "one_in_the_middle.wav", first + 0.7 * middle, late + 0.7 * middle) is None
    assert streams_of(tmp_path / "nearly_mono.wav", A + 0.8 * B, B + 0.8 * A) is None


def test_each_face_gets_its_own_microphone_in_the_saved_tracks(tmp_path):
    actors = actor(0, 6, (0.2, 4.0)), actor(1, 6, (1.6, 5.8))
    tracks = Track(B + across_a_room(A, 1), "flac"), Track(A + across_a_room(B, 2), "flac")
    video = save(tmp_path / "a.mkv", Picture(list(film(actors))), *tracks)
    pipeline = default_pipeline()
    replace(pipeline, separator=replace(pipeline.separator, model=one_voice)).separate(video).save(tmp_path, page=False)
    for name, voice in ("face1", A), ("face2", B):
        assert si_sdr(soundfile.read(tmp_path / f"{name}.wav")[0], voice) > 18
