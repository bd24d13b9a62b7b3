"""Speaker similarity: an embedding against the pooled embeddings of that speaker's clean speech."""

from collections.abc import Sequence

import numpy as np


def voiceprint(unit_embeddings: Sequence[Sequence[float]]) -> list[float]:
    return np.mean(unit_embeddings, axis=0).tolist()


def similarity(embedding: Sequence[float], voiceprint: Sequence[float]) -> float:
    return float(np.dot(embedding, voiceprint) / (np.linalg.norm(embedding) * np.linalg.norm(voiceprint) + 1e-8))
