"""A face drawn from ellipses."""

from dataclasses import dataclass

import cv2
import numpy as np

from lipsplit.types import Image

Colour = tuple[int, int, int]
SUBPIXEL_BITS = 4


@dataclass(frozen=True)
class Look:
    skin: Colour
    hair: Colour
    shirt: Colour


def draw_face(image: Image, x: float, y: float, size: float, look: Look, opening: float, width: float) -> None:
    """Centred on (x, y) and `size` pixels wide. The mouth's `opening` and `width` run from 0 to 1."""

    def oval(across: float, down: float, wide: float, high: float, colour: Colour) -> None:
        left, top, *axes = (round(value * 2**SUBPIXEL_BITS) for value in (x, y, wide * size, high * size))
        centre = left + round(across * size * 2**SUBPIXEL_BITS), top + round(down * size * 2**SUBPIXEL_BITS)
        cv2.ellipse(image, centre, axes, 0, 0, 360, colour, cv2.FILLED, cv2.LINE_AA, SUBPIXEL_BITS)

    def shade(factor: float, tint: tuple[float, float, float] = (1, 1, 1)) -> Colour:
        red, green, blue = (np.multiply(look.skin, tint) * factor).astype(int).tolist()
        return red, green, blue

    oval(0, 1.35, 0.95, 0.62, look.shirt)
    oval(0, 0.62, 0.22, 0.26, shade(0.85))
    oval(0, -0.2, 0.56, 0.6, look.hair)
    oval(0, 0.03 + 0.03 * opening, 0.5, 0.62 + 0.03 * opening, look.skin)
    for side in (-1, 1):
        oval(0.21 * side, -0.23, 0.12, 0.022, look.hair)
        oval(0.21 * side, -0.11, 0.105, 0.055, shade(0.6))
        oval(0.21 * side, -0.105, 0.095, 0.043, (245, 245, 240))
        oval(0.21 * side, -0.108, 0.043, 0.045, (50, 35, 25))
    oval(0, 0.07, 0.05, 0.12, shade(0.92))
    oval(0, 0.155, 0.095, 0.04, shade(0.8))
    half_width, gap = 0.145 + 0.06 * width, 0.06 * opening
    oval(0, 0.35 + 0.6 * gap, half_width, 0.05 + gap, shade(0.85, (1, 0.55, 0.6)))
    oval(0, 0.348 + 0.6 * gap, 0.82 * half_width, 0.004 + gap, (55, 15, 20))
