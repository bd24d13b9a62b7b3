"""The CER loss with Whisper, for languages that Fun-ASR does not know and for smaller machines."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from lipsplit.checkpoints import locate
from lipsplit.checkpoints.whisper import CONTEXT_SAMPLES, Whisper
from lipsplit.errors import ConfigError, InputError
from lipsplit.losses.transcript import TranscriptLoss

FFT_SIZE, HOP = 400, 160
RANGE_DECADES = 8


class WhisperLoss(TranscriptLoss):
    """`model` is a hub id or a folder, and `language` a code such as en or zh."""

    filters: Tensor

    def __init__(self, model: str, language: str) -> None:
        super().__init__()
        if not language:
            raise ConfigError("losses.cer.language: Whisper needs the transcripts' language, such as en or zh")
        whisper = Whisper(locate(model, "whisper", "losses.cer.model").parent, "cpu", language)
        self.network, self.tokenizer = whisper.model.requires_grad_(False), whisper.processor.tokenizer
        self.tokenizer.set_prefix_tokens(**whisper.prompt, predict_timestamps=False)
        self.prompt = self.tokenizer.prefix_tokens
        filters = torch.from_numpy(whisper.processor.feature_extractor.mel_filters).float()
        self.register_buffer("filters", filters.T, persistent=False)

    def target(self, text: str) -> list[int]:
        tokens = [*self.words(f" {text}"), self.tokenizer.eos_token_id]
        if len(self.prompt) + len(tokens) > self.network.config.max_target_positions:
            raise InputError(f"a transcript is too long for Whisper, at {len(tokens)} tokens: {text[:40]}...")
        return tokens

    def features(self, waves: Sequence[Tensor]) -> Tensor:
        """(batch, bands, 3000): Whisper always listens to 30 s."""
        if max(map(len, waves)) > CONTEXT_SAMPLES:
            raise InputError("the Whisper loss takes 30 s at most; cut the training items and their transcripts")
        with torch.autocast(self.filters.device.type, enabled=False):
            padded = torch.stack([F.pad(wave, (0, CONTEXT_SAMPLES - len(wave))) for wave in waves])
            window = torch.hann_window(FFT_SIZE, device=padded.device)
            spectra = torch.stft(padded, FFT_SIZE, HOP, window=window, return_complex=True)[..., :-1]
            levels = (self.filters @ (spectra.real.square() + spectra.imag.square())).clamp_min(1e-10).log10()
            return torch.maximum(levels, levels.amax((1, 2), keepdim=True) - RANGE_DECADES) / 4 + 1

    def states(self, waves: Sequence[Tensor], targets: Sequence[Tensor]) -> Sequence[Tensor]:
        prompt = torch.tensor(self.prompt, device=self.filters.device)
        given = pad_sequence([torch.cat([prompt, target[:-1]]) for target in targets], batch_first=True)
        states = self.network.model(self.features(waves), decoder_input_ids=given, use_cache=False).last_hidden_state
        return [row[len(prompt) - 1 :][: len(target)] for row, target in zip(states, targets, strict=True)]
