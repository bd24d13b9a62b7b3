import numpy as np
import pytest

from lipsplit.data.augment.video import KINDS, degrade


def face(*colours):
    """Every frame is different, and its landmarks tell which it is."""
    frames = np.random.default_rng(0).integers(1, 255, (100, 96, 96, *colours), np.uint8)
    return frames, np.full((100, 68, 2), 40, np.float32) + np.arange(100, dtype=np.float32)[:, None, None] / 10


@pytest.mark.parametrize("colours", [(), (3,)])
@pytest.mark.parametrize(
    ("kind", "weakest", "strongest"),
    [
        ("blackout", 20, 80),
        ("occlusion", 30, 50),
        ("whiteout", 10, 50),
        ("noise", 0, 50),
        ("blur", 0, 50),
        ("freeze", 2, 29),
    ],
)
def test_one_span_of_the_challenges_length_is_spoilt(colours, kind, weakest, strongest):
    frames, landmarks = face(*colours)
    for strength, length in ((0, weakest), (1, strongest)):
        spoilt, _ = degrade(frames, landmarks, np.random.default_rng(1), kind, strength)
        changed = np.flatnonzero((spoilt != face(*colours)[0]).reshape(100, -1).any(1))
        assert len(changed) == length and (np.diff(changed) == 1).all()
    np.testing.assert_array_equal(frames, face(*colours)[0])


@pytest.mark.parametrize("kind", ["freeze", "desync"])
def test_landmarks_move_in_time_with_their_frames(kind):
    frames, landmarks = face()
    spoilt, moved = degrade(frames, landmarks, np.random.default_rng(1), kind, 1)
    shown = np.round(10 * (moved[:, 0, 0] - 40)).astype(int)
    np.testing.assert_array_equal(spoilt, frames[shown])
    assert np.abs(shown - np.arange(100)).max() == {"freeze": 29, "desync": 10}[kind]


def test_any_draw_works_on_a_single_frame_with_its_mouth_out_of_the_picture():
    frames, landmarks = face(3)
    for seed, kind in enumerate([*KINDS, None, None]):
        assert degrade(frames[:1], landmarks[:1] + 500, np.random.default_rng(seed), kind)[0].shape == (1, 96, 96, 3)
