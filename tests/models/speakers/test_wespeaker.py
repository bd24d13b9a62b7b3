"""Recorded values: wenet-e2e/wespeaker @dfa7419, run as by_name.py describes."""

import numpy as np
import torch
from by_name import fill_by_name, noise, probes
from corpus_helpers import voice as buzz
from torch.nn.utils.rnn import pad_sequence

from lipsplit.models.frontends.kaldi_fbank import KaldiFbank
from lipsplit.models.speakers.wespeaker import WeSpeakerResNet


def voice(seed, seconds=1.5):
    return buzz(seconds, 100 + 37 * seed, silence=0).astype(np.float32)


def test_fbank_matches_kaldi():
    features = KaldiFbank()(noise(1, 4000) * 3000 / 32768)
    assert features.shape == (1, 23, 80)
    assert probes(features) == [13.6639, 22.2061, 24.5285, 37513.7]


def test_wespeaker_matches_upstream():
    model = WeSpeakerResNet().eval()
    assert fill_by_name(model) == "a3d1f96b9676"
    assert sum(parameter.numel() for parameter in model.parameters()) == 6_634_336
    embedding = model.embed_features(noise(1, 50, 80), torch.ones(1, 50, dtype=torch.bool))
    assert probes(embedding) == [-0.07740, 0.21358, -0.19877, 49.2761]


def test_a_speaker_embedding_ignores_padding_and_gain_and_has_a_gradient():
    fill_by_name(model := WeSpeakerResNet(width=4, blocks=(1, 2, 1, 1), embedding=16).eval())
    waves = [torch.from_numpy(voice(seed))[:length] for seed, length in enumerate((1680, 9001, 12_345, 16_000))]
    batch = pad_sequence(waves, batch_first=True, padding_value=0.5).requires_grad_()

    together = model(batch, torch.tensor([len(wave) for wave in waves]))

    torch.testing.assert_close(together, torch.cat([model(0.2 * wave[None]) for wave in waves]), atol=1e-5, rtol=0)
    together[:, 0].sum().backward()
    assert batch.grad.isfinite().all()
    assert batch.grad[0, :1680].any()
    assert not batch.grad[0, 1680:].any()
