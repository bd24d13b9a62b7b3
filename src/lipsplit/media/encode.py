"""Encoding pictures and sound as an MP4 that any player and browser opens."""

from collections.abc import Iterable
from pathlib import Path

import av

from lipsplit.types import FRAME_RATE, SAMPLE_RATE, Floats, Image


def write_video(path: Path, images: Iterable[Image], wave: Floats, title: str = "") -> None:
    """Pictures at 25 fps with even sides, and mono sound at 16 kHz."""
    with path.open("wb") as file, av.open(file, "w", "mp4") as container:
        container.metadata["title"] = title
        picture = container.add_stream("libx264", FRAME_RATE, {"preset": "veryfast", "crf": "20"})
        sound = container.add_stream("aac", SAMPLE_RATE, layout="mono")
        for index, image in enumerate(images):
            if not index:
                picture.height, picture.width = image.shape[:2]
            container.mux(picture.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        samples = av.AudioFrame.from_ndarray(wave[None], "fltp", "mono")
        samples.sample_rate, samples.pts = SAMPLE_RATE, 0
        container.mux([*picture.encode(None), *sound.encode(samples), *sound.encode(None)])
