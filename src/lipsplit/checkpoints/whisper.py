"""The Whisper speech recogniser, through transformers."""

from collections.abc import Sequence
from pathlib import Path

from transformers import WhisperForConditionalGeneration, WhisperProcessor
from transformers.models.whisper.tokenization_whisper import TO_LANGUAGE_CODE

from lipsplit.checkpoints.transformers_folder import load_pretrained
from lipsplit.errors import ConfigError
from lipsplit.types import SAMPLE_RATE, Floats

CONTEXT_SAMPLES = 30 * SAMPLE_RATE


class Whisper:
    """Transcribes batches of waves by greedy decoding. Without a `language`, each wave's is detected."""

    def __init__(self, folder: Path, device: str, language: str | None) -> None:
        if language is not None and language.lower() not in {*TO_LANGUAGE_CODE, *TO_LANGUAGE_CODE.values()}:
            raise ConfigError(f"Whisper does not know the language {language!r}; use a code such as en or zh")
        self.model, self.processor = load_pretrained(WhisperForConditionalGeneration, WhisperProcessor, folder)
        self.model.to(device)
        # English-only models refuse to be told a language or a task.
        multilingual = getattr(self.model.generation_config, "is_multilingual", True)
        self.prompt = {"language": language, "task": "transcribe"} if multilingual else {}

    def __call__(self, waves: Sequence[Floats]) -> list[str]:
        long = max(map(len, waves)) > CONTEXT_SAMPLES
        if long and len(waves) > 1:
            # Long waves are decoded another way, which must not reach their short neighbours.
            return [self([wave])[0] for wave in waves]
        inputs = self.processor.feature_extractor(
            list(waves),
            sampling_rate=SAMPLE_RATE,
            return_tensors="pt",
            return_attention_mask=True,
            truncation=False,
            padding="longest" if long else "max_length",
        )
        tokens = self.model.generate(**inputs.to(self.model.device), return_timestamps=long, **self.prompt)
        return [text.strip() for text in self.processor.batch_decode(tokens, skip_special_tokens=True)]
