"""Whether channels that each have speech are a microphone for each voice, or only two views of one scene."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from lipsplit.media.channels import Profile
from lipsplit.timeline import around
from lipsplit.types import FRAME_RATE

type OwnSpeech = Mapping[Profile, NDArray[np.bool_]]

LEAST_OWNED = 0.6  # Of all the speech.
LEAST_CONTRAST = 2.5  # 4 dB. Bleed that is 10 dB down gives 20 dB, or less where the voices overlap.
EVEN = 0.6  # Powers within about 2 dB.
LOUD = 0.1  # Of the power of speech.
REACH_FRAMES = FRAME_RATE // 2


def own_speech_of_each(profiles: Sequence[Profile]) -> OwnSpeech:
    """The frames in which each channel has speech that the others lack. Empty for a single channel."""
    if len(profiles) < 2:
        return {}
    return {each: each.own_speech([other for other in profiles if other is not each]) for each in profiles}


def speech_levels(own: OwnSpeech) -> dict[Profile, float]:
    """The mean power of each channel's speech, or that of its own if the rest is fainter bleed."""
    return {
        profile: max(float(profile.power[frames].mean()) for frames in (own_frames, profile.speech) if frames.any())
        for profile, own_frames in own.items()
    }


def are_microphones(own: OwnSpeech, levels: Mapping[Profile, float]) -> bool:
    speech = np.any([profile.speech for profile in own], axis=0)
    owned = around(np.any(list(own.values()), axis=0), REACH_FRAMES).any(-1)
    as_recorded = dict.fromkeys(levels, max(levels.values()))
    return (
        bool(owned[speech].mean() > LEAST_OWNED)
        and all(_contrast(first, second, own) > LEAST_CONTRAST for first, second in combinations(own, 2))
        and not _someone_between(levels)
        and not _someone_between(as_recorded)
    )


def _contrast(first: Profile, second: Profile, own: OwnSpeech) -> float:
    """How far the balance of two channels moves between their voices. A difference in tone alone moves nothing."""
    towards_first, towards_second = (
        (first.bands[:, frames].sum(1, np.float64) + 1e-20) / (second.bands[:, frames].sum(1, np.float64) + 1e-20)
        for frames in (own[first], own[second])
    )
    return float(np.median(towards_first / towards_second))


def _someone_between(levels: Mapping[Profile, float]) -> bool:
    """Whether a voice is as loud in two channels, as it is when it has no microphone of its own."""
    first = second = np.zeros_like(next(iter(levels)).bands)  # (bands, frames) of the two loudest channels
    for profile, level in levels.items():
        bands = profile.bands / np.float32(level)
        first, second = np.maximum(first, bands), np.maximum(second, np.minimum(first, bands))
    loud = first.sum(0) > LOUD
    even = loud & ((first * (second > EVEN * first)).sum(0) > 0.7 * first.sum(0))
    # Two voices at once are even too, but only for moments.
    lasting = even & (around(even, REACH_FRAMES).sum(-1) > 0.7 * around(loud, REACH_FRAMES).sum(-1))
    return bool(lasting.sum() > max(REACH_FRAMES, 0.02 * loud.sum()))
