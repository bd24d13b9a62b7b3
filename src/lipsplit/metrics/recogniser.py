"""The speech recogniser that the `recogniser` config names, for CER and for a corpus's transcripts."""

from collections.abc import Callable, Sequence
from typing import Literal

from lipsplit.checkpoints import locate
from lipsplit.errors import ConfigError
from lipsplit.files import sha256
from lipsplit.settings import Settings
from lipsplit.types import Floats

type Transcribe = Callable[[Sequence[Floats]], list[str]]


class RecogniserSettings(Settings):
    name: Literal["fun_asr", "whisper"]
    model: str
    vad_model: str | None = None
    language: str | None = None


class Recogniser:
    """A recogniser whose weights have been found, and are loaded only if there is work for them.

    Attributes:
        identity: What its texts depend on.
        description: The same, for a person to read.
    """

    def __init__(self, settings: RecogniserSettings) -> None:
        if (settings.name == "fun_asr") != (settings.vad_model is not None):
            raise ConfigError("recogniser.vad_model is needed by fun_asr, and is not a setting of whisper")
        self.language, self.vad_weights = settings.language, None
        self.weights = locate(settings.model, settings.name, "recogniser.model")
        digest = sha256(self.weights)
        self.identity = {"name": settings.name, "sha256": digest, "language": self.language}
        self.description = f"{settings.model} (SHA-256 {digest[:12]})"
        if settings.vad_model is not None:
            self.vad_weights = locate(settings.vad_model, "fsmn_vad", "recogniser.vad_model")
            self.description += f" behind {settings.vad_model} (SHA-256 {sha256(self.vad_weights)[:12]})"
        self.description += f", language {self.language or 'detected'}"

    def load(self, device: str, batched: bool = False) -> Transcribe:
        """Whisper always decodes its waves as one batch, and Fun-ASR if it is `batched`."""
        if self.vad_weights is None:
            from lipsplit.checkpoints.whisper import Whisper

            return Whisper(self.weights.parent, device, self.language)
        from lipsplit.metrics.fun_asr import FunAsr

        return FunAsr(self.weights, self.vad_weights, device, self.language, batched)
