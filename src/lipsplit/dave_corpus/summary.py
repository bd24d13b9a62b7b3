"""What a corpus kept, what it dropped and why."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lipsplit.data.rendering import NONE
from lipsplit.dave_corpus.shards import Shard
from lipsplit.types import SAMPLE_RATE

SAMPLES_PER_HOUR = 3600 * SAMPLE_RATE


def describe_sounds(shards: Sequence[Shard]) -> dict[str, Any]:
    sounds = [sound for shard in shards for sound in shard.sounds]
    return {
        "kept": len(sounds),
        "hours": sum(sound["samples"] for sound in sounds) / SAMPLES_PER_HOUR,
        "dropped": dict(sum((Counter(shard.dropped) for shard in shards), Counter[str]()).most_common()),
    }


def describe_draws(draws: np.ndarray, speakers: np.ndarray) -> dict[str, Any]:
    return {
        "mixtures": len(draws),
        "hours": int(draws["samples"].sum()) / SAMPLES_PER_HOUR,
        "sources": len(np.unique(draws["voices"])),
        "speaker_labels": len(np.unique(speakers[draws["voices"]])),
        "in_simulated_rooms": int((draws["responses"][:, 0] != NONE).sum()),
        "with_added_noise": int((draws["noise"] != NONE).sum()),
    }


def table_of_sounds(sounds: Mapping[str, Any]) -> str:
    lines = []
    for name, found in sounds.items():
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in found["dropped"].items())
        lines.append(
            f"  {name:15}{found['kept']:8,} kept{found['hours']:8.2f} h" + (reasons and f"; dropped {reasons}")
        )
    return "\n".join(lines)


def table_of_subsets(subsets: Mapping[str, Any]) -> str:
    return "\n".join(
        f"  {name:15}{found['mixtures']:8,} mixtures{found['hours']:8.2f} h, from {found['sources']:,} sources"
        for name, found in subsets.items()
    )
