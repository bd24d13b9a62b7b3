"""The clips that scored worst, with their sound and spectrograms as data URLs, so that the page needs no other file."""

import base64
import io
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean, median
from typing import NamedTuple

import cv2
import numpy as np
import soundfile
from numpy.lib.stride_tricks import sliding_window_view

from lipsplit.scoring.audio_files import AudioFile
from lipsplit.scoring.items import Item
from lipsplit.scoring.metric_table import COLUMNS
from lipsplit.types import SAMPLE_RATE, Floats

EXCERPT_SECONDS = 12
PLAYED_PEAK = 0.9
# From the most telling metric down, each with the mean past which a clip is worth listening to as a failure.
BAD_FROM = {
    "si_sdr": 5.0,
    "sdr": 5.0,
    "pesq": 1.5,
    "stoi": 0.7,
    "estoi": 0.5,
    "cer": 0.3,
    "spk_sim": 0.5,
    "dnsmos_ovr": 1.7,
    "utmos": 2.0,
}
CLEARLY_BETTER_DB = 3.0
FFT_SIZE, HOP = 384, 96
PICTURE_SIZE = (480, 160)
RANGE_DB, TOP_DB = 70, -10  # The top is below a full-scale tone, which speech never reaches.


class RankedClip(NamedTuple):
    """A clip's items, and the column by which it is ranked."""

    items: list[Item]
    column: str

    def mean(self, column: str | None = None) -> float:
        name = column or self.column
        return fmean(item.scores[name] for item in self.items if name in item.scores)

    @property
    def is_swapped(self) -> bool:
        """Whether the other order is clearly better. Where separation failed, either order may win by a little."""
        return fmean(item.scores.get("assignment_loss", 0) for item in self.items) >= CLEARLY_BETTER_DB

    @property
    def shortfall(self) -> float:
        """How far the clip is on the bad side of its column's limit."""
        excess = self.mean() - BAD_FROM[self.column]
        return excess if COLUMNS[self.column].lower_is_better else -excess

    def media(self) -> dict[AudioFile, tuple[str, str]]:
        """The spectrogram and the sound of each readable file, all at one gain."""
        files = [file for item in self.items for file in (item.mixture, item.estimate, item.reference) if file]
        waves = {file: file.read()[: EXCERPT_SECONDS * SAMPLE_RATE] for file in files if not file.fault}
        gain = PLAYED_PEAK / max(1e-3, *(float(np.abs(wave).max()) for wave in waves.values()))
        return {file: (_spectrogram_url(wave * gain), _sound_url(wave * gain)) for file, wave in waves.items()}


def worst_clips(items: Sequence[Item], count: int) -> list[RankedClip]:
    """Scenes take turns, each ranked by the most telling metric that it has: a real mix has no SI-SDR."""
    scenes: dict[str, dict[str, list[Item]]] = defaultdict(lambda: defaultdict(list))
    for item in items:
        scenes[item.clip.scene][item.clip.name].append(item)
    places = [entry for clips in scenes.values() for entry in enumerate(_worst_first(list(clips.values())))]
    chosen = [clip for _, clip in sorted(places, key=lambda entry: entry[0])[:count]]
    return sorted(chosen, key=lambda clip: list(BAD_FROM).index(clip.column))


def _worst_first(clips: list[list[Item]]) -> list[RankedClip]:
    """Those that are swapped, or both past the limit and in the worse half."""
    for column in BAD_FROM:
        if scored := [RankedClip(clip, column) for clip in clips if any(column in item.scores for item in clip)]:
            usual = median(clip.shortfall for clip in scored)
            bad = [clip for clip in scored if clip.shortfall >= max(usual, 0) or clip.is_swapped]
            # Both tracks hold the same sound, so only the worse of the two is shown.
            distinct: dict[str, RankedClip] = {}
            for clip in sorted(bad, key=lambda clip: -clip.shortfall):
                distinct.setdefault(clip.items[0].clip.recording, clip)
            return list(distinct.values())
    return []


def _sound_url(wave: Floats) -> str:
    encoded = io.BytesIO()
    soundfile.write(encoded, wave.clip(-1, 1), SAMPLE_RATE, "PCM_16", format="FLAC")
    return _data_url("audio/flac", encoded.getvalue())


def _spectrogram_url(wave: Floats) -> str:
    """0 to 8 kHz on a fixed colour scale, so that pictures side by side compare."""
    window = np.hanning(FFT_SIZE)
    frames = sliding_window_view(np.pad(wave, FFT_SIZE // 2), FFT_SIZE)[::HOP]
    decibels = 20 * np.log10(np.abs(np.fft.rfft(frames * window)) * 2 / window.sum() + 1e-9)
    levels = (255 * (1 + (decibels.T[::-1] - TOP_DB) / RANGE_DB)).clip(0, 255).astype(np.uint8)
    picture = cv2.applyColorMap(cv2.resize(levels, PICTURE_SIZE, interpolation=cv2.INTER_AREA), cv2.COLORMAP_MAGMA)
    return _data_url("image/jpeg", cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes())


def _data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
