import numpy as np
import pytest
import torch
from torchaudio.functional import melscale_fbanks

from lipsplit.models.frontends.mel import MelPower
from lipsplit.models.frontends.slaney import slaney_filters


@pytest.mark.filterwarnings("ignore:At least one mel filterbank")
@pytest.mark.parametrize(
    ("size", "bands", "low", "high"), [(321, 120, 0, 8000), (4096, 512, 0, 8000), (800, 80, 55, 7600)]
)
def test_slaney_filters_are_torchaudios(size, bands, low, high):
    # Every second bin of an FFT of twice the size, since torchaudio takes the size to be even.
    expected = melscale_fbanks(size + 1, low, high, bands, 16_000, "slaney", "slaney")[::2].T
    np.testing.assert_allclose(slaney_filters(size, bands, low, high), expected, atol=1e-5)


def test_mel_filters_are_torchaudios():
    expected = melscale_fbanks(201, 100, 7000, 64, 16_000)
    torch.testing.assert_close(MelPower(64, 100, 7000).filters, expected, atol=1e-5, rtol=0)
