"""Which files a result is saved as, and what writes each."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from lipsplit.enhance.level import Levelled
from lipsplit.errors import InputError
from lipsplit.media.audio import read_channels
from lipsplit.media.downmix import MonoSound
from lipsplit.media.encode import copy_video, encode_video, suffix_for_copy
from lipsplit.media.recording import Recording
from lipsplit.media.video import held_frames
from lipsplit.media.wav import write_wav
from lipsplit.results.full_band import FullBandSound, Original, Remainder
from lipsplit.results.rttm import RTTM_FILE, Line, write_rttm
from lipsplit.results.tracks import Voice
from lipsplit.types import SAMPLE_RATE, Sound, frame_count

REST_FILE = "rest.wav"
Writers = dict[str, Callable[[Path], object]]


def result_files(
    tracks: Sequence[Voice], sounds: dict[str, Sound], rate: int, recording: Recording, *, video: bool
) -> Writers:
    """The writers of the tracks, the videos and the turns. Nothing is written yet."""
    writers: Writers = {file: partial(write_wav, sound=sound, rate=rate) for file, sound in sounds.items()}
    if video:
        suffix, write = _video_writer(recording, rate)
        talkers = [track for track in tracks if track.label != "other"]
        writers |= {track.label + suffix: partial(write, sound=sounds[track.file]) for track in talkers}
    lines = [Line(track.label, turn.start, turn.end, turn.confidence) for track in tracks for turn in track.turns]
    writers[RTTM_FILE] = partial(write_rttm, recording=Path(recording.name).stem, lines=lines)
    return writers


def full_band_sounds(
    sounds: dict[str, Sound], recording: Recording, streams: Sound, denoised: bool
) -> tuple[dict[str, Sound], int]:
    """The tracks at the source's rate, which is returned too, and what they leave before they get their gains."""
    original = _original(recording, streams)
    widened: dict[str, Sound] = {
        file: FullBandSound(sound.plain if isinstance(sound, Levelled) else sound, original, keeps_solos=not denoised)
        for file, sound in sounds.items()
    }
    levelled = {
        file: Levelled(widened[file], x.rule, original.rate) for file, x in sounds.items() if isinstance(x, Levelled)
    }
    return {**widened, **levelled, REST_FILE: Remainder(original.channels, list(widened.values()))}, original.rate


def _original(recording: Recording, streams: Sound) -> Original:
    mixture = recording.sound
    if recording.source is None or not isinstance(mixture, MonoSound):
        mono = mixture[:][:, None]
        return Original(mono, SAMPLE_RATE, mono, mixture, streams)
    return Original(*read_channels(recording.source, recording.selection), mixture.channels, mixture, streams)


def _video_writer(recording: Recording, rate: int) -> tuple[str, Callable[..., None]]:
    """An excerpt seldom starts on a key frame, so its picture is encoded again."""
    source, picture = recording.source, recording.picture
    if source is None or picture is None:
        raise InputError(f"{recording.name}: has no picture, so no videos can be made of it")
    if not recording.selection.is_excerpt and (suffix := suffix_for_copy(source)):
        return suffix, partial(copy_video, source=source, rate=rate)
    frames = frame_count(len(recording.sound))
    return ".mp4", lambda path, sound: encode_video(path, held_frames(picture, frames), sound, rate)
