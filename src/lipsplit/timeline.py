"""Stretches of video frames, and smoothing along them."""

from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Span = tuple[int, int]  # The first frame, and the one after the last.


def spans_of(mask: NDArray[np.bool_], bridge: int = 0, shortest: int = 1) -> list[Span]:
    """The runs of true frames, joined over gaps of up to `bridge`, without those shorter than `shortest`."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    spans: list[Span] = []
    for start, stop in zip(edges[::2], edges[1::2], strict=True):
        if spans and start - spans[-1][1] <= bridge:
            start = spans.pop()[0]
        spans.append((start, stop))
    return [(start, stop) for start, stop in spans if stop - start >= shortest]


def equal_spans(frames: int, longest: int) -> list[Span]:
    """The fewest that cover the frames, so that none is a short remnant."""
    return list(pairwise(np.linspace(0, frames, -(-frames // longest) + 1, dtype=int).tolist()))


def around(values: NDArray, reach: int) -> NDArray:
    """A view with a new last axis: each frame's neighbours up to `reach` away, with zeros past the ends."""
    padding = [(0, 0)] * (values.ndim - 1) + [(reach, reach)]
    return sliding_window_view(np.pad(values, padding), 2 * reach + 1, axis=-1)
