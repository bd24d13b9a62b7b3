"""Recorded values: face-alignment 1.5.0, run as by_name.py describes."""

import pytest
import torch
from by_name import filled, noise, probes

from lipsplit.models.fan import FAN


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def test_fan_matches_upstream():
    model = filled(FAN(), "a56277e9ad7a", 23_820_176)
    assert probes(model(noise(1, 3, 64, 64))) == [-44.1713, -63.5586, -87.1708, 1211810]
