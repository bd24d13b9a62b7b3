"""One person gets one file, and two people never share one."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import Picture, Track, actor, assert_voices, film, knowing, save, voices

from lipsplit.faces.likeness import face_descriptor, face_distances

FIRST, SECOND = actor(0, 8, (0.2, 1.9), (4.1, 5.9)), actor(1, 8, (2.1, 3.9), (6.1, 7.9))


def look(rgb):
    return face_descriptor(cv2.cvtColor(rgb.astype(np.float32), cv2.COLOR_RGB2Lab))[None]


@given(st.integers(0, 2**32), st.tuples(*[st.floats(0.6, 1.1)] * 3), st.floats(0.8, 1.25), st.booleans())
def test_light_and_mirroring_change_a_face_far_less_than_another_face_does(seed, gains, gamma, mirrored):
    face, other = np.random.default_rng(seed).uniform(0.1, 0.9, (2, 4, 4, 3)).repeat(4, 1).repeat(4, 2)
    relit = (face[:, ::-1] if mirrored else face) ** gamma * gains
    assert face_distances(look(face), look(relit)) < 0.3
    assert face_distances(look(face), look(other)) > 0.6


def test_each_keeps_one_file_through_cuts_reframing_and_another_light(tmp_path):
    def shot(talker, number, width, light):
        images = list(film([talker], face_width=width))[50 * number :][:50]
        return [(image * light).astype(np.uint8) for image in images]

    warm, cold = (0.8, 0.65, 0.5), (0.6, 0.7, 0.9)
    images = shot(FIRST, 0, 90, 1) + shot(SECOND, 1, 90, 1) + shot(FIRST, 2, 120, warm) + shot(SECOND, 3, 65, cold)
    truth = voices([FIRST, SECOND])
    result = knowing(truth).separate(save(tmp_path / "a.mkv", Picture(images), Track(truth.sum(0), "flac")))
    assert_voices(sorted(result.tracks, key=lambda track: track.turns[0].start), truth)


@pytest.mark.parametrize("lag", [0, 1])
def test_a_mirror_image_does_not_halve_a_voice(tmp_path, lag):
    talker = actor(0, 4, (0.2, 3.8))
    images = list(film([talker], size=(240, 270)))
    mirrored = [np.hstack([image, images[max(index - lag, 0)][:, ::-1]]) for index, image in enumerate(images)]
    (wave,) = voices([talker])
    result = knowing(np.stack([wave, 0 * wave])).separate(
        save(tmp_path / "a.mkv", Picture(mirrored), Track(wave, "flac"))
    )
    assert_voices(result.tracks, [wave])
