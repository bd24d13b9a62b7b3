"""The 49 Bark bands of ITU-T P.862 at 16 kHz, and the loudness that a listener hears in each."""

import torch
from torch import Tensor, nn

FRAME, HOP = 512, 256
# fmt: off
BINS = (
    1, 1, 1, 1, 1, 1, 1, 1, 2, 1, 1, 1, 1, 1, 2, 1, 1, 2, 2, 2, 2, 2, 2, 2, 2,
    3, 3, 3, 3, 4, 3, 4, 5, 4, 5, 6, 6, 7, 8, 9, 9, 12, 12, 15, 16, 18, 21, 25, 20,
)
HZ_PER_BARK = (
    *[100] * 14, 106, 110, 118, 130, 138, 140, 143, 150, 154, 162, 177, 192, 204, 218, 227, 234, 243, 257,
    272, 295, 322, 355, 393, 430, 465, 513, 577, 652, 733, 826, 910, 1001, 1116, 1375, 1591,
)
THRESHOLD_DB = (
    77.1, 63.9, 48.5, 36.9, 30.7, 25.9, 20.2, 16.6, 12.5, 9.9, 6.9, 4.9, 2.8, 1.0, -0.1, -1.4, -2.5,
    -3.4, -4.1, -4.8, -5.3, -5.7, -5.9, -6.0, -6.0, -6.0, -6.0, -5.8, -5.4, -5.1, -4.7, -4.3, -4.0,
    -3.6, -3.3, -3.1, -3.0, -3.0, -2.9, -2.8, -2.8, -2.8, -2.9, -3.2, -3.7, -4.3, -4.4, -3.8, -2.7,
)
# fmt: on
FIRST_WIDTH_BARK = 0.157
WIDTH_BARK = (0.3140, 0.004215, 0.0000298)  # Of band n from 1 up: a + b n + c n².
POWER_SCALE, LOUDNESS_SCALE = 6.910853e-6, 0.1866055  # These make a 40 dB tone at 1 kHz one sone.
ZWICKER_POWER = 0.23


class BarkBands(nn.Module):
    """The first band holds only the mean, which P.862 ignores, so 48 are kept.

    Attributes:
        thresholds: The least power that can be heard in each band.
        widths: In Bark.
    """

    window: Tensor
    pooling: Tensor
    thresholds: Tensor
    widths: Tensor
    exponents: Tensor

    def __init__(self) -> None:
        super().__init__()
        bins, numbers = torch.tensor(BINS), torch.arange(1, len(BINS))
        pooling = torch.eye(len(BINS)).repeat_interleave(bins, 0) * POWER_SCALE * torch.tensor(HZ_PER_BARK) / bins
        widths = WIDTH_BARK[0] + WIDTH_BARK[1] * numbers + WIDTH_BARK[2] * numbers**2
        centres = FIRST_WIDTH_BARK + widths.cumsum(0) - widths / 2
        buffers = {
            "window": torch.hann_window(FRAME),
            "pooling": pooling[:, 1:],
            "thresholds": 10 ** (torch.tensor(THRESHOLD_DB[1:]) / 10),
            "widths": widths,
            # Loudness grows faster with power below 4 Bark.
            "exponents": ZWICKER_POWER * (6 / (centres + 2)).clamp(1, 2) ** 0.15,
        }
        for name, tensor in buffers.items():
            self.register_buffer(name, tensor, persistent=False)

    def forward(self, wave: Tensor) -> Tensor:
        """(samples,) to power (frames, bands)."""
        spectra = torch.fft.rfft(wave.unfold(0, FRAME, HOP) * self.window)[:, :-1]
        return (spectra.real.square() + spectra.imag.square()) @ self.pooling

    def audible(self, power: Tensor, margin: float = 1) -> Tensor:
        return power * (power > margin * self.thresholds)

    def loudness(self, power: Tensor) -> Tensor:
        """Zwicker's law."""
        growth = (0.5 + 0.5 * power / self.thresholds) ** self.exponents - 1
        return LOUDNESS_SCALE * (2 * self.thresholds) ** self.exponents * growth.relu()
