"""The enhancement chain: an optional router, and behind it a denoiser and a gain."""

from dataclasses import dataclass
from typing import Any

from torch import nn

from lipsplit.enhance.denoise import denoised
from lipsplit.enhance.level import GainRule
from lipsplit.enhance.routing import REMIX, route
from lipsplit.models.enhancers.scene_router import SceneRouter
from lipsplit.progress import Progress, no_progress
from lipsplit.types import Sound


@dataclass(frozen=True)
class Enhancement:
    """What was done to one recording's streams, and the `gain` that each track made of them is due."""

    route: str | None = None
    denoised: bool = False
    gain: GainRule | None = None

    def describe(self) -> dict[str, Any]:
        return {} if self == Enhancement() else {"enhancement": {"route": self.route, "denoised": self.denoised}}


@dataclass(frozen=True)
class Enhancer:
    """DAVE's selective enhancement. Each of its steps is optional."""

    router: SceneRouter | None = None
    denoiser: nn.Module | None = None
    gain: GainRule | None = None

    def __call__(self, mixture: Sound, streams: Sound, progress: Progress = no_progress) -> tuple[Sound, Enhancement]:
        taken = None if self.router is None else route(self.router, mixture)
        if taken == REMIX:
            return streams, Enhancement(taken)
        if self.denoiser is not None:
            streams = denoised(self.denoiser, streams, progress)
        return streams, Enhancement(taken, self.denoiser is not None, self.gain)
