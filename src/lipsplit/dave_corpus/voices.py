"""A voice embedding of each screened turn, so that voices that sound alike are not paired."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F

from lipsplit.checkpoints.foreign import WESPEAKER_FILE, file_sha256, locate
from lipsplit.data.stored_corpus import SOUNDS_FOLDER, StoredCorpus
from lipsplit.dave_corpus.settings import Pairing
from lipsplit.errors import ConfigError
from lipsplit.files import atomic_path
from lipsplit.metrics.speaker import SpeakerEmbedder
from lipsplit.models.registry import load_model
from lipsplit.progress import Progress
from lipsplit.types import Floats

log = logging.getLogger(__name__)


class Embedder(NamedTuple):
    """`embed` gives a unit vector. `sha256` is that of its weights."""

    embed: Callable[[Floats], Sequence[float]]
    sha256: str


def load_embedder(pairing: Pairing, device: torch.device) -> Embedder:
    if pairing.embedder not in ("wespeaker", "voiceprint"):
        raise ConfigError(f"corpus.pairing.embedder must be wespeaker or voiceprint, not {pairing.embedder}")
    log.info("Voices are compared by %s, from %s", pairing.embedder, pairing.weights)
    if pairing.embedder == "wespeaker":
        weights = locate(pairing.weights, "corpus.pairing.weights", WESPEAKER_FILE)
        wespeaker = SpeakerEmbedder(weights, str(device))
        return Embedder(lambda wave: wespeaker([wave])[0], file_sha256(weights))
    model, checkpoint = load_model(pairing.weights, "voiceprint")
    model.to(device)

    @torch.inference_mode()
    def embed(wave: Floats) -> list[float]:
        return F.normalize(model(torch.from_numpy(wave)[None].to(device))[0].sum(0), dim=0).tolist()

    return Embedder(embed, checkpoint.sha256)


def embed_sounds(corpus: StoredCorpus, sounds: np.ndarray, embedder: Embedder, progress: Progress) -> Floats:
    """`sounds` are in order and fill their files, beside each of which the embeddings are kept."""
    files, parts = corpus.sounds["file"][sounds], []
    for file in np.unique(files):
        name = Path(corpus.files[file]).with_suffix(f".{embedder.sha256[:16]}.npy")
        if not (path := corpus.folder / SOUNDS_FOLDER / name).exists():
            embeddings = [embedder.embed(corpus.sound(sound)[:]) for sound in sounds[files == file]]
            with atomic_path(path) as scratch, scratch.open("wb") as out:
                np.save(out, np.array(embeddings, np.float32))
        parts.append(np.load(path, allow_pickle=False))
        progress("Embedding voices", sum(map(len, parts)), len(sounds))
    return np.concatenate(parts)
