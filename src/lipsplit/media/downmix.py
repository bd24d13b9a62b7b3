"""From a file's channels and audio streams to the one sound that is separated."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from lipsplit.media.channels import LEAST_FRAMES, Channel, Profile
from lipsplit.media.decode import DecodedStream
from lipsplit.media.own_channels import are_microphones, own_speech_of_each, speech_levels
from lipsplit.timeline import around
from lipsplit.types import FRAME_RATE, SAMPLE_RATE, Floats, Sound

BLOCK_SAMPLES = 10 * SAMPLE_RATE
LEAST_SURROUND_FRAMES = 15  # Of speech. Around a centre with dialogue, a laugh or a call is not yet someone talking.
QUIETEST_VOICE = 0.1  # Of the loudest voice's power. Far under it, a voice would pass for the other's leakage.
GATE_REACH_FRAMES, GATE_FADE_FRAMES = FRAME_RATE, 3


@dataclass(frozen=True)
class MonoSound:
    """The sum of some channels, mixed down as it is read.

    Attributes:
        microphones: If several channels each have speech of their own, those at their level in the sum, and
            the power of that speech.
        notes: What was done besides adding up a stream's channels, as sentences for the user.
        warnings: What of the file could not be read, or was left out.
    """

    heard: Sequence[Channel]
    microphones: Mapping[Channel, float] = field(default_factory=dict)
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()

    @property
    def streams(self) -> tuple[int, ...]:
        return tuple(sorted({channel.stream for channel in self.heard}))

    def __len__(self) -> int:
        return len(self.heard[0])

    def __getitem__(self, span: slice) -> Floats:
        return np.sum([channel[span] for channel in self.heard], axis=0)


def mix_down(streams: Sequence[DecodedStream], only_channel: int | None = None) -> MonoSound:
    """Hears the main channels throughout, and every other channel while it has speech.

    A channel that only repeats what is heard already stays out.
    """
    profiles = [
        Profile(Channel(stream.number, stream.samples, column).without_offset())
        for stream in streams
        for column in range(stream.samples.channels)
        if only_channel in (None, column + 1)
    ]
    if len(profiles) == 1:
        return MonoSound([profiles[0].channel])
    profiles = _without_mix(profiles)
    main = _main_channels(profiles, streams)
    others = [profile for profile in profiles if profile not in main and not _is_ambience(profile, main, streams)]
    voiced = _with_own_speech([*main, *others])
    heard = [*main, *(profile for profile in voiced if profile not in main)]
    own = own_speech_of_each(voiced)
    levels = speech_levels(own)
    least = QUIETEST_VOICE * max(levels.values(), default=0)
    raised = {profile: (least / level) ** 0.5 for profile, level in levels.items() if level < least}

    channels = [
        replace(profile.channel, gain=_gain(profile, float(profile in main), raised.get(profile, 1.0)))
        for profile in heard
    ]
    products = _products(channels)
    weights = _pan_law(products)
    microphones = {}
    if own and are_microphones(own, levels):
        chosen = [heard.index(profile) for profile in voiced]
        shares = np.linalg.lstsq(products[np.ix_(chosen, chosen)], products[chosen] @ weights)[0]
        for index, share in zip(chosen, shares, strict=True):
            microphones[_scaled(channels[index], share)] = max(levels[heard[index]], least) * share**2
    notes = [
        f"{_name(profile, streams)} is quiet, and is raised by {decibels} dB"
        for profile, gain in raised.items()
        if (decibels := round(20 * np.log10(gain)))
    ]
    for stream in streams:
        used = sorted(profile.channel.column + 1 for profile in heard if profile.channel.stream == stream.number)
        if stream.samples.channels > 2 and used:
            notes.append(f"of {stream.samples.channels} channels, speech is taken from {', '.join(map(str, used))}")
    return MonoSound(list(map(_scaled, channels, weights, strict=True)), microphones, notes)


def _main_channels(profiles: list[Profile], streams: Sequence[DecodedStream]) -> list[Profile]:
    """Of the first stream that has speech: both of stereo, and of more the centre or the one with the most speech."""
    for stream in streams:
        own = [profile for profile in profiles if profile.channel.stream == stream.number]
        if len(own) <= 2 and (len(streams) == 1 or any(map(_has_speech, own))):
            return sorted(own, key=lambda profile: -profile.power.sum())
        for profile in own:
            if stream.channel_names[profile.channel.column] == "FC" and _has_speech(profile):
                return [profile]
        if talking := list(filter(_has_speech, own)):
            return [max(talking, key=lambda profile: profile.power[profile.speech].sum())]
    return profiles  # No speech was recognised anywhere, so nothing can be ruled out.


def _is_ambience(profile: Profile, main: Sequence[Profile], streams: Sequence[DecodedStream]) -> bool:
    names = next(stream.channel_names for stream in streams if stream.number == profile.channel.stream)
    surrounds = "FC" in names and names[profile.channel.column] != "FC"
    return surrounds and int(profile.own_speech(main).sum()) < LEAST_SURROUND_FRAMES


def _has_speech(profile: Profile) -> bool:
    return bool(profile.speech.sum() >= LEAST_FRAMES)


def _with_own_speech(profiles: Sequence[Profile]) -> list[Profile]:
    """The first, and those that add speech to the ones before them."""
    chosen = list(profiles[:1])
    for profile in profiles[1:]:
        if _adds_speech(profile, chosen):
            chosen.append(profile)
    if len(chosen) > 1 and not _adds_speech(chosen[0], chosen[1:]):
        del chosen[0]
    return chosen


def _adds_speech(profile: Profile, others: Sequence[Profile]) -> bool:
    return bool(profile.own_speech(others).sum() >= LEAST_FRAMES)


def _without_mix(profiles: list[Profile]) -> list[Profile]:
    """Screen recorders write the mix beside its microphones, which are worth more."""
    numbers = list(dict.fromkeys(profile.channel.stream for profile in profiles))
    for number in numbers if len(numbers) > 1 else ():
        mix = [profile for profile in profiles if profile.channel.stream == number]
        rest = [profile for profile in profiles if profile not in mix]
        if any(_adds_speech(profile, mix) for profile in rest):
            continue
        microphones = _with_own_speech(rest)
        several = len({profile.channel.stream for profile in microphones}) > 1
        if several and not any(_adds_speech(profile, microphones) for profile in mix):
            return rest
    return profiles


def _gain(profile: Profile, otherwise: float, in_speech: float) -> float | Floats:
    if in_speech == otherwise:
        return in_speech
    gate = around(around(profile.speech, GATE_REACH_FRAMES).any(-1), GATE_FADE_FRAMES).sum(-1)
    gate = gate / around(np.ones(len(gate)), GATE_FADE_FRAMES).sum(-1)
    return (otherwise + (in_speech - otherwise) * gate).astype(np.float32)


def _scaled(channel: Channel, weight: float) -> Channel:
    return replace(channel, gain=channel.gain * float(weight))


def _products(channels: Sequence[Sound]) -> np.ndarray:
    """(channels, channels), the inner product of each pair."""
    products = np.zeros((len(channels), len(channels)))
    for start in range(0, len(channels[0]), BLOCK_SAMPLES):
        block = np.array([channel[start : start + BLOCK_SAMPLES] for channel in channels], np.float64)
        products += block @ block.T
    return products


def _pan_law(products: np.ndarray) -> np.ndarray:
    """Weights for a sum, with any channel that is wired upside down turned over so that it does not cancel.

    A voice in two channels was put there either at its full level or 3 dB under it, and no file says which. So the
    sum's level is set halfway between that of the loudest channel and that of all together: the -4.5 dB pan law.
    """
    power = products.diagonal()
    first = (power >= 1e-3 * power.max()).argmax()
    signs = np.where(products[first] < -0.5 * np.sqrt(power[first] * power), -1, 1)
    wanted, summed = np.sqrt(power.max() * power.sum()), signs @ products @ signs
    return signs * (np.sqrt(wanted / summed) if summed > wanted else 1)


def _name(profile: Profile, streams: Sequence[DecodedStream]) -> str:
    channel = f"channel {profile.channel.column + 1}"
    return channel if len(streams) == 1 else f"{channel} of audio stream {profile.channel.stream}"
