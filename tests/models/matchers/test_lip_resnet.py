"""Recorded values: modelscope/ClearerVoice-Studio @6b3774d, run as by_name.py describes."""

import pytest
import torch
from by_name import fill_by_name, noise, summary

from lipsplit.models.matchers.lip_resnet import LipResNet


def test_the_lip_resnet_matches_its_authors():
    model = LipResNet().eval()

    assert sum(parameter.numel() for parameter in model.parameters()) == 11_185_088
    assert fill_by_name(model) == "e090f63e6004"
    output = model(noise(1, 1, 3, 112, 112), torch.ones(1, 3, dtype=torch.bool))
    assert summary(output) == pytest.approx([0.00367, 0.00128, 0.08033, 165.537], rel=1e-4, abs=2e-5)
