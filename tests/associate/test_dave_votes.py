from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from dave_helpers import SHAPE, Fixed, Frames, meeting, talker
from hypothesis import given
from hypothesis import strategies as st

from lipsplit.associate.activity import stream_activity
from lipsplit.associate.costs import Costs
from lipsplit.associate.fusion import Vote, scaled_margin_fusion
from lipsplit.associate.talkers import assign_talkers, with_solo_voices
from lipsplit.associate.votes.keypoints import KeypointScorer
from lipsplit.associate.votes.speaker import SpeakerScorer
from lipsplit.associate.votes.sync import SyncScorer
from lipsplit.checkpoints import load_model
from lipsplit.data.corpora.challenge import challenge, read_landmarks
from lipsplit.data.sound_files import SoundFile
from lipsplit.errors import InputError, ModelError
from lipsplit.faces.aligned import ANCHORS, TEMPLATE, aligned_lower_faces
from lipsplit.faces.fan import MIRRORED, FanLandmarks
from lipsplit.media.video import VideoFrames
from lipsplit.models.matchers.syncnet import SyncNet
from lipsplit.separate.streams import Streams
from lipsplit.separate.windows import WindowBoundary
from lipsplit.types import SAMPLES_PER_FRAME, Clip, FaceTrack

CLIP, STREAMS = meeting(talker(0, 3, (0.1, 1.9)), talker(1, 3, (1.1, 2.9)))
UNSEEN = FaceTrack.from_landmarks([None] * CLIP.frames)
KEEP, SWAP = np.eye(2), 1 - np.eye(2)


def decide(votes, clip=CLIP, streams=STREAMS, boundaries=()):
    return assign_talkers(clip, Streams(streams.T, boundaries), votes, Costs())


def swapped(assignment):
    assert (assignment.owners == assignment.owners[:, :1]).all()
    return bool(assignment.owners[0, 0])


def scaled(scorer, name="vote", weight=1.0, scale=1.0):
    return Vote(name, scorer, weight, fusion=scaled_margin_fusion, scale=scale)


def margin(scorer, clip=CLIP, streams=STREAMS):
    assignment = decide([scaled(scorer)], clip, streams)
    return assignment.summaries[0].votes["vote"] * (-1 if swapped(assignment) else 1)


@given(st.lists(st.sampled_from([KEEP, SWAP, 0 * KEEP]), min_size=3, max_size=3))
def test_a_sure_voiceprint_loses_only_to_all_three_other_votes(others):
    opinions = zip([KEEP, *others], (3.0, 1.5, 1.0, 0.7), strict=True)
    votes = [scaled(Fixed(100 * values), str(weight), weight) for values, weight in opinions]
    assert swapped(decide(votes)) == all(values is SWAP for values in others)


def test_a_vote_says_its_weight_times_tanh_of_its_margin_over_its_scale():
    assignment = decide(
        [scaled(Fixed([[0.9, 0.5], [0.2, 0.1]]), weight=1.5, scale=0.6)], boundaries=[WindowBoundary(30, 0.0)]
    )
    assert not swapped(assignment)
    assert assignment.summaries[0].votes["vote"] == pytest.approx(1.5 * np.tanh((0.9 + 0.1 - 0.5 - 0.2) / 0.6))


def test_when_all_abstain_the_order_stays_with_no_confidence():
    assignment = decide([scaled(Fixed(SWAP, weight=0), name) for name in "ab"])
    assert not swapped(assignment)
    assert assignment.summaries[0].votes == {"a": 0, "b": 0}
    assert (assignment.confidence == 0.5).all()


def test_a_vote_that_is_not_finite_is_an_error():
    with pytest.raises(ModelError, match="not finite"):
        decide([scaled(Fixed(KEEP * np.nan))])


@pytest.fixture(scope="module")
def scorers(stand_ins):
    def network(name, role):
        return load_model(str(stand_ins / name), role).model

    return {
        "keypoints": KeypointScorer(),
        "voiceprint": SpeakerScorer(network("wespeaker", "speaker embedding")),
        "syncnet": SyncScorer(network("syncnet", "syncnet"), step_frames=5),
        "stable_syncnet": SyncScorer(network("stable_syncnet", "stable syncnet"), step_frames=16),
    }


@pytest.mark.parametrize("name", ["keypoints", "voiceprint", "syncnet", "stable_syncnet"])
def test_each_vote_has_no_favourite_stream_and_abstains_without_evidence(name, scorers):
    scorer = scorers[name]
    assert margin(scorer, streams=STREAMS[[1, 0]]) == pytest.approx(-(said := margin(scorer)), abs=1e-5)
    assert said != 0
    assert margin(scorer, replace(CLIP, faces=[UNSEEN, UNSEEN])) == 0
    assert margin(scorer, Clip(CLIP.mixture[:700], CLIP.faces), STREAMS[:, :700]) == 0
    assert np.isfinite(scorer.score(CLIP, 0 * STREAMS).values).all()


def test_keypoints_find_the_voice_whatever_the_size_of_the_face_and_from_one_face_alone():
    assert (said := margin(KeypointScorer())) > 0.5
    larger = [replace(face, landmarks=7 * face.landmarks + 100) for face in CLIP.faces]
    assert margin(KeypointScorer(), replace(CLIP, faces=larger), 0.01 * STREAMS) == pytest.approx(said, abs=1e-3)
    assert margin(KeypointScorer(), replace(CLIP, faces=[UNSEEN, CLIP.faces[1]])) > 0.2


def test_still_lips_abstain():
    assert margin(KeypointScorer(), replace(CLIP, faces=[talker(2, 3)[1], talker(3, 3)[1]])) == 0


def share_that_prefers_sound_in_step(scorer, shared, clips=None):
    leads = []
    for clip in challenge(shared / "data/challenge", "dev", [1], ["remix"]).train[:clips]:
        wave, face = SoundFile.open(clip.path.parent / "s1.wav")[:], read_landmarks(clip.path.parent / "s1.pkl")
        face = replace(face, source=VideoFrames(clip.path.parent / "s1.mp4"))
        leads.append(margin(scorer, Clip(wave, [face]), np.stack([wave, np.roll(wave, 5 * 640)])))
    return np.mean(np.array(leads) > 0)


def test_on_real_faces_keypoints_prefer_the_sound_in_step_to_the_same_sound_shifted(shared):
    assert share_that_prefers_sound_in_step(KeypointScorer(), shared) > 0.9


def solo_voices(clip, streams=STREAMS):
    return with_solo_voices(clip, stream_activity(streams.T, clip.mixture)).voices


def test_a_faces_context_is_the_mixture_where_it_alone_talks():
    for place, sample in enumerate(solo_voices(CLIP)):
        own = solo_voices(replace(CLIP, mixture=STREAMS[place]))[place]
        assert len(sample) > 8000
        np.testing.assert_allclose(sample, own, atol=1e-3)


def test_full_overlap_and_an_unseen_or_frozen_rival_give_no_context(scorers):
    overlapped, streams = meeting(talker(0, 2, (0, 2)), talker(1, 2, (0, 2)))
    assert margin(scorers["voiceprint"], overlapped, streams) == 0
    frozen = FaceTrack.from_landmarks([SHAPE] * CLIP.frames)
    for rival in (UNSEEN, frozen):
        assert solo_voices(replace(CLIP, faces=[CLIP.faces[0], rival])) == [None, None]


def test_an_enrolment_outranks_the_context(scorers):
    assert margin(scorers["voiceprint"], replace(CLIP, voices=list(STREAMS))) > 0
    assert margin(scorers["voiceprint"], replace(CLIP, voices=list(STREAMS[::-1]))) < 0


class Clock(SyncNet):
    """Reads the number of the frame from the sound and from the picture."""

    def __init__(self):
        super().__init__(1, crop={"size": 4, "scale": 0.1, "drop": 0, "smoothing_frames": 1, "colour": True})

    def audio_features(self, waves):
        return waves[:, ::SAMPLES_PER_FRAME, None]

    def encode_audio(self, columns, starts):
        return columns[:, starts]

    def encode_video(self, windows):
        return windows[:, 0, 0, 0, :1].float()


@given(st.integers(0, 20), st.integers(5, 40), st.integers(1, 5), st.integers(0, 60))
def test_sync_windows_pair_each_picture_with_its_own_sound_and_skip_lost_frames(start, frames, step, lost):
    pictures = np.arange(60, dtype=np.uint8)[:, None, None, None] * np.ones((64, 64, 3), np.uint8)
    face = FaceTrack.from_landmarks([None if frame == lost else SHAPE for frame in range(60)], Frames(pictures))
    wave = np.arange(start, start + frames, dtype=np.float32).repeat(SAMPLES_PER_FRAME)[:-7]

    evidence = SyncScorer(Clock(), step).score(Clip(wave, [face], start), np.stack([wave, wave + 2]))

    counted = evidence.weights[0, 0] > 0
    np.testing.assert_array_equal(evidence.values[:, 0, 0], [0 * counted, -2 * counted])
    distance = np.abs(np.arange(start, start + frames) - lost)
    assert counted[distance > 4].all() and not counted[distance == 0].any()


def test_a_pixel_vote_without_pictures_says_so(scorers):
    with pytest.raises(InputError, match="source of frames"):
        margin(scorers["stable_syncnet"], replace(CLIP, faces=[replace(face, source=None) for face in CLIP.faces]))


@pytest.mark.parametrize("turn", [1, 0.7 * np.exp(0.5j), 1.3 * np.exp(-0.3j)])
def test_a_face_is_aligned_whatever_its_tilt_and_size(turn):
    def placed(point):
        point = turn * (point - 105 - 140j) + 260 + 240j
        return point.real, point.imag

    landmarks, image = SHAPE.copy(), np.zeros((500, 500, 3), np.uint8)
    for points, place in zip(ANCHORS, TEMPLATE, strict=True):
        landmarks[points] = placed(place)
    cv2.circle(image, np.round(placed(70 + 210j)).astype(int), 4, (255, 0, 0), -1)

    (picture,), _ = aligned_lower_faces(FaceTrack.from_landmarks([landmarks], Frames(image[None])))

    assert np.argwhere(picture[..., 0] > 128).mean(0) == pytest.approx([210 / 280 * 256 - 128, 70 / 210 * 256], abs=1.5)


class RedSpot(torch.nn.Conv2d):
    """Puts every landmark where the picture is red."""

    def forward(self, images):
        return torch.nn.functional.avg_pool2d(images[:, :1], 4).expand(-1, 68, -1, -1)


@pytest.mark.parametrize("spot", [(20.3, 41.6), (44.0, 18.2)])
def test_fans_peaks_are_placed_in_the_picture_to_a_fraction_of_a_cell(spot):
    y, x = np.indices((64, 64))
    image = (255 * np.exp(-((x - spot[0]) ** 2 + (y - spot[1]) ** 2) / 18)[..., None] * [1, 0, 0]).astype(np.uint8)
    face = FaceTrack.from_landmarks([SHAPE, None, SHAPE], Frames(np.stack([image] * 3)))

    placed = FanLandmarks(RedSpot(1, 1, 1))(face)

    np.testing.assert_allclose(placed.landmarks[::2], np.broadcast_to(spot, (2, 68, 2)), atol=0.3)
    np.testing.assert_array_equal(placed.quality, [1, 0, 1])
    np.testing.assert_array_equal(MIRRORED[MIRRORED], range(68))
