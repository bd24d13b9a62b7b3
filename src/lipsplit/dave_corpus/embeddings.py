"""A speaker embedding of each screened turn, so that voices that sound alike are not paired."""

import logging
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F

from lipsplit.checkpoints import load_model
from lipsplit.data.stored_corpus import SOUNDS_FOLDER, StoredCorpus
from lipsplit.dave_corpus.settings import PairingSettings
from lipsplit.files import atomic_path
from lipsplit.progress import Progress
from lipsplit.types import Floats

log = logging.getLogger(__name__)


class PairingEmbedder:
    """The speaker embedding that `corpus.pairing` names. `sha256` is that of its weights."""

    def __init__(self, pairing: PairingSettings, device: torch.device) -> None:
        log.info("Voices are compared by %s, from %s", pairing.embedder, pairing.weights)
        role = "speaker embedding" if pairing.embedder == "wespeaker" else "voiceprint"
        model, checkpoint = load_model(pairing.weights, role, setting="corpus.pairing.weights")
        self.model, self.device, self.sha256 = model.to(device), device, checkpoint.sha256

    @torch.inference_mode()
    def __call__(self, wave: Floats) -> list[float]:
        """A unit vector."""
        # (frames, size): WeSpeaker gives one frame for the whole wave.
        frames = torch.atleast_2d(self.model(torch.from_numpy(wave)[None].to(self.device))[0])
        return F.normalize(frames.sum(0), dim=0).tolist()


def embed_sounds(corpus: StoredCorpus, sounds: np.ndarray, embedder: PairingEmbedder, progress: Progress) -> Floats:
    """(sounds, size). `sounds` are in order and fill their files, beside each of which the embeddings are kept."""
    files, parts = corpus.sounds["file"][sounds], []
    for file in np.unique(files):
        name = Path(corpus.files[file]).with_suffix(f".{embedder.sha256[:16]}.npy")
        if not (path := corpus.folder / SOUNDS_FOLDER / name).exists():
            embeddings = [embedder(corpus.sound(sound)[:]) for sound in sounds[files == file]]
            with atomic_path(path) as scratch, scratch.open("wb") as out:
                np.save(out, np.array(embeddings, np.float32))
        parts.append(np.load(path, allow_pickle=False))
        progress("Embedding voices", sum(map(len, parts)), len(sounds))
    return np.concatenate(parts)
