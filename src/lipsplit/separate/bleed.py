"""Cancelling what each person's microphone picks up of the others."""

import torch
import torch.nn.functional as F
from torch import Tensor

from lipsplit.types import SAMPLE_RATE, Floats

# Longer filters reach further into a room's echo, and need more sound to be fitted on.
SHORT_FILTER, LONG_FILTER, LONG_FROM_SECONDS = 2048, 4096, 8
MASK_FFT_SIZE = 1024
ITERATIONS = 4
VARIANCE_REACH_BINS, VARIANCE_FLOOR = 15, 1e-5
# Filters fitted on one second take this share of a voice for bleed by chance.
CHANCE_BLEED = 0.03
TALK_REACH_FRAMES = 8
OVER_LEAK, MOST_BLEED = 30, 0.7
OWNER_TALKS = 0.1  # Of the power that another microphone claims. Less may be the echo of the voice there.
AUDIBLE = 3e-3
TINY = 1e-30


def without_bleed(microphones: Floats) -> Floats:
    """(microphones, samples), each with only its own voice, as that reaches it. One without bleed stays as it is.

    The microphones must be levelled, so that each voice is loudest in its own.
    """
    heard = torch.from_numpy(microphones).double()
    samples, seconds = heard.shape[1], heard.shape[1] / SAMPLE_RATE
    spectra = _stft(heard, MASK_FFT_SIZE)
    claimed = _smoothed(_claimed(spectra).sum(1), TALK_REACH_FRAMES)  # (microphones, frames)
    # With no voice to follow, a microphone's filter would take part of someone else's.
    talks = ((claimed > OWNER_TALKS * claimed.amax(0)) & (claimed > AUDIBLE * claimed.max())).any(1)
    own = heard * talks[:, None]
    if talks.sum() > 1:
        size = LONG_FILTER if seconds >= LONG_FROM_SECONDS else SHORT_FILTER
        own[talks] = _istft(_unmixed(_stft(heard[talks], size)), samples)
    has_bleed = (heard - own).square().sum(1) > CHANCE_BLEED / seconds * heard.square().sum(1)
    if not has_bleed.any():
        return microphones
    masked, leak = _masked(_stft(own, MASK_FFT_SIZE))
    removed = spectra - masked
    kept, lost = (_smoothed(_power(part).sum(1), TALK_REACH_FRAMES) for part in (masked, removed))
    others_talk = kept.sum(0) - kept > OVER_LEAK * leak * kept
    # While the others hardly sound, what exceeds them cannot be their bleed: it is the owner's own echo, and stays.
    is_bleed = others_talk | (lost < MOST_BLEED * (claimed.sum(0) - claimed))
    cleaned = spectra - removed * _smoothed(is_bleed.double(), 2)[:, None]
    return torch.where(has_bleed[:, None], _istft(cleaned, samples), heard).float().numpy()


def _claimed(spectra: Tensor) -> Tensor:
    """The power of (microphones, bins, frames) where it is well over that of all the other microphones, or else 0."""
    power = _power(spectra)
    return power * (power > 2 * (power.sum(0) - power))


def _unmixed(heard: Tensor) -> Tensor:
    """Independent vector analysis by iterative projection (Ono, 2011), of (microphones, bins, frames).

    Starting from what each microphone claims keeps each voice with its own.
    """
    x = heard.transpose(0, 1).contiguous()  # (bins, microphones, frames)
    identity = torch.eye(x.shape[1], dtype=x.dtype)
    unmixing, power = identity.repeat(len(x), 1, 1), _claimed(heard).transpose(0, 1)
    floor = VARIANCE_FLOOR * _power(x).mean((1, 2), keepdim=True) + TINY
    for _ in range(ITERATIONS):
        variances = _smoothed(power.permute(1, 2, 0), VARIANCE_REACH_BINS).permute(2, 0, 1) + floor
        for voice in range(x.shape[1]):
            covariance = (x / variances[:, voice, None]) @ x.mH  # (bins, microphones, microphones)
            covariance += (1e-9 * covariance.abs().amax((1, 2), keepdim=True) + TINY) * identity
            row = torch.linalg.solve(unmixing @ covariance, identity[voice].expand(x.shape[:2]))
            unmixing[:, voice] = row.conj() / row.norm(dim=1, keepdim=True)
        # The minimal distortion principle: each voice gets the level and tone that it has at its own microphone.
        unmixing = torch.linalg.inv(unmixing).diagonal(dim1=1, dim2=2)[..., None] * unmixing
        power = _power(unmixing @ x)
    return (unmixing @ x).transpose(0, 1)


def _masked(own: Tensor) -> tuple[Tensor, Tensor]:
    """A Wiener mask against the echo that the filters do not reach, for (microphones, bins, frames).

    Also gives the share of one voice's power that the filters left in another, at most.
    """
    power = _power(own)
    others = (power.sum(0) - power).clamp_min(0)
    # Speech is sparse, so in the bins where the others are loudest, a microphone mostly has what they leak.
    loudest = others.flatten(1).topk(max(others[0].numel() // 100, 1))
    leak = (power.flatten(1).gather(1, loudest.indices) / (loudest.values + TINY)).quantile(0.25, dim=1)
    mask = power / (power + 4 * leak.clamp_max(0.1)[:, None, None] * others + TINY)
    return mask * own, leak.max()


def _power(spectra: Tensor) -> Tensor:
    return spectra.real.square() + spectra.imag.square()


def _smoothed(values: Tensor, reach: int) -> Tensor:
    return F.avg_pool1d(values, 2 * reach + 1, 1, reach, count_include_pad=False)


def _stft(waves: Tensor, size: int) -> Tensor:
    window = torch.hann_window(size, dtype=waves.dtype)
    return torch.stft(waves, size, window=window, pad_mode="constant", return_complex=True)


def _istft(spectra: Tensor, samples: int) -> Tensor:
    size = 2 * (spectra.shape[1] - 1)
    return torch.istft(spectra, size, window=torch.hann_window(size, dtype=torch.float64), length=samples)
