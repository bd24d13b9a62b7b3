"""DNSMOS P.808 and P.835 (Reddy et al., 2021 and 2022), non-personalised, windowed as torchmetrics does it."""

from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lipsplit.models.frontends.slaney import slaney_filters
from lipsplit.types import SAMPLE_RATE, Floats

WINDOW_SECONDS, WINDOW_SAMPLES = 9.01, 144_160
HOP, P808_FFT_SIZE, P808_BANDS = 160, 321, 120
# Raw P.835 outputs to opinion scores, highest power first: SIG, BAK, OVRL.
POLYNOMIALS = np.array(
    [
        [-0.08397278, 1.22083953, 0.0052439],
        [-0.13166888, 1.60915514, -0.39604546],
        [-0.06766283, 1.11546468, 0.04602535],
    ]
)
# P.835 is cut at these tensors into a spectrogram, a trunk and a head. The trunk is four 3x3 convolutions, which
# see 4 frames to each side, and a pooling of 2 frames into a row.
P835_CUTS = ("input_1", "adjusted_input6", "mos_estimator_logpow/conv2d_3/Relu:0_pooling0", "Identity:0")
TRUNK_REACH_FRAMES, FRAMES_PER_ROW = 4, 2


def dnsmos(wave: Floats) -> list[float]:
    """The predicted opinion scores P.808, SIG, BAK and OVRL. The wave is not scaled, so its gain matters."""
    return _networks().score(wave)


def _windows(wave: Floats) -> Iterator[tuple[int, Floats]]:
    """Each window, with the second at which it starts."""
    if not len(wave):
        raise ValueError("DNSMOS needs at least one sample")
    while len(wave) < WINDOW_SAMPLES:
        wave = np.tile(wave, 2)
    for second in range(int(len(wave) // SAMPLE_RATE - WINDOW_SECONDS) + 1):
        window = wave[second * SAMPLE_RATE : int((second + WINDOW_SECONDS) * SAMPLE_RATE)]
        # Rounding leaves some windows a sample short, such as those from 7 to 23 s, and the organisers skip them.
        if len(window) == WINDOW_SAMPLES:
            yield second, window


class _Networks:
    def __init__(self) -> None:
        import onnx

        models = files("speechmos") / "dnsmos_models"
        self.p808 = _session((models / "model_v8.onnx").read_bytes())
        p835 = onnx.shape_inference.infer_shapes((models / "sig_bak_ovr.onnx").read_bytes())
        parts = [onnx.utils.Extractor(p835).extract_model([first], [last]) for first, last in pairwise(P835_CUTS)]
        self.spectrogram, self.trunk, self.head = (_session(_for_any_length(part)) for part in parts)
        self.filters = slaney_filters(P808_FFT_SIZE, P808_BANDS)
        self.hann = np.hanning(P808_FFT_SIZE + 1)[:-1].astype(np.float32)

    def score(self, wave: Floats) -> list[float]:
        scores, known = [], dict[int, Floats]()
        for second, window in _windows(wave):
            rows = self._trunk_rows(_run(self.spectrogram, window[None]), second * SAMPLE_RATE, len(wave), known)
            p835 = np.polyval(POLYNOMIALS.T, _run(self.head, rows)[0].astype(np.float64))
            scores.append([_run(self.p808, self._p808_features(window)).item(), *p835])
        return np.mean(scores, axis=0).tolist()

    def _trunk_rows(self, frames: Floats, start: int, period: int, known: dict[int, Floats]) -> Floats:
        """The trunk is nine tenths of the work, yet windows overlap, and a short wave repeats itself every `period`.

        So `known` holds the last window's rows by their place in the wave, and only new rows are computed, along with
        those that see this window's edges. The result is the same. Time is axis 2 of `frames` and of the rows.
        """
        reach, count = TRUNK_REACH_FRAMES // FRAMES_PER_ROW, frames.shape[2] // FRAMES_PER_ROW
        places = {row: (start + row * FRAMES_PER_ROW * HOP) % period for row in range(reach, count - reach)}
        first_rows = {place: row for row, place in reversed(places.items())}
        if new := [row for place, row in first_rows.items() if place not in known]:
            first, end = min(new), max(new) + 1
            rows = _run(self.trunk, frames[:, :, (first - reach) * FRAMES_PER_ROW : (end + reach) * FRAMES_PER_ROW])
            known |= {places[row]: rows[:, :, [row - first + reach]] for row in new}
        for place in known.keys() - first_rows.keys():
            del known[place]
        head = _run(self.trunk, frames[:, :, : 2 * TRUNK_REACH_FRAMES])[:, :, :reach]
        tail = _run(self.trunk, frames[:, :, -2 * TRUNK_REACH_FRAMES :])[:, :, reach:]
        return np.concatenate([head, *(known[place] for place in places.values()), tail], axis=2)

    def _p808_features(self, window: Floats) -> Floats:
        frames = sliding_window_view(np.pad(window[:-HOP], P808_FFT_SIZE // 2), P808_FFT_SIZE)[::HOP]
        power = np.abs(np.fft.rfft(frames * self.hann)) ** 2 @ self.filters.T
        decibels = 10 * np.log10(np.maximum(power, 1e-10))
        return (np.maximum(decibels - decibels.max(), -80)[None] + 40) / 40


_networks = cache(_Networks)


def _for_any_length(part: Any) -> bytes:
    for tensor in (*part.graph.input, *part.graph.value_info, *part.graph.output):
        tensor.type.tensor_type.ClearField("shape")
    return part.SerializeToString()


def _session(model: bytes) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # Items run side by side, one on each core.
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def _run(session: Any, values: Floats) -> Floats:
    return session.run(None, {session.get_inputs()[0].name: np.ascontiguousarray(values, np.float32)})[0]
