"""Scene routing (DAVE section 3.3), which only serves the leaderboard: clips with references are left alone."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from lipsplit.models.enhancers.scene_router import SceneRouter
from lipsplit.types import SAMPLE_RATE, Sound

REAL, REMIX = "mix", "remix"  # As the challenge names its scenes.
EXCERPTS, EXCERPT_SAMPLES = 6, 10 * SAMPLE_RATE


@torch.no_grad()
def statistics(router: SceneRouter, mixture: Sound) -> Tensor:
    """The router's features: of the whole mixture, or of a minute of excerpts from a longer one."""
    if len(mixture) <= EXCERPTS * EXCERPT_SAMPLES:
        wave = mixture[:]
    else:
        starts = np.linspace(0, len(mixture) - EXCERPT_SAMPLES, EXCERPTS, dtype=int).tolist()
        wave = np.concatenate([mixture[start : start + EXCERPT_SAMPLES] for start in starts])
    return router.statistics(torch.tensor(wave, device=router.linear.weight.device))


def route(router: SceneRouter, mixture: Sound) -> str:
    return REAL if router(statistics(router, mixture)) > 0 else REMIX


def confusion(scenes_and_routes: Iterable[tuple[str, str]]) -> dict[str, dict[str, int]]:
    """For each scene, how many of its clips took each route."""
    pairs = list(scenes_and_routes)
    return {scene: {taken: pairs.count((scene, taken)) for taken in (REAL, REMIX)} for scene in (REAL, REMIX)}


def in_words(counts: dict[str, dict[str, int]]) -> str:
    return " and ".join(
        f"{routes[scene]} of {sum(routes.values())} {scene} clips as {scene}" for scene, routes in counts.items()
    )
