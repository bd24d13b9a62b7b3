"""From the `data` config to the mixtures that are scored."""

from dataclasses import dataclass

from omegaconf import DictConfig

from lipsplit.data.corpora.challenge import list_clips
from lipsplit.data.corpora.challenge_references import read_challenge
from lipsplit.data.corpora.libri2mix import read_libri2mix
from lipsplit.data.corpora.manifest import read_manifest
from lipsplit.data.records import Mixture, Voice
from lipsplit.errors import ConfigError


@dataclass(frozen=True)
class Corpus:
    """Mixtures, and how to score them.

    Attributes:
        enrolment: The clean sources that are pooled into voiceprints.
        ordered: Whether estimate n is meant to be voice n. If not, each is scored against the voice it fits best.
    """

    kind: str
    mixtures: list[Mixture]
    enrolment: list[Voice]
    ordered: bool

    @property
    def estimate_prefixes(self) -> tuple[str, ...]:
        """Outside the challenge, the files that `lipsplit separate` writes are estimates too."""
        return ("s",) if self.kind == "challenge" else ("s", "face", "voice")

    @property
    def applicable_metrics(self) -> set[str]:
        voices = [voice for mixture in self.mixtures for voice in mixture.voices]
        metrics = {"utmos", "dnsmos"}
        if any(voice.reference for voice in voices):
            metrics |= {"si_sdr", "pesq", "stoi"}
        if any(voice.transcript for voice in voices):
            metrics.add("cer")
        if self.enrolment:
            metrics.add("spk_sim")
        return metrics


def read_corpus(data: DictConfig) -> Corpus:
    kind, order = data.get("corpus"), data.get("order", "given")
    if order not in ("given", "best"):
        raise ConfigError(f"data.order must be given or best, not {order}")
    if kind == "challenge":
        list_clips(str(data.root), data.split, data.tracks, data.scenes)  # For its checks of the choice.
        # Voiceprints come from the remix scene even when only mix is scored.
        pooled = read_challenge(str(data.root), data.split, data.tracks)
        mixtures = [mixture for mixture in pooled if mixture.scene in data.scenes]
    elif kind == "libri2mix":
        mixtures = pooled = read_libri2mix(str(data.root), data.split, data.mode, data.mixture, data.librispeech)
    elif kind == "manifest":
        mixtures = pooled = read_manifest(str(data.root))
    else:
        raise ConfigError(
            "this data cannot be scored; use data=challenge_dev, challenge_test, libri2mix_test or manifest"
        )
    # As the organisers do, drop repeats by path only: a source that is in several remixes counts each time.
    voices = (voice for mixture in pooled for voice in mixture.voices if voice.reference and voice.speaker)
    return Corpus(kind, mixtures, list({voice.reference: voice for voice in voices}.values()), order == "given")
