"""Recorded values: clearvoice 0.1.2, run as by_name.py describes."""

import pytest
import torch
from by_name import filled, noise, probes

from lipsplit.models.enhancers.mossformergan import MossFormer, MossFormerGAN


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def test_mossformergan_matches_upstream_from_wave_to_wave():
    model, wave = filled(MossFormerGAN(), "f65ae95236bf", 3_128_639), noise(1250)
    assert probes(model(wave / wave.square().mean().sqrt())) == [-0.202311, -0.0334113, -0.167866, 129.381]


def test_mossformer_matches_upstream_on_long_rows():
    assert probes(filled(MossFormer(64))(noise(3, 600, 64))) == [1.64707, 0.0391634, 0.652414, 106154.0]
