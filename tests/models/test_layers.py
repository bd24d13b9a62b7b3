import pytest
import torch
from by_name import noise

from lipsplit.models.enhancers.mossformergan import MossFormerGAN
from lipsplit.models.separators.tfgridnet import TFGridNet
from lipsplit.models.separators.tiger import Tiger


@pytest.mark.parametrize(
    ("network", "shape"),
    [
        (lambda: Tiger(8, 8, repeats=1, depth=3), (1, 900)),
        (lambda: TFGridNet(blocks=0, channels=4), (1, 900)),
        (lambda: MossFormerGAN(16, blocks=0), (900,)),
    ],
)
@torch.no_grad()
def test_the_spectra_given_to_istft_are_real_at_0_hz_and_nyquist(monkeypatch, network, shape):
    given, istft = [], torch.istft
    monkeypatch.setattr(torch, "istft", lambda spectra, *a, **k: istft(given.append(spectra) or spectra, *a, **k))
    network().eval()(noise(*shape))
    (spectra,) = given
    assert not spectra.imag[..., [0, -1], :].any()
    assert spectra.imag[..., [1, -2], :].any()
