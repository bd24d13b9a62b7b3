"""Synthetic recordings whose every voice and face is known, and a way to save them as people's files are."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache

import av
import numpy as np
import torch
from av.stream import Disposition

import lipsplit
from lipsplit.demo.face import Look, draw_face
from lipsplit.demo.speech import STEP, talk
from lipsplit.demo.video import LOOKS
from lipsplit.metrics.si_sdr import si_sdr
from lipsplit.separate.windows import Windowing
from lipsplit.types import FRAME_RATE, SAMPLE_RATE

CAST = [
    (LOOKS[0], 105),
    (LOOKS[1], 215),
    (Look(skin=(240, 205, 185), hair=(200, 170, 90), shirt=(60, 140, 80)), 155),
]


@cache
def actor(number, seconds, *turns):
    look, pitch = CAST[number]
    return look, talk(seconds, list(turns), pitch, seed=number + 1)


def film(actors, places=None, size=(480, 270), face_width=90):
    """`places(seconds)` gives each actor's place across the picture from 0 to 1, or None while out of view."""
    evenly = [(index + 0.5) / len(actors) for index in range(len(actors))]
    for frame in range(len(actors[0][1].wave) * FRAME_RATE // SAMPLE_RATE):
        image = np.full((*size[::-1], 3), (196, 206, 212), np.uint8)
        step = round((frame + 0.5) / FRAME_RATE * SAMPLE_RATE) // STEP
        for (look, speech), place in zip(actors, places(frame / FRAME_RATE) if places else evenly, strict=True):
            if place is not None:
                x = place * size[0] + 3 * np.sin(frame / 17 + 7 * place)
                draw_face(image, x, 0.45 * size[1], face_width, look, speech.opening[step], speech.width[step])
        yield image


def voices(actors):
    return np.stack([speech.wave for _, speech in actors])


@dataclass
class Picture:
    images: list
    codec: str = "libx264"
    pixels: str = "yuv420p"
    rate: int = FRAME_RATE
    start: float = 0.0
    times: list | None = None
    rotation: int = 0
    pixel_shape: Fraction | None = None
    options: dict | None = None


@dataclass
class Track:
    """`wave` is (samples,) or (samples, channels). Blocks that start within `missing` are left out."""

    wave: np.ndarray
    codec: str = "aac"
    rate: int = SAMPLE_RATE
    start: float = 0.0
    missing: tuple = (0, 0)
    metadata: dict | None = None
    disposition: Disposition | None = None


def save(path, *streams, **muxer_options):
    with path.open("wb") as file, av.open(file, "w", container_options=muxer_options) as container:
        writers = [(_picture if isinstance(stream, Picture) else _track)(container, stream) for stream in streams]
        packets = [packet for writer in writers for packet in writer()]
        container.mux(sorted(packets, key=lambda packet: (packet.dts or 0) * packet.time_base))
    return path


def _picture(container, picture):
    quick = {"libx264": {"preset": "ultrafast", "crf": "16"}, "libx265": {"x265-params": "log-level=none"}}
    stream = container.add_stream(picture.codec, picture.rate, picture.options or quick.get(picture.codec))
    stream.cctx.height, stream.cctx.width = picture.images[0].shape[:2]
    stream.cctx.pix_fmt = picture.pixels
    tick = stream.cctx.time_base = Fraction(1, 1000 if picture.times else picture.rate)
    if picture.rotation:
        stream.set_display_rotation(picture.rotation)
    if picture.pixel_shape:
        stream.cctx.sample_aspect_ratio = picture.pixel_shape

    def packets():
        times = picture.times or np.arange(len(picture.images)) / picture.rate
        for image, seconds in zip(picture.images, times, strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "rgb24")
            frame.pts, frame.time_base = round((picture.start + seconds) / tick), tick
            yield from stream.encode(frame)
        yield from stream.encode(None)

    return packets


def _track(container, track):
    wave = track.wave.reshape(len(track.wave), -1).astype(np.float32)
    layout = {1: "mono", 2: "stereo", 3: "3.0", 4: "quad", 6: "5.1"}[wave.shape[1]]
    stream = container.add_stream(track.codec, track.rate, layout=layout)
    stream.metadata.update(track.metadata or {})
    if track.disposition:
        stream.disposition = track.disposition

    def packets():
        for start in range(0, len(wave), block := track.rate // 10):
            if not track.missing[0] <= start / track.rate < track.missing[1]:
                frame = av.AudioFrame.from_ndarray(wave[start : start + block].reshape(1, -1), "flt", layout)
                frame.sample_rate, frame.time_base = track.rate, Fraction(1, track.rate)
                frame.pts = start + round(track.start * track.rate)
                yield from stream.encode(frame)
        yield from stream.encode(None)

    return packets


def save_scene(path, actors, **filming):
    return save(path, Picture(list(film(actors, **filming))), Track(voices(actors).sum(0), "flac"))


class KnownSeparator(torch.nn.Module):
    """Hands out the true voices of a window in a random order, so that a test sees the faults of association alone."""

    def __init__(self, streams):
        super().__init__()
        self.streams, self.rng = np.pad(streams, ((0, 0), (0, SAMPLE_RATE))), np.random.default_rng(0)

    def forward(self, mixtures):
        return torch.tensor(np.stack([self._voices(mixture) for mixture in mixtures.numpy()]))

    def _voices(self, mixture):
        whole = self.streams.sum(0).astype(np.float64)
        size = 1 << (len(whole) + len(mixture)).bit_length()
        shared = np.fft.irfft(np.fft.rfft(whole, size) * np.fft.rfft(mixture, size).conj())
        energy = np.append(0, np.cumsum(whole**2))
        energy = energy[len(mixture) :] - energy[: -len(mixture)]
        start = (2 * shared[: len(energy)] - energy).argmax()
        return self.rng.permutation(self.streams[:, start : start + len(mixture)]).astype(np.float32)


@cache
def default_pipeline():
    return lipsplit.load(device="cpu")


def knowing(streams):
    """The default pipeline, with a separator that gives these (2, samples) streams."""
    pipeline = default_pipeline()
    return replace(
        pipeline, separator=replace(pipeline.separator, model=KnownSeparator(streams), windowing=Windowing(4, 0.8))
    )


def assert_voices(tracks, expected, least_db=18):
    assert len(tracks) == len(expected)
    for track, wave in zip(tracks, expected, strict=True):
        assert len(track.audio) == len(wave)
        if wave.any():
            assert si_sdr(track.audio, wave) > least_db
            assert abs(20 * np.log10(track.audio.std() / wave.std())) < 1
        else:
            assert track.silent and not track.audio.any()
