"""Who gets which voice. Faces are really drawn, tracked and matched; only the separator is known to be right."""

import numpy as np
import pytest
from scenes import Picture, Track, actor, assert_voices, default_pipeline, film, knowing, save, save_scene, voices

from lipsplit import Clip
from lipsplit.associate import chunks
from lipsplit.errors import InputError
from lipsplit.faces.people import is_passer_by
from lipsplit.media.wav import write_wav
from lipsplit.types import SAMPLE_RATE, FaceTrack, Person

BOTH = [actor(0, 6, (0.2, 4.5)), actor(1, 6, (1.5, 5.8))]


@pytest.fixture
def separate(tmp_path):
    def separate(actors, streams=None, enrol=None, **filming):
        streams = voices(actors) if streams is None else streams
        video = save_scene(tmp_path / "scene.mkv", actors, **filming)
        return knowing(streams).separate(video, enrol=enrol)

    return separate


def test_voices_keep_their_files_through_pauses_and_chunks(separate, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_FRAMES", 150)
    monkeypatch.setattr(chunks, "CONTEXT_FRAMES", 50)
    actors = [actor(0, 18, (0.2, 4), (10, 14)), actor(1, 18, (2, 5), (12, 17.5))]
    result = separate(actors)
    assert_voices(result.faces, voices(actors))
    assert result.other is None and not result.crowded
    assert min(face.confidence for face in result.faces) > 0.9
    turns = result.faces[0].turns
    assert [turns[0].start, turns[-1].end] == pytest.approx([0.2, 14], abs=0.4)


def test_a_face_that_never_talks_is_silent_and_the_unseen_voice_is_other(separate):
    actors = [BOTH[0], actor(2, 6), BOTH[1]]
    result = separate(actors, voices(BOTH), places=lambda _: [0.25, 0.75, None])
    assert_voices([*result.faces, result.other], voices(actors))


def test_a_poster_gets_no_voice(tmp_path):
    images = list(film(BOTH))
    for image in images:
        image[:, 240:] = images[60][:, 240:]
    video = save(tmp_path / "a.mkv", Picture(images, options={"qp": "0"}), Track(voices(BOTH).sum(0), "flac"))
    result = knowing(voices(BOTH)).separate(video)
    assert_voices([*result.faces, result.other], [BOTH[0][1].wave, 0 * BOTH[0][1].wave, BOTH[1][1].wave])


def test_a_passer_by_gets_no_file(separate):
    result = separate(
        [*BOTH, actor(2, 6)], voices(BOTH), places=lambda time: [0.15, 0.85, 0.5 if 2 < time < 3 else None]
    )
    assert_voices(result.faces, voices(BOTH))


@pytest.mark.parametrize(
    ("seen", "recorded", "passes"), [(1, 3, False), (1, 9, True), (60, 3600, True), (600, 3600, False)]
)
def test_who_is_a_passer_by_depends_on_the_recordings_length(seen, recorded, passes):
    assert is_passer_by(Person([FaceTrack.from_landmarks([None] * 25 * seen)]), 25 * recorded) == passes


def test_a_lone_voice_that_the_separator_split_is_whole(separate):
    (wave,) = voices(BOTH[:1])
    low = np.convolve(wave, np.hanning(15) / np.hanning(15).sum(), "same")
    result = separate(BOTH[:1], np.stack([low, wave - low]))
    assert_voices(result.tracks, [wave], least_db=25)


def test_a_swap_inside_a_window_is_repaired(separate):
    actors = [actor(0, 8, (0.1, 7.9)), actor(1, 8, (0.1, 7.9))]
    streams = voices(actors)
    streams[:, 4 * SAMPLE_RATE :] = streams[::-1, 4 * SAMPLE_RATE :].copy()
    assert_voices(separate(actors, streams).faces, voices(actors), least_db=10)


def test_people_who_change_sides_at_a_cut_keep_their_files(separate):
    result = separate(BOTH, places=lambda time: [0.25, 0.75] if time < 3 else [0.75, 0.25])
    assert_voices(result.faces, voices(BOTH))


def test_flashes_and_changes_of_light_make_no_new_people(tmp_path):
    light = np.repeat([(1, 1, 1), (1.6, 1.6, 1.6), (0.4, 0.4, 0.4), (0, 0, 0), (1.1, 0.9, 0.6)], [40, 2, 50, 8, 50], 0)
    images = [(image * gain).clip(0, 255).astype(np.uint8) for image, gain in zip(film(BOTH), light, strict=True)]
    video = save(tmp_path / "a.mkv", Picture(images), Track(voices(BOTH).sum(0), "flac"))
    assert_voices(knowing(voices(BOTH)).separate(video).faces, voices(BOTH))


def test_a_late_face_is_not_shifted_in_time(separate):
    actors = [actor(0, 8, (0.2, 6)), actor(1, 8, (3.5, 7.8))]
    result = separate(actors, places=lambda time: [0.25, 0.75 if time >= 3 else None])
    assert_voices(result.faces, voices(actors))
    assert result.faces[1].seen[0].start == pytest.approx(3, abs=0.25)


def test_someone_who_leaves_and_returns_is_one_person_and_keeps_talking_unseen(separate):
    actors = [actor(0, 12, (0.2, 11.8)), actor(1, 12, (0.5, 3.5), (5, 7), (8.5, 11.5))]
    result = separate(actors, places=lambda time: [0.25, None if 4 < time < 8 else 0.75])
    assert_voices(result.tracks, voices(actors))


def test_three_people_share_two_streams(separate):
    actors = [actor(0, 12, (0.2, 3.5)), actor(1, 12, (2, 9)), actor(2, 12, (6.5, 11.8))]
    first, second, third = voices(actors)
    result = separate(actors, np.stack([first + third, second]))
    assert_voices(result.tracks, voices(actors))
    assert not result.crowded


def test_three_at_once_are_reported(separate):
    actors = [actor(number, 6, (0.1, 5.9)) for number in range(3)]
    first, second, third = voices(actors)
    crowded = separate(actors, np.stack([first + third, second])).crowded
    assert sum(end - start for start, end in crowded) > 2


def test_faces_of_three_percent_of_the_width_are_followed(separate):
    actors = [actor(0, 3, (0.1, 2.4)), actor(1, 3, (0.6, 2.9))]
    assert_voices(separate(actors, size=(1920, 1080), face_width=58).faces, voices(actors))


@pytest.mark.parametrize("lag", [-45, 7, 25])
def test_a_picture_out_of_step_is_found_and_the_sound_is_not_moved(tmp_path, lag):
    images = list(film(BOTH))
    images = [images[np.clip(index - lag, 0, len(images) - 1)] for index in range(len(images))]
    video = save(tmp_path / "a.mkv", Picture(images), Track(voices(BOTH).sum(0), "flac"))
    result = knowing(voices(BOTH)).separate(video)
    assert_voices(result.faces, voices(BOTH))
    assert [face.lag_frames for face in result.faces] == pytest.approx([lag, lag], abs=2)
    assert ("ahead of" if lag > 0 else "behind") in result.warnings[0]


def test_enrolments_name_a_face_and_an_unseen_voice(separate, tmp_path):
    enrol = {"Host": tmp_path / "host.wav", "Caller": tmp_path / "caller.wav"}
    for number, path in enumerate(enrol.values()):
        write_wav(path, actor(number, 12, (0, 12))[1].wave[7 * SAMPLE_RATE :])
    result = separate(BOTH, enrol=enrol, places=lambda _: [0.5, None])
    assert [(track.label, track.name) for track in result.tracks] == [("face1", "Host"), ("voice1", "Caller")]
    assert_voices(result.tracks, voices(BOTH))


def test_with_no_face_the_voices_are_unassigned(separate):
    result = separate(BOTH, places=lambda _: [None, None])
    assert not result.assigned and [track.file for track in result.tracks] == ["voice1.wav", "voice2.wav"]
    np.testing.assert_allclose(sum(track.audio for track in result.tracks), voices(BOTH).sum(0), atol=0.01)


@pytest.mark.parametrize("gain", [0, 1e-3, 30])
@pytest.mark.parametrize("seconds", [0.02, 0.6])
def test_silent_faint_clipped_and_short_recordings_give_tracks_as_long(tmp_path, gain, seconds):
    wave = (gain * BOTH[0][1].wave[8000:][: round(seconds * SAMPLE_RATE)]).clip(-1, 1)
    images = list(film(BOTH[:1]))[12:][: max(round(seconds * 25), 1)]
    result = default_pipeline().separate(save(tmp_path / "a.mkv", Picture(images), Track(wave, "pcm_f32le")))
    result.save(tmp_path / "out", video=True)
    assert len(result.faces) == 1 and len(result.faces[0].audio) == len(images) * 640
    assert np.isfinite(result.faces[0].audio).all()
    assert gain or (result.faces[0].silent and not result.faces[0].audio.any())


def test_the_order_of_a_clips_faces_is_the_order_of_its_tracks(separate):
    faces = [person.span(0, 150) for person in separate(BOTH).people][::-1]
    pipeline, clip = knowing(voices(BOTH)), Clip(voices(BOTH).sum(0), faces)
    for result in (pipeline.separate(clip), *pipeline.separate_talkers([clip])):
        assert_voices(result.faces, voices(BOTH)[::-1])


@pytest.mark.parametrize("mixture", [np.zeros((2, 100)), np.zeros(0), np.zeros(9, np.int16), np.array([np.nan])])
def test_a_clip_refuses_what_is_not_mono_sound(mixture):
    with pytest.raises(InputError, match="mixture"):
        Clip(mixture)


def test_music_is_nobodys_turn(tmp_path):
    talker = actor(0, 6, (0.2, 3))
    time = np.arange(6 * SAMPLE_RATE) / SAMPLE_RATE
    music = sum(0.04 * np.sin(2 * np.pi * hz * 2 ** (time // 0.5 % 3 / 6) * time) for hz in (220, 277, 330))
    streams = np.stack([talker[1].wave + music * (time > 3.5), music * (time < 3)]).astype(np.float32)
    result = knowing(streams).separate(
        save(tmp_path / "a.mkv", Picture(list(film([talker]))), Track(streams.sum(0), "pcm_f32le"))
    )
    assert result.other is None and result.faces[0].turns[-1].end < 3.6


def test_a_poor_separation_lowers_the_confidence(separate):
    actors = [actor(number, 4, (0.1, 3.9)) for number in range(2)]
    first, second = voices(actors)
    blended = np.stack([0.62 * first + 0.38 * second, 0.38 * first + 0.62 * second])
    poor, good = ([face.confidence for face in separate(actors, streams).faces] for streams in (blended, None))
    assert max(poor) < 0.9 < min(good)


def test_a_talker_far_under_another_keeps_their_voice(tmp_path):
    actors = [actor(0, 4, (0.6, 3.4)), actor(1, 4, (0.1, 3.9))]
    streams = voices(actors) * np.float32([[0.1], [1]])
    video = save(tmp_path / "a.mkv", Picture(list(film(actors))), Track(streams.sum(0), "pcm_f32le"))
    assert_voices(knowing(streams).separate(video).faces, streams)
