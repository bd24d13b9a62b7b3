"""Run by test_second_device.py, which alone has the device."""

import numpy as np
import pytest
import torch
from scenes import actor, save_scene
from second_device import DEVICE

import lipsplit

pytestmark = pytest.mark.second_device


@pytest.mark.parametrize("mistake", [lambda x: x + torch.ones(2), lambda x: torch.ones(2)[x.long()], np.asarray])
def test_the_device_refuses_what_a_gpu_does(mistake):
    with pytest.raises((RuntimeError, TypeError)):
        mistake(torch.zeros(2, device=DEVICE))


def test_a_video_gives_the_voices_that_the_cpu_gives(tmp_path):
    video = save_scene(tmp_path / "talk.mp4", [actor(0, 2, (0.1, 1.5)), actor(1, 2, (0.5, 1.9))])
    away, here = (lipsplit.load(device=device, precision="fp32") for device in ("auto", "cpu"))

    assert away.separator.device == DEVICE
    found, expected = ([face.audio for face in pipeline.separate(video).faces] for pipeline in (away, here))
    assert len(found) == 2
    np.testing.assert_allclose(found, expected, atol=1e-4)
