"""Sound and its picture as data URLs, so that a page needs no other file."""

import base64
import io

import cv2
import numpy as np
import soundfile
from numpy.lib.stride_tricks import sliding_window_view

from lipsplit.types import SAMPLE_RATE, Floats

FFT_SIZE, HOP = 384, 96
PICTURE_SIZE = (480, 160)
RANGE_DB, TOP_DB = 70, -10  # The top is below a full-scale tone, which speech never reaches.


def sound_url(wave: Floats) -> str:
    encoded = io.BytesIO()
    soundfile.write(encoded, wave.clip(-1, 1), SAMPLE_RATE, "PCM_16", format="FLAC")
    return _data_url("audio/flac", encoded.getvalue())


def spectrogram_url(wave: Floats) -> str:
    """0 to 8 kHz on a fixed colour scale, so that pictures side by side compare."""
    window = np.hanning(FFT_SIZE)
    frames = sliding_window_view(np.pad(wave, FFT_SIZE // 2), FFT_SIZE)[::HOP]
    decibels = 20 * np.log10(np.abs(np.fft.rfft(frames * window)) * 2 / window.sum() + 1e-9)
    levels = (255 * (1 + (decibels.T[::-1] - TOP_DB) / RANGE_DB)).clip(0, 255).astype(np.uint8)
    picture = cv2.applyColorMap(cv2.resize(levels, PICTURE_SIZE, interpolation=cv2.INTER_AREA), cv2.COLORMAP_MAGMA)
    return _data_url("image/jpeg", cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes())


def _data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
